// Exact float quotients and remainders.
//
// A few f32 quotients at a time take a short way, and then one branch tests whether that was exact
// for all of them. If it was not, a loop divides them again, in a way that is right for any
// operands.
#include "lib/gpu/lower/lowering.h"

#include <float.h>
#include <math.h>

static MlirValue fusedMultiplyAdd(Code *c, MlirValue x, MlirValue y, MlirValue z) {
  return codePure(c, "llvm.intr.fma", mlirValueGetType(x), VALUES(x, y, z), noAttributes);
}

static MlirValue compareWith(Code *c, FloatPredicate predicate, MlirValue x, double y) {
  return codeCompareFloat(c, predicate, x, codeFloat(c, mlirValueGetType(x), y));
}

static bool areEqual(const MlirValue *values, size_t count) {
  for (size_t i = 1; i < count; i++)
    if (!mlirValueEqual(values[i], values[0]))
      return false;
  return true;
}

static MlirValue negated(Code *c, MlirValue x) {
  return codeUnary(c, "llvm.fneg", x);
}

static MlirValue magnitude(Code *c, MlirValue x) {
  return codeUnary(c, "llvm.intr.fabs", x);
}

static MlirValue roughReciprocal(Lowering *l, MlirValue x) {
  return codeIntrinsic(l->c, l->primitives->approximations[APPROXIMATE_RECIPROCAL], l->b->f32,
                       VALUES(x));
}

/// Where divisions call, correctly rounded if `x` and the result are normal. Otherwise it is 0 or
/// NaN.
static MlirValue shortReciprocal(Lowering *l, MlirValue x) {
  Code *c = l->c;
  MlirValue rough = roughReciprocal(l, x);
  MlirValue miss = fusedMultiplyAdd(c, negated(c, x), rough, codeFloat(c, l->b->f32, 1));
  return fusedMultiplyAdd(c, rough, miss, rough);
}

/// Correctly rounded if `x` and the result are normal.
static MlirValue normalReciprocal(Lowering *l, MlirValue x) {
  double constant = 0;
  if (l->primitives->divisionCalls && !codeMatchFloat(x, &constant))
    return shortReciprocal(l, x);
  return codeBinary(l->c, "llvm.fdiv", codeFloat(l->c, l->b->f32, 1), x);
}

/// x times the correctly rounded reciprocal, corrected once by its exact residual, is the correctly
/// rounded quotient (Markstein), as long as nothing underflows. An overflow gives NaN, and a zero
/// over a negative divisor may have the wrong sign.
static MlirValue correctedQuotient(Code *c, MlirValue x, MlirValue divisor, MlirValue reciprocal) {
  MlirValue estimate = codeBinary(c, "llvm.fmul", x, reciprocal);
  MlirValue excess = fusedMultiplyAdd(c, divisor, estimate, negated(c, x));
  return fusedMultiplyAdd(c, negated(c, reciprocal), excess, estimate);
}

/// Whether the divisor is a small whole constant and no denormal quotient is a tie. Every residual
/// is then exact, even where it underflows, so that there are no rare cases.
static bool isByHarmlessConstant(const Divisions *d) {
  double divisor = 0;
  return areEqual(d->divisors, d->count) && codeMatchFloat(d->divisors[0], &divisor) &&
         divisor >= 1 && divisor <= 0x1p15 && divisor == trunc(divisor) &&
         (d->areNarrow || fmod(divisor, 2) == 1);
}

static MlirValue divideByHarmlessConstant(Lowering *l, MlirValue x, MlirValue divisor) {
  Code *c = l->c;
  MlirValue reciprocal = normalReciprocal(l, divisor);
  MlirValue estimate = codeBinary(c, "llvm.fmul", x, reciprocal);
  // The residual of an infinity is NaN, which this drops.
  MlirValue excess = codeFloatWith(c, "llvm.intr.minnum",
                                   fusedMultiplyAdd(c, divisor, estimate, negated(c, x)), FLT_MAX);
  return fusedMultiplyAdd(c, negated(c, reciprocal), excess, estimate);
}

// The short ways. Each returns whether all its quotients are exact.

