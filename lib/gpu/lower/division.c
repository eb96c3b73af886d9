// Exact float quotients and remainders.
#include "lib/gpu/lower/lowering.h"

#include <math.h>
#include <string.h>

static MlirValue fusedMultiplyAdd(Code *c, MlirValue x, MlirValue y, MlirValue z) {
  return codePure(c, "llvm.intr.fma", mlirValueGetType(x), VALUES(x, y, z), noAttributes);
}

static MlirValue compareWith(Code *c, FloatPredicate predicate, MlirValue x, double y) {
  return codeCompareFloat(c, predicate, x, codeFloat(c, mlirValueGetType(x), y));
}

/// x times the correctly rounded reciprocal, corrected once by its exact residual, is the correctly
/// rounded quotient (Markstein), as long as nothing underflows. An overflow gives NaN.
static MlirValue correctedQuotient(Code *c, MlirValue x, MlirValue divisor, MlirValue reciprocal) {
  MlirValue estimate = codeBinary(c, "llvm.fmul", x, reciprocal);
  MlirValue excess = fusedMultiplyAdd(c, divisor, estimate, codeUnary(c, "llvm.fneg", x));
  return fusedMultiplyAdd(c, codeUnary(c, "llvm.fneg", reciprocal), excess, estimate);
}

static MlirValue isQuotientExact(Code *c, MlirValue x, MlirValue quotient, bool tinyIsZero) {
  if (tinyIsZero)
    return codeCompareFloat(c, FLOAT_ORD, quotient, quotient);
  MlirValue isLarge = compareWith(c, FLOAT_OGE, codeUnary(c, "llvm.intr.fabs", quotient), 0x1p-60);
  return codeBinary(c, "llvm.or", isLarge, compareWith(c, FLOAT_OEQ, x, 0));
}

/// The rare way is a loop, to keep it short: it divides the first value and moves that to the end.
static void divideInLoop(Code *c, MlirValue *values, size_t count, MlirValue divisor) {
  MlirType *types = ARENA_NEW(c->arena, MlirType, count + 1);
  MlirValue *carried = ARENA_NEW(c->arena, MlirValue, count + 1);
  for (size_t i = 0; i <= count; i++) {
    carried[i] = i < count ? values[i] : codeI32(c, (int64_t)count);
    types[i] = mlirValueGetType(carried[i]);
  }
  MlirBlock loop = codeNewBlock(c, (TypeList){types, count + 1});
  MlirBlock done = codeNewBlock(c, noTypes);
  codeEnter(c, codeJump(c, loop, (ValueList){carried, count + 1}), loop);
  for (size_t i = 1; i < count; i++)
    carried[i - 1] = mlirBlockGetArgument(loop, (intptr_t)i);
  carried[count - 1] = codeBinary(c, "llvm.fdiv", mlirBlockGetArgument(loop, 0), divisor);
  carried[count] = codeBinaryWith(c, "llvm.sub", mlirBlockGetArgument(loop, (intptr_t)count), 1);
  MlirValue isLast = codeCompareWith(c, INT_EQ, carried[count], 0);
  Scope *latch = codeBranch(c, isLast, done, loop, (ValueList){carried, count + 1});
  opSetAttribute(latch->end.before, "loop_annotation",
                 codeAttribute(c, "#llvm.loop_annotation<unroll = <disable = true>>"));
  codeEnter(c, latch, done);
  memcpy(values, carried, count * sizeof *values);
}

void floatDivideAll(Lowering *l, MlirValue *values, size_t count, MlirValue divisor,
                    bool tinyIsZero) {
  Code *c = l->c;
  MlirValue reciprocal = codeBinary(c, "llvm.fdiv", codeFloat(c, l->b->f32, 1), divisor);
  MlirValue isExact = compareWith(c, FLOAT_OGE, divisor, 0x1p-40);
  isExact = codeBoth(c, isExact, compareWith(c, FLOAT_OLE, divisor, 0x1p40));
  MlirValue *quotients = ARENA_NEW(l->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    quotients[i] = correctedQuotient(c, values[i], divisor, reciprocal);
    isExact = codeBoth(c, isExact, isQuotientExact(c, values[i], quotients[i], tinyIsZero));
  }
  Guard guard =
      codeBeginGuard(c, codeBinaryWith(c, "llvm.xor", isExact, 1), (ValueList){quotients, count});
  divideInLoop(c, values, count, divisor);
  codeEndGuard(c, guard, values, count);
}

/// `step` doubled for as long as it stays at most `limit`.
static MlirValue largestDoubling(Code *c, MlirValue step, MlirValue limit) {
  MlirBlock loop = codeNewBlock(c, TYPES(mlirValueGetType(step)));
  MlirBlock done = codeNewBlock(c, noTypes);
  codeEnter(c, codeJump(c, loop, VALUES(step)), loop);
  step = mlirBlockGetArgument(loop, 0);
  MlirValue doubled = codeBinary(c, "llvm.fadd", step, step);
  MlirValue isLast = codeCompareFloat(c, FLOAT_OGT, doubled, limit);
  codeEnter(c, codeBranch(c, isLast, done, loop, VALUES(doubled)), done);
  return step;
}

/// Long division, one bit a step; every difference is exact.
static MlirValue subtractHalvings(Code *c, MlirValue rest, MlirValue step, MlirValue divisor) {
  MlirType type = mlirValueGetType(rest);
  MlirBlock loop = codeNewBlock(c, TYPES(type, type));
  MlirBlock done = codeNewBlock(c, noTypes);
  codeEnter(c, codeJump(c, loop, VALUES(rest, step)), loop);
  rest = mlirBlockGetArgument(loop, 0);
  step = mlirBlockGetArgument(loop, 1);
  MlirValue less = codeBinary(c, "llvm.fsub", rest, step);
  rest = codeSelect(c, codeCompareFloat(c, FLOAT_OGE, rest, step), less, rest);
  MlirValue half = codeFloatWith(c, "llvm.fmul", step, 0.5);
  MlirValue isLast = codeCompareFloat(c, FLOAT_OLT, rest, divisor);
  codeEnter(c, codeBranch(c, isLast, done, loop, VALUES(rest, half)), done);
  return rest;
}

MlirValue floatRemainder(Lowering *l, MlirValue x, MlirValue y) {
  Code *c = l->c;
  MlirType type = mlirValueGetType(x);
  MlirValue dividend = codeUnary(c, "llvm.intr.fabs", x);
  MlirValue divisor = codeUnary(c, "llvm.intr.fabs", y);
  MlirValue isFinite = codeCompareFloat(c, FLOAT_OLT, dividend, codeFloat(c, type, INFINITY));
  MlirValue isPositive = codeCompareFloat(c, FLOAT_OGT, divisor, codeFloat(c, type, 0));
  Guard guard =
      codeBeginGuard(c, codeBoth(c, isFinite, isPositive), VALUES(codeFloat(c, type, NAN)));
  MlirValue rest = subtractHalvings(c, dividend, largestDoubling(c, divisor, dividend), divisor);
  codeEndGuard(c, guard, &rest, 1);
  return codeBinary(c, "llvm.intr.copysign", rest, x);
}
