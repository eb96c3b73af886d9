// Atomic accesses, and the grid barrier that is made of them. LLVM's NVPTX back end drops the
// ordering of an atomicrmw, so every access is relaxed, with a fence before it to release and one
// after it to acquire.
//
// The barrier is one word. One thread of each block adds to it: the first block 2^31 less the
// number of the others, and the others 1. So the top bit flips with the last arrival, and the rest
// is then 0 again. After an odd number of barriers each block arrives once more as it ends, and
// waits for nothing, which leaves the word at 0.
#include "lib/gpu/lower/memory.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

// As the llvm dialect numbers them.
typedef enum Ordering { RELAXED = 2, ACQUIRE = 4, RELEASE = 5 } Ordering;
typedef enum Update {
  UPDATE_EXCHANGE = 0,
  UPDATE_ADD = 1,
  UPDATE_AND = 3,
  UPDATE_OR = 5,
  UPDATE_XOR = 6,
  UPDATE_MAX = 7,
  UPDATE_MIN = 8,
  UPDATE_UMAX = 9,
  UPDATE_UMIN = 10,
  UPDATE_FLOAT_ADD = 11,
  UPDATE_FLOAT_MAX = 19,
  UPDATE_FLOAT_MIN = 20,
} Update;

/// One number in memory, as an integer unless it is to be added or compared as a float, and the
/// scope in which it is accessed.
typedef struct Word {
  MlirValue pointer;
  MlirType type;
  MlirAttribute scope;
} Word;

static MlirAttribute scopeAttribute(Lowering *l, SyncScope scope) {
  return attributeFromString(l->b, l->primitives->syncScopes[scope]);
}

static void emitFence(Lowering *l, Word word, Ordering ordering) {
  codeOp(l->c, (OpSpec){.name = "llvm.fence",
                        .attributes = ATTRIBUTES({"ordering", attributeI64(l->b, ordering)},
                                                 {"syncscope", word.scope})});
}

/// A load, or with a `value` a store.
static MlirValue emitAccess(Lowering *l, Word word, MlirValue value) {
  AttributeList attributes =
      ATTRIBUTES({"ordering", attributeI64(l->b, RELAXED)}, {"syncscope", word.scope},
                 {"alignment", attributeI64(l->b, elementWholeBytes(tileElementSize(word.type)))});
  if (!value.ptr)
    return codePinned(l->c, "llvm.load", word.type, VALUES(word.pointer), attributes);
  codeOp(l->c, (OpSpec){.name = "llvm.store",
                        .operands = VALUES(value, word.pointer),
                        .attributes = attributes});
  return value;
}

static MlirValue emitUpdate(Lowering *l, Word word, Update update, MlirValue value) {
  return codePinned(l->c, "llvm.atomicrmw", word.type, VALUES(word.pointer, value),
                    ATTRIBUTES({"bin_op", attributeI64(l->b, update)},
                               {"ordering", attributeI64(l->b, RELAXED)},
                               {"syncscope", word.scope}));
}

static MlirValue emitCompareExchange(Lowering *l, Word word, MlirValue expected, MlirValue value) {
  MlirType pair =
      mlirLLVMStructTypeLiteralGet(l->b->context, 2, (MlirType[]){word.type, l->b->i1}, false);
  MlirValue both = codePinned(l->c, "llvm.cmpxchg", pair, VALUES(word.pointer, expected, value),
                              ATTRIBUTES({"success_ordering", attributeI64(l->b, RELAXED)},
                                         {"failure_ordering", attributeI64(l->b, RELAXED)},
                                         {"syncscope", word.scope}));
  return codePinned(l->c, "llvm.extractvalue", word.type, VALUES(both),
                    ATTRIBUTES({"position", codeAttribute(l->c, "array<i64: 0>")}));
}

// The ops

static bool clauseIs(MlirOperation op, const char *name, const char *text) {
  return opHasAttribute(op, name) && !strcmp(opString(op, name), text);
}

static Update floatUpdateOf(MlirOperation op) {
  return clauseIs(op, "kind", "add")   ? UPDATE_FLOAT_ADD
         : clauseIs(op, "kind", "max") ? UPDATE_FLOAT_MAX
         : clauseIs(op, "kind", "min") ? UPDATE_FLOAT_MIN
                                       : UPDATE_EXCHANGE;
}

static Update integerUpdateOf(MlirOperation op) {
  static const char *const kinds[] = {
      [UPDATE_ADD] = "add", [UPDATE_AND] = "and", [UPDATE_OR] = "or",     [UPDATE_XOR] = "xor",
      [UPDATE_MAX] = "max", [UPDATE_MIN] = "min", [UPDATE_UMAX] = "umax", [UPDATE_UMIN] = "umin"};
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (kinds[i] && clauseIs(op, "kind", kinds[i]))
      return (Update)i;
  return UPDATE_EXCHANGE;
}

