// Ids, and the ops that make or rearrange a thread's registers.
#include "lib/gpu/lower/lowering.h"
#include "lib/support/integer.h"
#include "norm/Executable.h"

static Distribution *keepDistribution(Lowering *l, MlirValue first, MlirValue second) {
  Distribution *tiles = ARENA_NEW(l->arena, Distribution, 2);
  tiles[0] = distributionOf(first);
  tiles[1] = distributionOf(second);
  return tiles;
}

/// An i32 that is not negative, as i32, i64 or index.
static Element widenIndex(Lowering *l, MlirType type, Element index) {
  if (index.value.ptr)
    index.value = codeResize(l->c, index.value, scalarType(l, type), false);
  return index;
}

static Element iotaElement(Lowering *l, Tile *tile, int64_t reg) {
  int dim = (int)opInteger(tile->op, "dim", 0);
  return widenIndex(l, tile->type, registerIndex(l, tile->state, dim, reg));
}

static Element broadcastElement(Lowering *l, Tile *tile, int64_t reg) {
  const Distribution *tiles = tile->state;
  Tile *source = tile->operands[0];
  return tileElement(l, source,
                     source->count == 1 ? 0 : layoutBroadcastRegister(&tiles[0], &tiles[1], reg));
}

static Element unpackedElement(Lowering *l, Tile *tile, int64_t reg) {
  (void)reg;
  return tileElement(l, tile->operands[0], *(const int64_t *)tile->state);
}

static Element packedElement(Lowering *l, Tile *tile, int64_t reg) {
  return tileElement(l, tile->operands[reg], 0);
}

static void lowerUnpack(Lowering *l, MlirOperation op) {
  intptr_t count = mlirOperationGetNumResults(op);
  int64_t *positions = ARENA_NEW(l->arena, int64_t, (size_t)count);
  for (intptr_t i = 0; i < count; i++) {
    positions[i] = i;
    tileDefer(l, mlirOperationGetResult(op, i), unpackedElement, &positions[i]);
  }
}

MlirValue hideWord(Lowering *l, MlirValue word, bool isPinned) {
  AttributeList attributes =
      ATTRIBUTES({"asm_string", attributeFromString(l->b, "")},
                 {"constraints", attributeFromString(l->b, l->primitives->sameRegister)},
                 {"has_side_effects", attributeUnit(l->b, isPinned)});
  return codePinned(l->c, "llvm.inline_asm", l->b->i32, VALUES(word), attributes);
}

/// Hides all the elements that share a word with this one.
static Element opaqueElement(Lowering *l, Tile *tile, int64_t reg) {
  int64_t perWord = ceilDiv(32, tileElementSize(tile->type).bits);
  int64_t first = reg - reg % perWord;
  int64_t count = minInt(perWord, tile->count - first);
  Element elements[MOST_IN_WORD];
  for (int64_t i = 0; i < count; i++)
    elements[i] = tileElement(l, tile->operands[0], first + i);
  MlirValue words[2];
  wordsFromElements(l, tile->type, elements, count, words);
  bool mixes = mlirOperationGetNumOperands(tile->op) > 1;
  for (int64_t i = 0; i < wordCount(tile->type, count); i++) {
    if (mixes)
      words[i] = codeBinary(l->c, "llvm.xor", words[i], tileValue(l, tile->operands[1], 0));
    words[i] = hideWord(l, words[i], true);
  }
  for (int64_t i = 0; i < count; i++)
    tileSet(tile, first + i, elementFromWords(l, tile->type, words, i));
  return tile->elements[reg];
}

void checkAssumption(Lowering *l, MlirValue condition, const char *message) {
  codeOp(l->c,
         (OpSpec){.name = "llvm.intr.assume",
                  .operands = VALUES(condition),
                  .attributes = ATTRIBUTES({"op_bundle_sizes", attributeI32Array(l->b, NULL, 0)},
                                           {"norm.message", attributeFromString(l->b, message)})});
}

