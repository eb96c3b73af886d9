#include "lib/gpu/tile/partials.h"

#include "lib/gpu/tile/state_words.h"
#include "lib/gpu/tile/thread_math.h"
#include "lib/ir/arith_ops.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

Partials partialsCreate(Builder *b, const ReduceRoute *route, ReduceKind kind,
                        const Distribution *tile) {
  Partials partials = {.route = route,
                       .kind = kind,
                       .threadCount = tile->threadCount,
                       .blockCount = tile->blockCount};
  if (route->lanes.length || route->partials.length || route->needsMemory)
    partials.thread = buildThreadId(b, b->i32);
  if (route->blocks.length)
    partials.rank = buildClusterRank(b, b->i32);
  return partials;
}

MlirValue combineIfAny(Builder *b, ReduceKind kind, MlirValue x, MlirValue y) {
  if (x.ptr && y.ptr)
    return buildCombine(b, kind, x, y);
  return x.ptr ? x : y;
}

MlirValue widenToAccumulate(Builder *b, MlirValue x) {
  MlirType element = valueElementType(x);
  if (mlirTypeIsAFloat(element))
    return typeBits(element) < 32 ? buildFloatCast(b, x, b->f32) : x;
  return buildIntCast(b, x, typeBits(element) > 32 ? b->i64 : b->i32);
}

MlirValue packAccumulated(Builder *b, const MlirValue *registers, MlirType tile, MlirType type) {
  MlirType wide = mlirValueGetType(registers[0]), element = typeElement(type);
  MlirValue x = buildPack(b, registers, typeWithElement(tile, wide));
  x = mlirTypeIsAFloat(wide) ? buildFloatCast(b, x, element) : buildIntCast(b, x, element);
  return mlirTypeIsARankedTensor(type) ? x : buildToScalar(b, x);
}

// States

int64_t partialsStateSize(const Partials *partials) {
  return partials->combiner.ptr ? stateWordCount(partials->combiner) : 1;
}

void partialsIdentity(Builder *b, const Partials *partials, MlirType type, MlirValue *out_state) {
  if (partials->combiner.ptr)
    stateIdentity(b, partials->combiner, out_state);
  else
    *out_state = buildIdentity(b, partials->kind, type);
}

static void combineStates(Builder *b, const Partials *partials, const MlirValue *left,
                          const MlirValue *right, MlirValue *out_state) {
  if (partials->combiner.ptr)
    stateCombine(b, partials->combiner, left, right, out_state);
  else
    *out_state = buildCombine(b, partials->kind, *left, *right);
}

void partialsTree(Builder *b, const Partials *partials, MlirValue *values, int64_t count,
                  MlirValue *out_state) {
  INVARIANT(count >= 1);
  int64_t size = partialsStateSize(partials);
  for (int64_t gap = 1; gap < count; gap *= 2) {
    for (int64_t i = 0; i + gap < count; i += 2 * gap) {
      MlirValue left[MAX_STATE_WORDS] = {0}, right[MAX_STATE_WORDS] = {0};
      for (int64_t v = 0; v < size; v++) {
        left[v] = values[v * count + i];
        right[v] = values[v * count + i + gap];
      }
      combineStates(b, partials, left, right, left);
      for (int64_t v = 0; v < size; v++)
        values[v * count + i] = left[v];
    }
  }
  for (int64_t v = 0; v < size; v++)
    out_state[v] = values[v * count];
}

// Within a warp

// One level of the tree, as a thread sees it.
typedef struct Sibling {
  MlirValue lane;   // One that has the value of the sibling subtree.
  MlirValue exists; // Null if it always does.
  // Whether the sibling has the lower numbers, or in a reversed scan the higher ones. It is null
  // where the order does not matter.
  MlirValue isEarlier;
} Sibling;

static MlirValue buildIsEarlier(Builder *b, const Partials *partials, MlirValue position,
                                int64_t bit) {
  if (!partials->prefixes && !partials->combiner.ptr)
    return noValue;
  MlirValue own = buildBinary(b, "arith.andi", position, buildInt(b, b->i32, bit));
  return buildCompareInt(b, partials->isReversed ? INT_EQ : INT_NE, own, buildInt(b, b->i32, 0));
}