static SyncScope scopeOf(const Lowering *l, MlirOperation op) {
  if (clauseIs(op, "scope", "cluster"))
    return l->cluster > 1 ? SYNC_CLUSTER : SYNC_BLOCK;
  return clauseIs(op, "scope", "block") || opIs(op, "norm.local_atomic") ? SYNC_BLOCK : SYNC_DEVICE;
}

typedef struct Atomic {
  MlirOperation op;
  MlirType type;
  GlobalAccess access;    // Of an op on local memory, only `offsets` and `mask`.
  const LocalSite *local; // NULL for global memory.
  Tile *value, *expected; // NULL where the op has none.
  MlirValue owns;
} Atomic;

static Atomic readAtomic(Lowering *l, MlirOperation op) {
  intptr_t base = !opIs(op, "norm.atomic_load");
  Atomic atomic = {.op = op,
                   .type = valueElementType(base ? mlirOperationGetOperand(op, 0) : opResult(op)),
                   .access = {.base = mlirOperationGetOperand(op, base),
                              .offsets = mlirOperationGetOperand(op, base + 1)},
                   .local = opIs(op, "norm.local_atomic") ? localAtomicSite(l, op) : NULL,
                   .value = base ? tileOf(l, mlirOperationGetOperand(op, 0)) : NULL};
  if (opHasAttribute(op, "kind")) {
    atomic.expected = tileOf(l, opOptionalOperand(op, 3));
    atomic.access.mask = opOptionalOperand(op, 4);
  } else if (mlirOperationGetNumOperands(op) > base + 2) {
    atomic.access.mask = mlirOperationGetOperand(op, base + 2);
  }
  Distribution tile = distributionOf(atomic.access.offsets);
  atomic.owns = isOwner(l, &tile, !atomic.local);
  return atomic;
}

/// Operands and result are the number's bits. A null `value` makes it a load.
static MlirValue emitAtomic(Lowering *l, const Atomic *atomic, Word word, MlirValue value,
                            MlirValue expected) {
  MlirOperation op = atomic->op;
  if (!opHasAttribute(op, "kind"))
    return emitAccess(l, word, value);
  if (expected.ptr)
    return emitCompareExchange(l, word, expected, value);
  if (floatUpdateOf(op) == UPDATE_EXCHANGE || !mlirTypeIsAFloat(atomic->type))
    return emitUpdate(l, word, integerUpdateOf(op), value);
  Word real = {word.pointer, atomic->type, word.scope};
  MlirValue found = emitUpdate(l, real, floatUpdateOf(op), codeBitcast(l->c, value, real.type));
  return codeBitcast(l->c, found, word.type);
}

static MlirValue bitsOf(Lowering *l, Tile *tile, int64_t reg, MlirType bits) {
  return tile ? codeBitcast(l->c, tileValue(l, tile, reg), bits) : noValue;
}

static Element lowerRegister(Lowering *l, const Atomic *atomic, int64_t reg) {
  MlirOperation op = atomic->op;
  MlirType bits = codeIntegerType(l->c, typeBits(atomic->type));
  MlirValue mask = maskValue(l, tileOf(l, atomic->access.mask), reg);
  MlirValue value = bitsOf(l, atomic->value, reg, bits);
  MlirValue expected = bitsOf(l, atomic->expected, reg, bits);
  Address address = atomic->local ? localAtomicAddress(l, atomic->local, reg)
                                  : globalAddress(l, &atomic->access, reg);
  Word word = {addressValue(l, address), bits, scopeAttribute(l, scopeOf(l, op))};
  MlirValue condition = codeBoth(l->c, atomic->owns, mask);
  Guard guard = codeBeginGuard(l->c, condition, VALUES(codeInt(l->c, bits, 0)));
  if (clauseIs(op, "ordering", "release") || clauseIs(op, "ordering", "acq_rel"))
    emitFence(l, word, RELEASE);
  MlirValue found = emitAtomic(l, atomic, word, value, expected);
  if (clauseIs(op, "ordering", "acquire") || clauseIs(op, "ordering", "acq_rel"))
    emitFence(l, word, ACQUIRE);
  codeEndGuard(l->c, guard, &found, 1);
  return elementOfValue(l, atomic->type, codeBitcast(l->c, found, scalarType(l, atomic->type)));
}