/// With a reciprocal of at most this, the dividend of a quotient that is not tiny is too large for
/// its residual to underflow.
static const double largestReciprocal = 0x1p40, tiny = 0x1p-60;

/// The same where every quotient below 2^-25 becomes zero. That takes in the least scale of a block
/// of zeros, which is common.
static const double largestOfShortRange = 0x1p72;

static MlirValue isLargeOrOf(Code *c, MlirValue quotient, MlirValue x, MlirValue zero) {
  MlirValue isLarge = compareWith(c, FLOAT_OGE, magnitude(c, quotient), tiny);
  return codeBinary(c, "llvm.or", isLarge, codeCompareFloat(c, FLOAT_OEQ, x, zero));
}

static MlirValue divideByShared(Lowering *l, const Divisions *d, MlirValue *out_quotients) {
  Code *c = l->c;
  MlirValue reciprocal = normalReciprocal(l, d->divisors[0]);
  MlirValue size = d->isRangeShort ? d->divisors[0] : magnitude(c, d->divisors[0]);
  MlirValue isExact = compareWith(c, FLOAT_OGE, size,
                                  1 / (d->isRangeShort ? largestOfShortRange : largestReciprocal));
  isExact = codeBoth(c, isExact, compareWith(c, FLOAT_OLE, size, 1 / FLT_MIN));
  MlirValue isPositive = compareWith(c, FLOAT_OGT, d->divisors[0], 0);
  // No dividend equals this where a zero would lose its sign.
  MlirValue zero =
      codeSelect(c, isPositive, codeFloat(c, l->b->f32, 0), codeFloat(c, l->b->f32, NAN));
  for (size_t i = 0; i < d->count; i++) {
    MlirValue quotient = correctedQuotient(c, d->dividends[i], d->divisors[0], reciprocal);
    isExact = codeBoth(c, isExact,
                       d->isRangeShort ? codeCompareFloat(c, FLOAT_ORD, quotient, quotient)
                                       : isLargeOrOf(c, quotient, d->dividends[i], zero));
    out_quotients[i] = quotient;
  }
  return isExact;
}

/// A tile's divisors often repeat, as the scales of columns do, and then share their reciprocals.
static MlirValue divideEachInShortRange(Lowering *l, const Divisions *d, MlirValue *out_quotients) {
  MlirValue isExact = noValue;
  for (size_t i = 0; i < d->count; i++) {
    Divisions one = {1, {d->dividends[i]}, {d->divisors[i]}, d->areNarrow, true};
    isExact = codeBoth(l->c, isExact, divideByShared(l, &one, &out_quotients[i]));
  }
  return isExact;
}

static MlirValue invertEach(Lowering *l, const Divisions *d, MlirValue *out_quotients) {
  MlirValue isExact = noValue;
  for (size_t i = 0; i < d->count; i++) {
    out_quotients[i] = shortReciprocal(l, d->divisors[i]);
    MlirValue size = magnitude(l->c, out_quotients[i]);
    isExact = codeBoth(l->c, isExact, compareWith(l->c, FLOAT_OGT, size, FLT_MIN));
  }
  return isExact;
}

static MlirValue divideEach(Lowering *l, const Divisions *d, MlirValue *out_quotients) {
  Code *c = l->c;
  MlirValue isExact = noValue;
  for (size_t i = 0; i < d->count; i++) {
    MlirValue x = d->dividends[i];
    MlirValue reciprocal = shortReciprocal(l, d->divisors[i]);
    MlirValue quotient = correctedQuotient(c, x, d->divisors[i], reciprocal);
    isExact = codeBoth(c, isExact,
                       compareWith(c, FLOAT_OLE, magnitude(c, reciprocal), largestReciprocal));
    isExact = codeBoth(c, isExact, isLargeOrOf(c, quotient, x, codeFloat(c, l->b->f32, 0)));
    out_quotients[i] =
        codeBinary(c, "llvm.intr.copysign", quotient, codeBinary(c, "llvm.fmul", x, reciprocal));
  }
  return isExact;
}

// The rare way

