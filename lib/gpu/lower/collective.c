// What threads do together: ballots, shuffles and barriers.
#include "lib/gpu/lower/lowering.h"
#include "lib/support/integer.h"

/// The lanes of this thread's warp that exist, as a mask of `type`.
static MlirValue presentLanes(Lowering *l, MlirType type) {
  Code *c = l->c;
  int64_t inLastWarp = l->threads % l->chip->lanes;
  MlirValue all = codeInt(c, type, -1);
  if (!inLastWarp)
    return all;
  MlirValue isInLastWarp = codeCompareWith(c, INT_UGE, l->threadId, l->threads - inLastWarp);
  return codeSelect(c, isInLastWarp, codeInt(c, type, (int64_t)((UINT64_C(1) << inLastWarp) - 1)),
                    all);
}

static void checkVoters(Lowering *l, MlirValue mask) {
  Code *c = l->c;
  MlirValue arrived = l->primitives->ballot(c, mask, codeInt(c, l->b->i1, 1));
  MlirValue expected = codeBinary(c, "llvm.and", mask, presentLanes(l, mlirValueGetType(mask)));
  checkAssumption(l, codeCompare(c, INT_EQ, codeBinary(c, "llvm.and", arrived, mask), expected),
                  "a lane in the vote's mask never reaches it");
}

/// The ballot of the lanes in `mask`; the others branch around it and get 0.
static MlirValue vote(Lowering *l, MlirValue mask, MlirValue predicate, bool hasAllLanes) {
  Code *c = l->c;
  MlirType type = mlirValueGetType(mask);
  MlirValue isMember = noValue;
  if (!hasAllLanes) {
    MlirValue own = codeBinary(c, "llvm.lshr", mask, codeResize(c, laneId(l), type, false));
    isMember = codeResize(c, own, l->b->i1, false);
  }
  Guard guard = codeBeginGuard(c, isMember, VALUES(codeInt(c, type, 0)));
  if (l->isChecked && !l->primitives->ballotTakesMask)
    checkVoters(l, mask);
  MlirValue word = l->primitives->ballot(c, mask, predicate);
  codeEndGuard(c, guard, &word, 1);
  return hasAllLanes ? word : codeBinary(c, "llvm.and", word, mask);
}

static void lowerBallot(Lowering *l, MlirOperation op) {
  Code *c = l->c;
  MlirType wordType = valueElementType(opResult(op));
  if (typeBits(wordType) < l->chip->lanes) {
    builderFail(l->b, "an i32 word cannot hold the %d lanes of %s; use i64", l->chip->lanes,
                l->chip->name);
    return;
  }
  Tile *votes = tileOf(l, mlirOperationGetOperand(op, 1));
  MlirValue predicate = tileValue(l, votes, 0);
  for (int64_t reg = 1; reg < votes->count; reg++)
    if (!mlirValueEqual(tileValue(l, votes, reg), tileValue(l, votes, reg - 1)))
      predicate = codeBinary(c, "llvm.or", predicate, tileValue(l, votes, reg));

  MlirType laneBits = codeIntegerType(c, l->chip->lanes);
  Element given = tileElement(l, tileOf(l, mlirOperationGetOperand(op, 0)), 0);
  bool hasAllLanes = !given.value.ptr && affineConstant(laneBits, given.addend).addend == -1;
  MlirValue mask = given.value.ptr
                       ? codeResize(c, elementValue(l, wordType, given), laneBits, false)
                       : codeInt(c, laneBits, given.addend);
  MlirValue word = vote(l, mask, predicate, hasAllLanes);
  tileBindUniform(l, opResult(op), (Element){.value = codeResize(c, word, wordType, false)});
}

/// Another lane's value of `x`: that of `lane`, or if it is null, the partner's in `exchange`.
static MlirValue fromOtherLane(Lowering *l, MlirValue x, MlirValue lane,
                               const Butterfly *exchange) {
  MlirType type = mlirValueGetType(x);
  MlirValue words[2];
  wordsFromElements(l, type, &(Element){.value = x}, 1, words);
  for (int64_t i = 0; i < wordCount(type, 1); i++)
    words[i] = lane.ptr ? l->primitives->shuffle(l->c, words[i], lane)
                        : l->primitives->butterfly(l->c, words[i], exchange);
  return elementFromWords(l, type, words, 0).value;
}

static const char *combiningOp(ReduceKind kind, bool isFloat) {
  switch (kind) {
  case REDUCE_MAX:
    return isFloat ? "llvm.intr.maximum" : "llvm.intr.smax";
  case REDUCE_MIN:
    return isFloat ? "llvm.intr.minimum" : "llvm.intr.smin";
  case REDUCE_PRODUCT:
    return isFloat ? "llvm.fmul" : "llvm.mul";
  case REDUCE_OR:
    return "llvm.or";
  case REDUCE_AND:
    return "llvm.and";
  default:
    return isFloat ? "llvm.fadd" : "llvm.add";
  }
}

