// softmax and log_softmax, forward and backward.
#include "lib/frontend/decompose/decompose.h"

// lib/rows/merge.c looks for sum(exp(x - max(x))), which takes one pass.
typedef struct Exponentials {
  MlirValue shifted; // x - max(x)
  MlirValue values;  // exp(shifted)
  MlirValue sum;
} Exponentials;

static Exponentials exponentiate(const Frame *f) {
  Exponentials e;
  MlirValue max = frameSpread(f, frameReduce(f, REDUCE_MAX, f->x));
  e.shifted = buildSub(f->b, f->x, max);
  e.values = frameApproximate(f, "math.exp", e.shifted);
  e.sum = frameReduce(f, REDUCE_SUM, e.values);
  return e;
}

void decomposeSoftmax(Builder *b, MlirOperation op) {
  Frame f = frameOverAxes(b, op, mlirOperationGetOperand(op, 0));
  Exponentials e = exponentiate(&f);
  MlirValue reciprocal = buildBinary(b, "arith.divf", frameConstant(&f, 1, e.sum), e.sum);
  frameWriteWhole(&f, opResult(op), frameMul(&f, e.values, frameSpread(&f, reciprocal)));
}

void decomposeLogSoftmax(Builder *b, MlirOperation op) {
  Frame f = frameOverAxes(b, op, mlirOperationGetOperand(op, 0));
  Exponentials e = exponentiate(&f);
  MlirValue log = frameSpread(&f, buildUnary(b, "math.log", e.sum));
  frameWriteWhole(&f, opResult(op), buildSub(b, e.shifted, log));
}

// dx = y * (dy - sum(dy * y))
void decomposeSoftmaxBackward(Builder *b, MlirOperation op) {
  Frame f = frameOverAxes(b, op, mlirOperationGetOperand(op, 1));
  MlirValue dy = frameReadWhole(&f, mlirOperationGetOperand(op, 0));
  MlirValue dot = frameSpread(&f, frameReduce(&f, REDUCE_SUM, frameMul(&f, dy, f.x)));
  frameWriteWhole(&f, opResult(op), frameMul(&f, f.x, buildSub(b, dy, dot)));
}

// dx = dy - exp(y) * sum(dy)
void decomposeLogSoftmaxBackward(Builder *b, MlirOperation op) {
  Frame f = frameOverAxes(b, op, mlirOperationGetOperand(op, 1));
  MlirValue dy = frameReadWhole(&f, mlirOperationGetOperand(op, 0));
  MlirValue total = frameSpread(&f, frameReduce(&f, REDUCE_SUM, dy));
  MlirValue share = frameMul(&f, frameApproximate(&f, "math.exp", f.x), total);
  frameWriteWhole(&f, opResult(op), frameSub(&f, dy, share));
}