static void lowerAtomic(Lowering *l, MlirOperation op) {
  Atomic atomic = readAtomic(l, op);
  if (!mlirOperationGetNumResults(op)) {
    lowerRegister(l, &atomic, 0);
    return;
  }
  Tile *found = tileCreate(l, mlirValueGetType(opResult(op)));
  for (int64_t reg = 0; reg < found->count; reg++)
    tileSet(found, reg, lowerRegister(l, &atomic, reg));
  tileBind(l, opResult(op), found);
}

// The grid barrier

static Word barrierWord(Lowering *l) {
  return (Word){l->gridCounter, l->b->i32, scopeAttribute(l, SYNC_DEVICE)};
}

static MlirValue loadPhase(Lowering *l) {
  return codePinned(l->c, "llvm.load", l->b->i32, VALUES(l->gridPhase), noAttributes);
}

static void storePhase(Lowering *l, MlirValue phase) {
  codeOp(l->c, (OpSpec){.name = "llvm.store", .operands = VALUES(phase, l->gridPhase)});
}

static void arrive(Lowering *l) {
  Code *c = l->c;
  MlirValue blocks = l->primitives->gridSize(c, 0), ids = l->primitives->blockId(c, 0);
  for (int axis = 1; axis < 3; axis++) {
    blocks = codeBinary(c, "llvm.mul", blocks, l->primitives->gridSize(c, axis));
    ids = codeBinary(c, "llvm.or", ids, l->primitives->blockId(c, axis));
  }
  MlirValue isFirst = codeCompareWith(c, INT_EQ, ids, 0);
  MlirValue rest = codeBinary(c, "llvm.sub", codeI32(c, INT32_MIN + 1), blocks);
  emitUpdate(l, barrierWord(l), UPDATE_ADD, codeSelect(c, isFirst, rest, codeI32(c, 1)));
}

/// Loops until the word's top bit is that of `phase`.
static void await(Lowering *l, MlirValue phase) {
  Code *c = l->c;
  MlirBlock poll = codeNewBlock(c, noTypes), passed = codeNewBlock(c, noTypes);
  codeEnter(c, codeJump(c, poll, noValues), poll);
  MlirValue difference = codeBinary(c, "llvm.xor", emitAccess(l, barrierWord(l), noValue), phase);
  codeEnter(c, codeBranch(c, codeCompareWith(c, INT_SGE, difference, 0), passed, poll, noValues),
            passed);
}

static void lowerGridBarrier(Lowering *l) {
  Code *c = l->c;
  codeFence(c, l->primitives->barrier(c));
  MlirValue phase = codeBinaryWith(c, "llvm.xor", loadPhase(l), INT32_MIN);
  storePhase(l, phase);
  Guard first = codeBeginGuard(c, codeCompareWith(c, INT_EQ, l->threadId, 0), noValues);
  emitFence(l, barrierWord(l), RELEASE);
  arrive(l);
  await(l, phase);
  emitFence(l, barrierWord(l), ACQUIRE);
  codeEndGuard(c, first, NULL, 0);
  codeFence(c, l->primitives->barrier(c));
}

void gridBarrierDeclare(Lowering *l) {
  OpArray barriers = opCollect(l->arena, l->original, "norm.grid_barrier");
  if (!barriers.count)
    return;
  opSetAttribute(l->function, "norm.cooperative", attributeUnit(l->b, true));
  l->gridCounter = scalarValue(l, mlirOperationGetOperand(barriers.items[0], 0));
  MlirType variable = codePointerType(l->c, l->primitives->variableAddressSpace);
  l->gridPhase = codePinned(l->c, "llvm.alloca", variable, VALUES(codeI32(l->c, 1)),
                            ATTRIBUTES({"elem_type", mlirTypeAttrGet(l->b->i32)}));
  storePhase(l, codeI32(l->c, 0));
}

void gridBarrierClose(Lowering *l) {
  if (!l->gridCounter.ptr || l->b->failed)
    return;
  MlirValue isOdd = codeCompareWith(l->c, INT_NE, loadPhase(l), 0);
  MlirValue isFirst = codeCompareWith(l->c, INT_EQ, l->threadId, 0);
  Guard guard = codeBeginGuard(l->c, codeBoth(l->c, isFirst, isOdd), noValues);
  arrive(l);
  codeEndGuard(l->c, guard, NULL, 0);
}

bool lowerAtomicOp(Lowering *l, MlirOperation op) {
  if (opIs(op, "norm.atomic") || opIs(op, "norm.atomic_load") || opIs(op, "norm.atomic_store") ||
      opIs(op, "norm.local_atomic"))
    lowerAtomic(l, op);
  else if (opIs(op, "norm.grid_barrier"))
    lowerGridBarrier(l);
  else
    return false;
  return true;
}