// Null if the condition is known to hold in all of the thread's registers.
static MlirValue holdsEverywhere(Lowering *l, MlirOperation op) {
  Tile *tile = tileOf(l, mlirOperationGetOperand(op, 0));
  MlirValue holds = noValue;
  for (int64_t reg = 0; reg < tile->count; reg++)
    holds = codeBoth(l->c, holds, maskValue(l, tile, reg));
  return holds;
}

static void lowerAssume(Lowering *l, MlirOperation op) {
  MlirValue holds = l->isChecked ? holdsEverywhere(l, op) : noValue;
  if (holds.ptr)
    checkAssumption(l, holds, "the condition of norm.assume is false");
}

// See NormFailureRecord.
static void lowerAssert(Lowering *l, MlirOperation op) {
  Code *c = l->c;
  if (mlirOperationGetNumOperands(op) != 3) {
    builderFail(l->b, "the assert has nowhere to report to; run norm-number-asserts first");
    return;
  }
  MlirValue holds = holdsEverywhere(l, op);
  if (!holds.ptr)
    return;
  MlirValue record = scalarValue(l, mlirOperationGetOperand(op, 1));
  MlirValue number = scalarValue(l, mlirOperationGetOperand(op, 2));
  AttributeList access = ATTRIBUTES({"volatile_", attributeUnit(l->b, true)},
                                    {"alignment", attributeI64(l->b, sizeof(uint64_t))});
  Guard failure = codeBeginGuard(c, codeCompareWith(c, INT_EQ, holds, 0), noValues);
  MlirValue failed = codePinned(c, "llvm.load", l->b->i64, VALUES(record), access);
  MlirValue reported = codePinned(c, "llvm.load", l->b->i64,
                                  VALUES(codeAdvanceBytes(c, record, sizeof(uint64_t))), access);
  MlirValue ticket = codeBinaryWith(c, "llvm.and", number, -NORM_MAX_ASSERTS);
  MlirValue isNew = codeCompare(c, INT_NE, reported, ticket);
  Guard first =
      codeBeginGuard(c, codeBoth(c, codeCompareWith(c, INT_EQ, failed, 0), isNew), noValues);
  codeOp(c,
         (OpSpec){.name = "llvm.store", .operands = VALUES(number, record), .attributes = access});
  codeEndGuard(c, first, NULL, 0);
  codeEndGuard(c, failure, NULL, 0);
}

/// False unless `op` gives an id.
static bool lowerId(Lowering *l, MlirOperation op) {
  Element id = {0};
  int axis = (int)opInteger(op, "axis", 0);
  if (opIs(op, "norm.block_id"))
    id.value = l->primitives->blockId(l->c, axis);
  else if (opIs(op, "norm.grid_size"))
    id.value = l->primitives->gridSize(l->c, axis);
  else if (opIs(op, "norm.thread_id"))
    id.value = l->threadId;
  else if (opIs(op, "norm.lane_id"))
    id.value = laneId(l);
  else if (opIs(op, "norm.lane_count"))
    id.addend = l->chip->lanes;
  else if (opIs(op, "norm.cluster_rank"))
    id.value = clusterRank(l);
  else
    return false;
  tileBindUniform(l, opResult(op), widenIndex(l, mlirValueGetType(opResult(op)), id));
  return true;
}

bool lowerRegisterOp(Lowering *l, MlirOperation op) {
  if (opIs(op, "norm.iota"))
    tileDefer(l, opResult(op), iotaElement, keepDistribution(l, opResult(op), opResult(op)));
  else if (opIs(op, "norm.broadcast"))
    tileDefer(l, opResult(op), broadcastElement,
              keepDistribution(l, mlirOperationGetOperand(op, 0), opResult(op)));
  else if (opIs(op, "norm.pack") || opIs(op, "norm.to_scalar"))
    tileDefer(l, opResult(op), packedElement, NULL);
  else if (opIs(op, "norm.unpack"))
    lowerUnpack(l, op);
  else if (opIs(op, "norm.opaque"))
    tileDefer(l, opResult(op), opaqueElement, NULL);
  else if (opIs(op, "norm.assume"))
    lowerAssume(l, op);
  else if (opIs(op, "norm.assert"))
    lowerAssert(l, op);
  else
    return lowerId(l, op);
  return true;
}
