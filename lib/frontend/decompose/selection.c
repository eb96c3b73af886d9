// argmax, argmin and top-k, as plain reductions.
#include "lib/frontend/decompose/decompose.h"

#include "lib/ir/index_ops.h"
#include "lib/ir/scf_ops.h"

enum { MOST_RESULTS = 32 };

// The least elements are the largest of their negations.
typedef struct Selector {
  Builder *b;
  MlirOperation op;
  MlirValue x; // In 32 bits or more.
  DimMask axes;
  bool isSmallest;
} Selector;

static bool isFloat(MlirValue x) {
  return mlirTypeIsAFloat(valueElementType(x));
}

static MlirValue resized(Builder *b, MlirValue x, MlirType element) {
  return isFloat(x) ? buildFloatCast(b, x, element) : buildIntCast(b, x, element);
}

static Selector selectorOf(Builder *b, MlirOperation op, bool isSmallest) {
  MlirValue x = mlirOperationGetOperand(op, 0);
  bool isWide = typeBits(mlirValueGetType(x)) == 64;
  x = resized(b, x, isFloat(x) ? (isWide ? b->f64 : b->f32) : (isWide ? b->i64 : b->i32));
  return (Selector){b, op, x, opAxes(op, tensorShapeOf(x).rank), isSmallest};
}

static MlirValue intLike(Builder *b, int64_t value, MlirValue like) {
  return buildBroadcastLike(b, buildInt(b, valueElementType(like), value), 0, like);
}

static MlirValue withInt(Builder *b, const char *name, MlirValue x, int64_t value) {
  return buildBinary(b, name, x, intLike(b, value, x));
}

static MlirValue spread(const Selector *s, MlirValue statistic, MlirValue like) {
  return buildBroadcastLike(s->b, statistic, dimsBelow(tensorShapeOf(like).rank) & ~s->axes, like);
}

static MlirValue turned(const Selector *s, MlirValue x) {
  if (!s->isSmallest)
    return x;
  return isFloat(x) ? buildUnary(s->b, "arith.negf", x) : withInt(s->b, "arith.xori", x, -1);
}

static void requireCount(const Selector *s, int64_t least, int64_t most) {
  Builder *b = s->b;
  MlirValue count = buildInt(b, b->index, 1);
  for (int dim = 0; dim < tensorShapeOf(s->x).rank; dim++)
    if (s->axes & dimBit(dim))
      count = buildMul(b, count, buildTensorDim(b, s->x, dim));
  buildAssert(b, buildCompareInt(b, INT_SGE, count, buildInt(b, b->index, least)),
              "too few elements to choose from");
  if (most < INT64_MAX)
    buildAssert(b, buildCompareInt(b, INT_SLE, count, buildInt(b, b->index, most)),
                "too many elements for the indices");
}

static int64_t mostElements(MlirValue indices) {
  return typeBits(mlirValueGetType(indices)) == 32 ? (int64_t)INT32_MAX + 1 : INT64_MAX;
}

// In row-major order along the axes.
static MlirValue positions(const Selector *s) {
  Builder *b = s->b;
  MlirValue index = noValue;
  for (int dim = 0; dim < tensorShapeOf(s->x).rank; dim++) {
    if (!(s->axes & dimBit(dim)))
      continue;
    if (index.ptr) {
      MlirValue size = buildIntCast(b, buildTensorDim(b, s->x, dim), b->i64);
      index = buildMul(b, index, buildBroadcastLike(b, size, 0, s->x));
    }
    MlirValue own = buildIotaLike(b, dim, s->x);
    index = index.ptr ? buildAdd(b, index, own) : own;
  }
  return index;
}

static MlirValue leastWhere(const Selector *s, MlirValue condition, MlirValue index) {
  MlirValue chosen = buildSelect(s->b, condition, index, intLike(s->b, INT64_MAX, index));
  return buildReduceOver(s->b, REDUCE_MIN, chosen, s->axes);
}