static void extendPrefix(Builder *b, ReduceKind kind, MlirValue *prefix, MlirValue theirs,
                         MlirValue isEarlier) {
  MlirValue longer = combineIfAny(b, kind, theirs, *prefix);
  MlirValue same = prefix->ptr ? *prefix : buildIdentity(b, kind, mlirValueGetType(theirs));
  *prefix = buildSelect(b, isEarlier, longer, same);
}

// Both threads give a combiner the pair in one order, so that they get the same bits from it.
static void meetSibling(Builder *b, const Partials *partials, Sibling sibling) {
  int64_t size = partialsStateSize(partials);
  MlirValue counts =
      partials->prefixes ? threadBoth(b, sibling.exists, sibling.isEarlier) : noValue;
  for (int64_t i = 0; i < partials->valueCount; i += size) {
    MlirValue *mine = partials->values + i;
    MlirValue left[MAX_STATE_WORDS] = {0}, right[MAX_STATE_WORDS] = {0};
    for (int64_t v = 0; v < size; v++) {
      MlirValue theirs = buildShuffle(b, mine[v], sibling.lane);
      bool isOrdered = partials->combiner.ptr;
      left[v] = isOrdered ? buildSelect(b, sibling.isEarlier, theirs, mine[v]) : mine[v];
      right[v] = isOrdered ? buildSelect(b, sibling.isEarlier, mine[v], theirs) : theirs;
    }
    if (partials->prefixes)
      extendPrefix(b, partials->kind, &partials->prefixes[i], right[0], counts);
    combineStates(b, partials, left, right, left);
    for (int64_t v = 0; v < size; v++)
      mine[v] = sibling.exists.ptr ? buildSelect(b, sibling.exists, left[v], mine[v]) : left[v];
  }
}

static void shuffleLanes(Builder *b, const Partials *partials, int64_t laneCount) {
  const Digits *digits = &partials->route->lanes;
  MlirValue lane = buildLaneId(b, b->i32);
  for (int i = 0; i < digits->length; i++) {
    int64_t stride = digits->items[i].stride, taken = minInt(laneCount, digits->items[i].count);
    for (int64_t bit = stride; bit < stride * taken; bit *= 2) {
      Sibling sibling = {.lane = buildBinary(b, "arith.xori", lane, buildInt(b, b->i32, bit))};
      sibling.isEarlier = buildIsEarlier(b, partials, lane, bit);
      meetSibling(b, partials, sibling);
    }
    laneCount /= taken;
  }
}

void partialsReduceLanes(Builder *b, const Partials *partials, int64_t laneCount) {
  int64_t bits = digitsLaneBits(&partials->route->lanes, laneCount);
  if (!bits)
    return;
  if (partials->prefixes ||
      !reduceCombiningOp(partials->kind, mlirValueGetType(partials->values[0]))) {
    shuffleLanes(b, partials, laneCount);
    return;
  }
  for (int64_t i = 0; i < partials->valueCount; i++)
    partials->values[i] = buildWarpReduce(b, partials->kind, partials->values[i], bits);
}

// The upper levels of the tree in a block of one warp, whose count need not be a power of two: each
// subtree reads the first thread of its sibling, if it has one.
static void reduceSubtrees(Builder *b, const Partials *partials) {
  const Digits *digits = &partials->route->partials;
  int64_t count = digitsRange(digits);
  MlirValue position = threadGetDigits(b, partials->thread, partials->threadCount, digits);
  for (int64_t size = 1; size < count; size *= 2) {
    MlirValue first = buildBinary(b, "arith.andi", position, buildInt(b, b->i32, -size));
    MlirValue other = buildBinary(b, "arith.xori", first, buildInt(b, b->i32, size));
    Sibling sibling = {.exists = buildCompareInt(b, INT_ULT, other, buildInt(b, b->i32, count))};
    other = buildSelect(b, sibling.exists, other, position);
    sibling.lane = threadSetDigits(b, partials->thread, partials->threadCount, digits, other);
    sibling.isEarlier = buildIsEarlier(b, partials, position, size);
    meetSibling(b, partials, sibling);
  }
}

void partialsReduceInWarp(Builder *b, const Partials *partials) {
  partialsReduceLanes(b, partials, digitsRange(&partials->route->lanes));
  if (!partials->route->needsMemory)
    reduceSubtrees(b, partials);
}
