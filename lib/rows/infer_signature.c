// norm-infer-signature: records how sizes relate, so that a caller can make a function's tensors
// before it is compiled.
//
//   func.func @f(%x: tensor<?x?xf32>, %w: tensor<?xf32>) -> tensor<?x?xf32>
//
// gains
//
//   norm.signature = "(arg0: f32[d0, d1], arg1: f32[d1]) -> (result0: f32[d0, d1])"
#include "lib/pipeline/passes.h"
#include "lib/rows/facts.h"
#include "lib/rows/part.h"

static bool inferSignature(Pass *pass, MlirOperation function) {
  RowProgram *program = programTrace(pass, function);
  if (!program)
    return false;
  const char *signature = programSignature(program);
  StringArray requirements = programRequirements(program);
  // What would stop the compiler for any tensors is reported now.
  PartArray parts = {0};
  if (!partsForm(program, &parts) || !factsLearn(program, programStrings(program, "norm.facts")))
    return false;
  Builder *b = pass->builder;
  opSetAttribute(function, "norm.signature", attributeFromString(b, signature));
  opSetAttribute(function, "norm.requires",
                 attributeFromStrings(b, requirements.items, requirements.count));
  return true;
}

static bool run(Pass *pass) {
  OpArray functions = programFunctions(pass);
  for (size_t i = 0; i < functions.count; i++)
    if (!inferSignature(pass, functions.items[i]))
      return false;
  return true;
}

const PassInfo inferSignaturePass = {"norm-infer-signature",
                                     "Record how the sizes of arguments and results relate", run};
