// norm-from-linalg: rewrites linalg on tensors as a row program, one op at a time.
//
//   %zeros = linalg.fill ins(%zero) outs(%empty : tensor<?x1xf32>)
//   %sums = linalg.generic {indexing_maps = [(d0, d1) -> (d0, d1), (d0, d1) -> (d0, 0)],
//                           iterator_types = ["parallel", "reduction"]} ins(%x) outs(%zeros) {
//   ^bb0(%in: f32, %out: f32):
//     %square = arith.mulf %in, %in : f32
//     %sum = arith.addf %square, %out : f32
//     linalg.yield %sum : f32
//   }
//
// becomes, with types left out,
//
//   %squares = arith.mulf %x, %x
//   %rows = norm.reduce sum(%squares) axes [1]
//   %sums = tensor.expand_shape %rows [[0, 1]] output_shape [%n, 1]
//
// Before that, loops are unrolled, and plain_ops.c rewrites ops such as tensor.pad and scf.if.
// Functions without such ops, and those that norm-outline marked `norm.host`, stay as they are.
#include "lib/frontend/linalg/from_linalg.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/loops.h"
#include "lib/frontend/linalg/passes.h"
#include "lib/frontend/linalg/plain_ops.h"
#include "lib/frontend/linalg/sizes.h"
#include "lib/frontend/linalg/structured.h"
#include "lib/frontend/linalg/windows.h"
#include "lib/ir/foreign_ops.h"

#include <string.h>

bool linalgConverts(MlirOperation op) {
  return opIs(op, "tensor.reshape") ||
         (opInDialect(op, "linalg") && mlirOperationGetNumResults(op) > 0 &&
          mlirTypeIsATensor(mlirValueGetType(opResult(op))));
}

static OpArray collectToConvert(Arena *arena, MlirOperation function) {
  OpArray all = opCollect(arena, function, NULL);
  OpArray found = {0};
  for (size_t i = 0; i < all.count; i++)
    if (linalgConverts(all.items[i]))
      ARRAY_PUSH(arena, found, all.items[i]);
  return found;
}

static void eraseDeadOps(Arena *arena, MlirOperation function) {
  OpArray ops = opCollect(arena, function, NULL);
  for (size_t i = ops.count; i-- > 0;)
    if (shimOpIsDead(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
}

static bool holdsUsualFloats(MlirValue value) {
  NormElementType type = typeToElementType(mlirValueGetType(value));
  return type == NORM_F64 || type == NORM_F32 || type == NORM_F16 || type == NORM_BF16;
}

// Fills `out_structured` if `op` is a structured op.
static const char *readOp(Arena *arena, MlirOperation op, Structured *out_structured) {
  if (opIs(op, "tensor.reshape"))
    return reshapeHasKnownSizes(op) ? NULL : "needs its sizes from tensor.from_elements";
  if (opIs(op, "linalg.softmax"))
    return opHasRowTypes(op) && holdsUsualFloats(mlirOperationGetOperand(op, 0)) &&
                   holdsUsualFloats(opResult(op))
               ? NULL
               : "needs plain tensors of f64, f32, f16 or bf16";
  return structuredRead(arena, op, out_structured);
}

const char *linalgRefusal(Arena *arena, MlirOperation op) {
  return windowIsScan(arena, op) ? NULL : readOp(arena, op, &(Structured){0});
}

bool linalgGathers(Arena *arena, MlirOperation op) {
  Structured structured = {0};
  return linalgConverts(op) && !readOp(arena, op, &structured) && structured.gathers;
}

static bool convertOp(Pass *pass, MlirOperation op) {
  Builder *b = pass->builder;
  builderSetBefore(b, op);
  Structured structured = {0};
  const char *refusal = readOp(pass->arena, op, &structured);
  if (refusal)
    return builderFail(b, "not a row program: %s %s", opName(op), refusal);
  if (opIs(op, "tensor.reshape"))
    reshapeConvert(b, op);
  else if (opIs(op, "linalg.softmax"))
    mlirValueReplaceAllUsesOfWith(opResult(op), buildSoftmax(b, mlirOperationGetOperand(op, 0),
                                                             opInteger(op, "dimension", 0),
                                                             mlirValueGetType(opResult(op))));
  else
    structuredConvert(pass->arena, b, &structured);
  mlirOperationDestroy(op);
  return true;
}

static bool checkForeignOps(Arena *arena, MlirOperation function) {
  OpArray ops = opCollect(arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    const char *name = opName(ops.items[i]);
    const char *advice = foreignOpAdvice(name, strlen(name));
    if (opIs(ops.items[i], "ml_program.global_load"))
      return irError(mlirOperationGetLocation(ops.items[i]),
                     "not a row program: this reads a global; pass it as an argument. For random "
                     "numbers, give norm.random a seed in a tensor");
    if (advice)
      return irError(mlirOperationGetLocation(ops.items[i]),
                     "not a row program: '%s' is another compiler's op; %s. --norm-outline leaves "
                     "it with the host",
                     name, advice);
  }
  return true;
}

static bool hasResults(MlirOperation function) {
  return mlirFunctionTypeGetNumResults(
      mlirTypeAttrGetValue(opAttribute(function, "function_type")));
}

static bool convertFunction(Pass *pass, MlirOperation function) {
  if (opHasAttribute(function, "norm.host"))
    return true;
  bool hasChanged = false;
  // Without results it is no row program, and its branches may guard what must not run.
  if (hasResults(function)) {
    if (!checkForeignOps(pass->arena, function))
      return false;
    hasChanged = loopsUnroll(pass->arena, pass->builder, function);
    hasChanged |= plainOpsRewrite(pass->arena, pass->builder, function);
  }
  if (pass->builder->failed)
    return false;
  if (!hasChanged && !collectToConvert(pass->arena, function).count)
    return true;
  OpArray ops = opCollect(pass->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++)
    sizesSimplify(pass->arena, pass->builder, ops.items[i]);
  eraseDeadOps(pass->arena, function);
  ops = collectToConvert(pass->arena, function);
  for (size_t i = 0; i < ops.count; i++)
    if (!convertOp(pass, ops.items[i]))
      return false;
  eraseDeadOps(pass->arena, function);
  return true;
}

// torch-mlir declares a random seed in every module, whether or not anything reads it.
static void eraseUnusedGlobals(Pass *pass) {
  OpArray ops = opCollect(pass->arena, pass->module, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (opInDialect(ops.items[i], "ml_program") && !opIs(ops.items[i], "ml_program.global"))
      return;
  FOR_EACH_OP (op, opBlock(pass->module, 0)) {
    const char *visibility = opString(op, "sym_visibility");
    if (opIs(op, "ml_program.global") && visibility && irStringIs(irString(visibility), "private"))
      mlirOperationDestroy(op);
  }
}

static bool run(Pass *pass) {
  FOR_EACH_OP (op, opBlock(pass->module, 0))
    if (opIs(op, "func.func") && !convertFunction(pass, op))
      return false;
  eraseUnusedGlobals(pass);
  return true;
}

const PassInfo fromLinalgPass = {"norm-from-linalg", "Rewrite linalg on tensors as row programs",
                                 run};