/// Right for any operands, unless the quotient is tiny or huge. It takes no call, around which the
/// assembler would spill registers.
static MlirValue divideInRange(Lowering *l, MlirValue x, MlirValue y) {
  Code *c = l->c;
  MlirValue scale = codeSelect(c, compareWith(c, FLOAT_OLT, magnitude(c, y), 1),
                               codeFloat(c, l->b->f32, 0x1p80), codeFloat(c, l->b->f32, 0x1p-40));
  scale = codeBinary(c, "llvm.intr.copysign", scale, y);
  y = codeBinary(c, "llvm.fmul", y, scale);
  x = codeBinary(c, "llvm.fmul", x, scale);
  MlirValue quotient = correctedQuotient(c, x, y, shortReciprocal(l, y));
  // This is right where an operand is 0, infinite or NaN, and after an overflow.
  MlirValue product = codeBinary(c, "llvm.fmul", x, roughReciprocal(l, y));
  return codeSelect(c, codeCompareFloat(c, FLOAT_UNO, quotient, quotient), product, quotient);
}

/// A loop keeps the rare way short. It carries a queue of the operands that vary, and a counter.
/// Each turn takes operands from the front of the queue, and puts their quotient at its end.
static void divideInLoop(Lowering *l, const Divisions *d, MlirValue *out_quotients) {
  Code *c = l->c;
  bool divisorVaries = !areEqual(d->divisors, d->count);
  bool dividendVaries = !divisorVaries || !areEqual(d->dividends, d->count);
  size_t step = (size_t)dividendVaries + divisorVaries, length = 0;
  MlirValue queue[2 * MOST_DIVISIONS + 1];
  MlirType types[COUNT_OF(queue)];
  for (size_t i = 0; i < d->count; i++) {
    if (dividendVaries)
      queue[length++] = d->dividends[i];
    if (divisorVaries)
      queue[length++] = d->divisors[i];
  }
  queue[length] = codeI32(c, (int64_t)d->count);
  for (size_t i = 0; i <= length; i++)
    types[i] = mlirValueGetType(queue[i]);
  MlirBlock loop = codeNewBlock(c, (TypeList){types, length + 1});
  MlirBlock done = codeNewBlock(c, noTypes);
  codeEnter(c, codeJump(c, loop, (ValueList){queue, length + 1}), loop);
  for (size_t i = 0; i <= length; i++)
    queue[i] = mlirBlockGetArgument(loop, (intptr_t)i);
  MlirValue x = dividendVaries ? queue[0] : d->dividends[0];
  MlirValue y = divisorVaries ? queue[step - 1] : d->divisors[0];
  MlirValue quotient = d->isRangeShort && l->primitives->divisionCalls
                           ? divideInRange(l, x, y)
                           : codeBinary(c, "llvm.fdiv", x, y);
  for (size_t i = 0; i < length; i++)
    queue[i] = i + step < length ? queue[i + step] : quotient;
  queue[length] = codeBinaryWith(c, "llvm.sub", queue[length], 1);
  MlirValue isLast = codeCompareWith(c, INT_EQ, queue[length], 0);
  Scope *latch = codeBranch(c, isLast, done, loop, (ValueList){queue, length + 1});
  opSetAttribute(latch->end.before, "loop_annotation",
                 codeAttribute(c, "#llvm.loop_annotation<unroll = <disable = true>>"));
  codeEnter(c, latch, done);
  for (size_t i = 0; i < d->count; i++)
    out_quotients[i] = queue[i * step];
}

/// LLVM makes such a division a product.
static bool isByPowerOfTwo(const Divisions *d) {
  double divisor = 0;
  int exponent = 0;
  return areEqual(d->divisors, d->count) && codeMatchFloat(d->divisors[0], &divisor) &&
         isnormal((float)(1 / divisor)) && fabs(frexp(divisor, &exponent)) == 0.5;
}

typedef MlirValue (*ShortWay)(Lowering *l, const Divisions *d, MlirValue *out_quotients);

