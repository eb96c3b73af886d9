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
// tensor.pad, tensor.bitcast, affine.apply and scf.if go first; see plain_ops.c.
// Functions without such ops, and those that norm-outline marked `norm.host`, stay as they are.
#include "lib/frontend/linalg/from_linalg.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/passes.h"
#include "lib/frontend/linalg/plain_ops.h"
#include "lib/frontend/linalg/sizes.h"
#include "lib/frontend/linalg/structured.h"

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

const char *linalgRefusal(Arena *arena, MlirOperation op) {
  Structured structured;
  if (opIs(op, "tensor.reshape"))
    return reshapeHasKnownSizes(op) ? NULL : "needs its sizes from tensor.from_elements";
  if (opIs(op, "linalg.softmax"))
    return opHasRowTypes(op) && holdsUsualFloats(mlirOperationGetOperand(op, 0)) &&
                   holdsUsualFloats(opResult(op))
               ? NULL
               : "needs plain tensors of f64, f32, f16 or bf16";
  return structuredRead(arena, op, &structured);
}

static bool convertOp(Pass *pass, MlirOperation op) {
  Builder *b = pass->builder;
  builderSetBefore(b, op);
  const char *refusal = linalgRefusal(pass->arena, op);
  if (refusal)
    return builderFail(b, "not a row program: %s %s", opName(op), refusal);
  Structured structured;
  if (opIs(op, "tensor.reshape"))
    reshapeConvert(b, op);
  else if (opIs(op, "linalg.softmax"))
    mlirValueReplaceAllUsesOfWith(opResult(op), buildSoftmax(b, mlirOperationGetOperand(op, 0),
                                                             opInteger(op, "dimension", 0),
                                                             mlirValueGetType(opResult(op))));
  else if (!structuredRead(pass->arena, op, &structured))
    structuredConvert(pass->arena, b, &structured);
  mlirOperationDestroy(op);
  return true;
}

static bool convertFunction(Pass *pass, MlirOperation function) {
  if (opHasAttribute(function, "norm.host"))
    return true;
  if (!plainOpsRewrite(pass->arena, pass->builder, function) &&
      !collectToConvert(pass->arena, function).count)
    return true;
  OpArray ops = opCollect(pass->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++)
    sizesSimplify(pass->builder, ops.items[i]);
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