static void writeResult(const Selector *s, intptr_t position, MlirValue value) {
  MlirValue result = mlirOperationGetResult(s->op, position);
  value = resized(s->b, value, valueElementType(result));
  if (tensorShapeOf(value).rank < tensorShapeOf(result).rank)
    value = buildInsertUnitDims(s->b, value, s->axes);
  mlirValueReplaceAllUsesOfWith(result, buildTensorCast(s->b, value, tensorShapeOf(result)));
}

// lib/rows/first.c looks for this form, which takes one pass.
void decomposeArgmax(Builder *b, MlirOperation op) {
  Selector s = selectorOf(b, op, opIs(op, "norm.argmin"));
  requireCount(&s, 1, mostElements(opResult(op)));
  MlirValue x = turned(&s, s.x);
  MlirValue max = buildReduceOver(b, REDUCE_MAX, x, s.axes), all = spread(&s, max, x);
  MlirValue attains =
      isFloat(x) ? buildCompareFloat(b, FLOAT_OEQ, x, all) : buildCompareInt(b, INT_EQ, x, all);
  if (isFloat(x))
    attains = buildBinary(b, "arith.ori", attains, buildCompareFloat(b, FLOAT_UNO, x, x));
  writeResult(&s, 0, leastWhere(&s, attains, positions(&s)));
  if (mlirOperationGetNumResults(op) > 1)
    writeResult(&s, 1, turned(&s, max));
}

// Top-k. Each element gets an integer key that orders as it should rank, and round j finds the best
// that ranks below the winner of round j - 1. No winner is overwritten, so none comes twice.

// Turns a float's bits into an integer of the same order, and back.
static MlirValue flipNegatives(Builder *b, MlirValue bits) {
  int width = typeBits(mlirValueGetType(bits));
  MlirValue sign = withInt(b, "arith.shrsi", bits, width - 1);
  return buildBinary(b, "arith.xori", bits, withInt(b, "arith.shrui", sign, 1));
}

static MlirValue keysOf(const Selector *s) {
  Builder *b = s->b;
  if (!isFloat(s->x))
    return turned(s, s->x);
  int width = typeBits(mlirValueGetType(s->x));
  // Adding zero makes the negative zero positive.
  MlirValue zero = buildBroadcastLike(b, buildFloat(b, valueElementType(s->x), 0), 0, s->x);
  MlirValue bits =
      buildCast(b, "arith.bitcast", buildAdd(b, s->x, zero), width == 64 ? b->i64 : b->i32);
  MlirValue keys = flipNegatives(b, bits);
  MlirValue isNan = buildCompareFloat(b, FLOAT_UNO, s->x, s->x);
  return turned(s, buildSelect(b, isNan, intLike(b, INT64_MAX >> (64 - width), keys), keys));
}

static MlirValue valuesOfKeys(const Selector *s, MlirValue keys) {
  keys = turned(s, keys);
  return isFloat(s->x)
             ? buildCast(s->b, "arith.bitcast", flipNegatives(s->b, keys), valueElementType(s->x))
             : keys;
}

typedef struct Winners {
  MlirValue keys[MOST_RESULTS], indices[MOST_RESULTS];
} Winners;

// A 32-bit key and its index make one distinct word. The distances to the last winner wrap, so that
// the nearest word below it has the largest.
static void rankWords(const Selector *s, MlirValue keys, int64_t k, Winners *out) {
  Builder *b = s->b;
  MlirValue high = withInt(b, "arith.shli", buildIntCast(b, keys, b->i64), 32);
  MlirValue low = buildIntCast(b, positions(s), b->i32);
  low = buildCast(b, "arith.extui", withInt(b, "arith.xori", low, -1), b->i64);
  MlirValue words = buildBinary(b, "arith.ori", high, low);
  MlirValue best = buildReduceOver(b, REDUCE_MAX, words, s->axes);
  for (int64_t j = 0;; j++) {
    out->keys[j] = buildIntCast(b, withInt(b, "arith.shrsi", best, 32), b->i32);
    out->indices[j] = withInt(b, "arith.xori", buildIntCast(b, best, b->i32), -1);
    if (j + 1 == k)
      return;
    MlirValue origin = withInt(b, "arith.xori", best, INT64_MIN);
    MlirValue distances = buildSub(b, words, spread(s, origin, words));
    best = buildAdd(b, buildReduceOver(b, REDUCE_MAX, distances, s->axes), origin);
  }
}