/// NULL where LLVM's own division is as good.
static ShortWay chooseShortWay(const Lowering *l, const Divisions *d) {
  enum { LEAST_SHARED = 4 };
  bool isShared = areEqual(d->divisors, d->count);
  bool hasOneDividend = areEqual(d->dividends, d->count);
  double constant = 0;
  if (isShared && hasOneDividend)
    return NULL;
  if (!l->primitives->divisionCalls)
    return isShared && d->count >= LEAST_SHARED ? divideByShared : NULL;
  if (hasOneDividend && codeMatchFloat(d->dividends[0], &constant) && constant == 1)
    return invertEach;
  return isShared ? divideByShared : d->isRangeShort ? divideEachInShortRange : divideEach;
}

void floatDivideAll(Lowering *l, const Divisions *divisions, MlirValue *out_quotients) {
  Code *c = l->c;
  bool isProduct = isByPowerOfTwo(divisions);
  bool isHarmless = !isProduct && isByHarmlessConstant(divisions);
  ShortWay shortWay = isProduct || isHarmless ? NULL : chooseShortWay(l, divisions);
  if (!shortWay) {
    for (size_t i = 0; i < divisions->count; i++) {
      MlirValue x = divisions->dividends[i], y = divisions->divisors[i];
      out_quotients[i] =
          isHarmless ? divideByHarmlessConstant(l, x, y) : codeBinary(c, "llvm.fdiv", x, y);
    }
    return;
  }
  MlirValue isRare = codeBinaryWith(c, "llvm.xor", shortWay(l, divisions, out_quotients), 1);
  MlirBlock block = c->scope->end.block;
  Guard guard = codeBeginGuard(c, isRare, (ValueList){out_quotients, divisions->count});
  if (c->body.ptr && l->primitives->divisionCalls)
    ARRAY_PUSH(l->arena, l->rareBranches, mlirBlockGetTerminator(block));
  divideInLoop(l, divisions, out_quotients);
  codeEndGuard(c, guard, out_quotients, divisions->count);
}

/// Whether `op` gives words of data, rather than an index, that only later blocks use.
static bool givesDataForLater(MlirOperation op) {
  if (mlirOperationGetNumResults(op) != 1)
    return false;
  MlirType type = valueElementType(opResult(op));
  bool isWord = opIs(op, "llvm.load") || opIs(op, "llvm.extractelement") ||
                opIs(op, "llvm.bitcast") || opIs(op, "llvm.zext");
  if (!mlirTypeIsAF32(type) && !(isWord && mlirTypeIsAInteger(type) && typeBits(type) == 32))
    return false;
  MlirOpOperand use = mlirValueGetFirstUse(opResult(op));
  bool isUsed = !mlirOpOperandIsNull(use);
  for (; !mlirOpOperandIsNull(use); use = mlirOpOperandGetNextUse(use))
    if (mlirBlockEqual(mlirOperationGetBlock(mlirOpOperandGetOwner(use)),
                       mlirOperationGetBlock(op)))
      return false;
  return isUsed;
}

// LLVM sinks an op to the block that uses it. Loads would then start one after another, and a tile
// would wait for its store in the form of its operands, which takes several times the registers.
void floatPinAtDivisions(Lowering *l) {
  Scope *outer = l->c->scope;
  for (size_t i = 0; i < l->rareBranches.count; i++) {
    MlirOperation branch = l->rareBranches.items[i];
    MlirBlock block = mlirOperationGetBlock(branch);
    OpArray ops = {0};
    FOR_EACH_OP (op, block)
      if (givesDataForLater(op))
        ARRAY_PUSH(l->arena, ops, op);
    l->c->scope = &(Scope){.end = {block, branch}};
    for (size_t k = 0; k < ops.count; k++) {
      MlirValue word = opResult(ops.items[k]);
      if (mlirTypeIsAVector(mlirValueGetType(word)))
        word = codePinned(l->c, "llvm.extractelement", valueElementType(word),
                          VALUES(word, codeI32(l->c, 0)), noAttributes);
      if (mlirTypeIsAF32(mlirValueGetType(word)))
        word = codePinned(l->c, "llvm.bitcast", l->b->i32, VALUES(word), noAttributes);
      hideWord(l, word, true);
    }
  }
  l->c->scope = outer;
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