static void lowerWarpReduce(Lowering *l, MlirOperation op) {
  int bits = (int)opInteger(op, "lanes", 0);
  if (bits >= l->chip->lanes) {
    builderFail(l->b, "lanes %d reaches past the %d lanes of %s", bits, l->chip->lanes,
                l->chip->name);
    return;
  }
  MlirValue x = scalarValue(l, mlirOperationGetOperand(op, 0));
  const char *combine = combiningOp(reduceKind(op, 0), mlirTypeIsAFloat(mlirValueGetType(x)));
  Butterfly exchange = {.chip = l->chip, .lane = laneId(l)};
  for (exchange.bit = 1; exchange.bit <= bits; exchange.bit *= 2) {
    exchange.lowerLanesAgree = (~bits & (exchange.bit - 1)) == 0;
    if (bits & exchange.bit)
      x = codeBinary(l->c, combine, x, fromOtherLane(l, x, noValue, &exchange));
  }
  tileBindUniform(l, opResult(op), (Element){.value = x});
}

/// The bit in which `lane` differs from the thread's own, if it is written so; otherwise 0.
static int flippedLaneBit(Lowering *l, MlirValue lane) {
  MlirOperation op = valueDefinition(lane);
  int64_t bit = 0;
  bool isFlip = opIs(op, "arith.xori") &&
                opIs(valueDefinition(mlirOperationGetOperand(op, 0)), "norm.lane_id") &&
                matchInt(mlirOperationGetOperand(op, 1), &bit);
  return isFlip && bit > 0 && bit < l->chip->lanes && isPowerOfTwo(bit) ? (int)bit : 0;
}

static void lowerShuffle(Lowering *l, MlirOperation op) {
  MlirValue x = scalarValue(l, mlirOperationGetOperand(op, 0));
  MlirValue lane = scalarValue(l, mlirOperationGetOperand(op, 1));
  if (l->isChecked) {
    MlirValue first = codeBinaryWith(l->c, "llvm.and", l->threadId, -l->chip->lanes);
    MlirValue thread = codeBinary(l->c, "llvm.add", first, lane);
    MlirValue isInBlock = codeCompareWith(l->c, INT_ULT, thread, l->threads);
    checkAssumption(l,
                    codeBoth(l->c, isInBlock, codeCompareWith(l->c, INT_ULT, lane, l->chip->lanes)),
                    "the shuffle reads a lane that does not exist");
  }
  Butterfly exchange = {.chip = l->chip, .bit = flippedLaneBit(l, mlirOperationGetOperand(op, 1))};
  if (exchange.bit) {
    exchange.lane = laneId(l);
    lane = noValue;
  }
  tileBindUniform(l, opResult(op), (Element){.value = fromOtherLane(l, x, lane, &exchange)});
}

/// False unless `op` synchronizes. `out_waits` stays null if it needs no code that waits or
/// signals.
static bool lowerSynchronization(Lowering *l, MlirOperation op, MlirOperation *out_waits) {
  Code *c = l->c;
  const Primitives *primitives = l->primitives;
  bool copiesAsynchronously = chipHas(l->chip, ChipAsyncCopy);
  bool overlapsKernels = chipHas(l->chip, ChipDependentLaunch);
  if (opIs(op, "norm.barrier"))
    *out_waits = primitives->barrier(c);
  else if (opIs(op, "norm.cluster_arrive"))
    *out_waits =
        l->cluster > 1 ? primitives->clusterArrive(c, opHasAttribute(op, "relaxed")) : noOp;
  else if (opIs(op, "norm.cluster_wait"))
    *out_waits = l->cluster > 1 ? primitives->clusterWait(c) : primitives->barrier(c);
  else if (opIs(op, "norm.async_commit"))
    *out_waits = copiesAsynchronously ? primitives->asyncCommit(c) : noOp;
  else if (opIs(op, "norm.async_wait"))
    *out_waits =
        copiesAsynchronously ? primitives->asyncWait(c, opInteger(op, "pending", 0)) : noOp;
  else if (opIs(op, "norm.grid_wait"))
    *out_waits = overlapsKernels ? primitives->gridWait(c) : noOp;
  else if (opIs(op, "norm.grid_release"))
    *out_waits = overlapsKernels ? primitives->gridRelease(c) : noOp;
  else
    return false;
  return true;
}

bool lowerCollectiveOp(Lowering *l, MlirOperation op) {
  MlirOperation waits = noOp;
  if (opIs(op, "norm.vote_ballot_sync"))
    lowerBallot(l, op);
  else if (opIs(op, "norm.warp_reduce"))
    lowerWarpReduce(l, op);
  else if (opIs(op, "norm.shuffle"))
    lowerShuffle(l, op);
  else if (opIs(op, "norm.cluster_receive"))
    countedReceive(l, opInteger(op, "bytes", 0));
  else if (!lowerSynchronization(l, op, &waits))
    return false;
  if (waits.ptr)
    codeFence(l->c, waits);
  return true;
}
