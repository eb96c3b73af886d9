// Counted stores, and norm.cluster_receive. The cluster's barrier publishes stores with a fence
// that waits for all of a thread's accesses to global memory. These need no fence.
//
// Receives take turns between two counters. A peer can be only one receive ahead, since it needs
// this block's stores to pass the next, so its bytes never count towards the wrong one.
#include "lib/gpu/lower/memory.h"

static Guard beginInFirstThread(Lowering *l) {
  return codeBeginGuard(l->c, codeCompareWith(l->c, INT_EQ, l->threadId, 0), noValues);
}

static MlirValue firstCounter(Lowering *l) {
  return codeAdvanceBytes(l->c, l->localMemory, opInteger(l->original, "counters", 0));
}

static MlirValue loadReceives(Lowering *l) {
  return codePinned(l->c, "llvm.load", l->b->i32, VALUES(l->receives), noAttributes);
}

static void storeReceives(Lowering *l, MlirValue count) {
  codeOp(l->c, (OpSpec){.name = "llvm.store", .operands = VALUES(count, l->receives)});
}

static MlirValue counterOf(Lowering *l, MlirValue receives) {
  MlirValue turn = codeBinaryWith(l->c, "llvm.and", receives, 1);
  return codeAdvance(l->c, firstCounter(l), turn, COUNTER_BYTES);
}

void countedDeclare(Lowering *l) {
  if (!opHasAttribute(l->original, "counters") || !l->localMemory.ptr || l->cluster == 1)
    return;
  l->receives = codePinned(l->c, "llvm.alloca", codePointerType(l->c, 0), VALUES(codeI32(l->c, 1)),
                           ATTRIBUTES({"elem_type", mlirTypeAttrGet(l->b->i32)}));
  storeReceives(l, codeI32(l->c, 0));
}

void countedOpen(Lowering *l) {
  if (!l->receives.ptr)
    return;
  MlirValue first = firstCounter(l);
  Guard guard = beginInFirstThread(l);
  l->primitives->openCounters(l->c, first);
  codeEndGuard(l->c, guard, NULL, 0);
}

static bool requireCounters(Lowering *l) {
  return l->receives.ptr ||
         builderFail(l->b, "the kernel has no place for counters; run norm-place-buffers first");
}

void countedStore(Lowering *l, const Transfer *transfer, MlirValue peer) {
  if (!requireCounters(l))
    return;
  MlirValue destination = addressValue(l, transfer->address);
  MlirValue counter = counterOf(l, loadReceives(l));
  l->primitives->sendCounted(l->c, destination, counter, peer, transfer->value,
                             transfer->bytes / 4);
}

void countedReceive(Lowering *l, int64_t bytes) {
  if (!requireCounters(l))
    return;
  Code *c = l->c;
  MlirValue receives = loadReceives(l);
  MlirValue counter = counterOf(l, receives);
  Guard guard = beginInFirstThread(l);
  l->primitives->expectBytes(c, counter, codeI32(c, bytes));
  codeEndGuard(c, guard, NULL, 0);
  MlirValue parity = codeBinaryWith(c, "llvm.and", codeBinaryWith(c, "llvm.lshr", receives, 1), 1);
  storeReceives(l, codeBinaryWith(c, "llvm.add", receives, 1));
  codeFence(c, l->primitives->awaitPhase(c, counter, parity));
}
