// norm-decompose: rewrites each norm op as elementwise ops, reductions and broadcasts.
//
//   %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xbf16> -> tensor<?x?xbf16>
//
// becomes, with types left out,
//
//   %wide = arith.extf %x
//   %squares = arith.mulf %wide, %wide fastmath<contract>
//   %mean = norm.reduce mean(%squares) axes [1]
//   %shifted = arith.addf %mean, %eps
//   %rstd = math.rsqrt %shifted fastmath<afn>
//   %spread = norm.broadcast %rstd like %wide dims [0]
//   %scaled = arith.mulf %wide, %spread fastmath<contract>
//   %y = arith.truncf %scaled
#include "lib/frontend/decompose/decompose.h"

#include "lib/frontend/decompose/passes.h"

static void decomposeStopGradient(Builder *b, MlirOperation op) {
  (void)b;
  mlirValueReplaceAllUsesOfWith(opResult(op), mlirOperationGetOperand(op, 0));
}

static const struct {
  const char *name;
  void (*decompose)(Builder *b, MlirOperation op);
} decompositions[] = {
    {"norm.rms_norm", decomposeNorm},
    {"norm.layer_norm", decomposeNorm},
    {"norm.group_norm", decomposeNorm},
    {"norm.rms_norm_backward", decomposeNormBackward},
    {"norm.layer_norm_backward", decomposeNormBackward},
    {"norm.group_norm_backward", decomposeNormBackward},
    {"norm.softmax", decomposeSoftmax},
    {"norm.log_softmax", decomposeLogSoftmax},
    {"norm.softmax_backward", decomposeSoftmaxBackward},
    {"norm.log_softmax_backward", decomposeLogSoftmaxBackward},
    {"norm.quantize", decomposeQuantize},
    {"norm.dequantize", decomposeDequantize},
    {"norm.swizzle", decomposeSwizzle},
    {"norm.unswizzle", decomposeUnswizzle},
    {"norm.argmax", decomposeArgmax},
    {"norm.argmin", decomposeArgmax},
    {"norm.top_k", decomposeTopK},
    {"norm.stop_gradient", decomposeStopGradient},
};

bool decomposeIfKnown(Builder *b, MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(decompositions); i++) {
    if (!opIs(op, decompositions[i].name))
      continue;
    builderSetBefore(b, op);
    if (!opHasRowTypes(op))
      return builderFail(b, "%s has a tensor of rank above %d", opName(op), TENSOR_MAX_RANK);
    decompositions[i].decompose(b, op);
    mlirOperationDestroy(op);
    break;
  }
  return true;
}

static bool run(Pass *pass) {
  OpArray ops = opCollect(pass->arena, pass->module, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (!decomposeIfKnown(pass->builder, ops.items[i]))
      return false;
  return true;
}

const PassInfo decomposePass = {
    "norm-decompose", "Rewrite norm ops as elementwise ops, reductions and broadcasts", run};
