// norm-infer-signature: records how sizes relate, so that a caller can make a function's tensors
// before it is compiled.
//
//   func.func @f(%x: tensor<?x?xf32>, %w: tensor<?xf32>) -> tensor<?x?xf32>
//
// gains
//
//   norm.signature = "(arg0: f32[d0, d1], arg1: f32[d1]) -> (result0: f32[d0, d1])"
#include "dialect/expression_shims.h"
#include "lib/rows/facts.h"
#include "lib/rows/part.h"
#include "lib/rows/passes.h"

static bool inferSignature(Pass *pass, MlirOperation function) {
  RowProgram *program = programTrace(pass, function);
  if (!program)
    return false;
  program->sizes.printed = shimExpressions(pass->builder->context);
  const char *signature = programSignature(program);
  StringArray requirements = programRequirements(program);
  // What would stop the compiler for any tensors is reported now.
  PartArray parts = {0};
  if (!programAlignReductions(program) || !partsForm(program, false, &parts) ||
      !factsLearn(program, programStrings(program, "norm.facts")))
    return false;
  Builder *b = pass->builder;
  opSetAttribute(function, "norm.signature", attributeFromString(b, signature));
  opSetAttribute(function, "norm.requires",
                 attributeFromStrings(b, requirements.items, requirements.count));
  return true;
}

static bool takesMemrefs(MlirOperation op) {
  MlirBlock body = opIs(op, "func.func") ? opBlock(op, 0) : (MlirBlock){0};
  for (intptr_t i = 0; body.ptr && i < mlirBlockGetNumArguments(body); i++) {
    MlirType type = mlirValueGetType(mlirBlockGetArgument(body, i));
    if (mlirTypeIsAMemRef(type) || mlirTypeIsAUnrankedMemRef(type))
      return true;
  }
  return false;
}

// Beside kernels, a function on memrefs is the host's. With none, it was meant to become one.
static bool checkNoProgramIsOnMemrefs(Pass *pass) {
  MlirOperation found = noOp;
  FOR_EACH_OP (op, opBlock(pass->module, 0)) {
    if (opInDialect(op, "norm") || opHasAttribute(op, "norm.threads"))
      return true;
    if (!found.ptr && takesMemrefs(op) && !opHasAttribute(op, "norm.host"))
      found = op;
  }
  return !found.ptr || irError(mlirOperationGetLocation(found),
                               "memrefs are not read: a row program takes tensors and returns its "
                               "results, so give this function before it is bufferized");
}

static bool run(Pass *pass) {
  OpArray functions = programFunctions(pass);
  if (!functions.count)
    return checkNoProgramIsOnMemrefs(pass);
  for (size_t i = 0; i < functions.count; i++)
    if (!inferSignature(pass, functions.items[i]))
      return false;
  return true;
}

const PassInfo inferSignaturePass = {"norm-infer-signature",
                                     "Record how the sizes of arguments and results relate", run};