static MlirValue ranksBelow(const Selector *s, MlirValue keys, MlirValue index, const Winners *w,
                            int64_t j) {
  Builder *b = s->b;
  MlirValue key = spread(s, w->keys[j], keys);
  MlirValue isLater = buildCompareInt(b, INT_SGT, index, spread(s, w->indices[j], index));
  MlirValue isLess = buildCompareInt(b, INT_SLT, keys, key);
  return buildSelect(b, buildCompareInt(b, INT_EQ, keys, key), isLater, isLess);
}

// A 64-bit key takes one reduction, and its index another.
static void rankPairs(const Selector *s, MlirValue keys, int64_t k, Winners *out) {
  Builder *b = s->b;
  MlirValue index = positions(s);
  for (int64_t j = 0; j < k; j++) {
    MlirValue isLeft = j ? ranksBelow(s, keys, index, out, j - 1) : noValue;
    MlirValue left = j ? buildSelect(b, isLeft, keys, intLike(b, INT64_MIN, keys)) : keys;
    out->keys[j] = buildReduceOver(b, REDUCE_MAX, left, s->axes);
    MlirValue wins = buildCompareInt(b, INT_EQ, keys, spread(s, out->keys[j], keys));
    out->indices[j] = leastWhere(s, j ? buildBinary(b, "arith.andi", wins, isLeft) : wins, index);
  }
}

// The position along the results' axis, which lib/rows/unroll.c takes out of the domain.
static MlirValue ranksOf(const Selector *s, int axis, int64_t k) {
  Builder *b = s->b;
  TensorShape shape = tensorShapeOf(s->x);
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < shape.rank; dim++)
    sizes[dim] = buildTensorDim(b, s->x, dim);
  shape.sizes[axis] = k;
  MlirValue ranks =
      buildIotaLike(b, axis, buildTensorSplat(b, buildInt(b, b->i1, 0), shape, sizes));
  opSetAttribute(valueDefinition(ranks), "norm.unroll", attributeUnit(b, true));
  return ranks;
}

static MlirValue lineUp(const Selector *s, const MlirValue *winners, int64_t k, MlirValue ranks) {
  MlirValue all = spread(s, winners[0], ranks);
  for (int64_t j = 1; j < k; j++) {
    MlirValue isOwn = buildCompareInt(s->b, INT_EQ, ranks, intLike(s->b, j, ranks));
    all = buildSelect(s->b, isOwn, spread(s, winners[j], ranks), all);
  }
  return all;
}

void decomposeTopK(Builder *b, MlirOperation op) {
  Selector s = selectorOf(b, op, opHasAttribute(op, "smallest"));
  int axis = __builtin_ctz(s.axes);
  int64_t k = tensorShapeOf(opResult(op)).sizes[axis];
  requireCount(&s, k, (int64_t)INT32_MAX + 1);
  MlirValue keys = keysOf(&s);
  Winners winners = {0};
  (typeBits(mlirValueGetType(keys)) == 64 ? rankPairs : rankWords)(&s, keys, k, &winners);
  MlirValue ranks = ranksOf(&s, axis, k);
  writeResult(&s, 0, valuesOfKeys(&s, lineUp(&s, winners.keys, k, ranks)));
  writeResult(&s, 1, lineUp(&s, winners.indices, k, ranks));
}
