// Counted stores, and norm.cluster_receive. The cluster's barrier publishes stores with a fence
// that waits for all of a thread's accesses to global memory. These need no fence.
//
// Receives take turns between two counters. A peer can be only one receive ahead, since it needs
// this block's stores to pass the next, so its bytes never count towards the wrong one.
#include "lib/gpu/lower/assembly.h"
#include "lib/gpu/lower/memory.h"
#include "lib/support/invariant.h"

static void emitAssembly(Lowering *l, AssemblyKind kind, ValueList operands) {
  Assembly assembly = assemblyGet(kind);
  INVARIANT(operands.count == assembly.operandCount);
  MlirOperation op =
      codeOp(l->c, (OpSpec){.name = "llvm.inline_asm",
                            .operands = operands,
                            .attributes = ATTRIBUTES(
                                {"asm_string", attributeFromString(l->b, assembly.text)},
                                {"constraints", attributeFromString(l->b, assembly.constraints)},
                                {"has_side_effects", attributeUnit(l->b, true)})});
  if (kind == ASSEMBLY_AWAIT)
    codeFence(l->c, op);
}

static void emitInFirstThread(Lowering *l, AssemblyKind kind, ValueList operands) {
  Guard guard = codeBeginGuard(l->c, codeCompareWith(l->c, INT_EQ, l->threadId, 0), noValues);
  emitAssembly(l, kind, operands);
  codeEndGuard(l->c, guard, NULL, 0);
}

static MlirValue addressBits(Lowering *l, MlirValue pointer) {
  return codeCast(l->c, "llvm.ptrtoint", pointer, l->b->i32);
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
  if (l->receives.ptr)
    emitInFirstThread(l, ASSEMBLY_OPEN_COUNTERS, VALUES(addressBits(l, firstCounter(l))));
}

static bool requireCounters(Lowering *l) {
  return l->receives.ptr ||
         builderFail(l->b, "the kernel has no place for counters; run norm-place-buffers first");
}

void countedStore(Lowering *l, const Transfer *transfer, MlirValue peer) {
  if (!requireCounters(l))
    return;
  Code *c = l->c;
  MlirValue operands[2 + LAYOUT_ACCESS_BYTES / 4] = {addressValue(l, transfer->address)};
  operands[1] = counterOf(l, loadReceives(l));
  for (int i = 0; i < 2; i++)
    operands[i] = addressBits(l, l->primitives->peerAddress(c, operands[i], peer));
  int words = transfer->bytes / 4;
  INVARIANT(words == 1 || words == 2 || words == 4);
  for (int i = 0; i < words; i++)
    operands[2 + i] = words == 1 ? transfer->value : codeExtract(c, transfer->value, i);
  emitAssembly(l, (AssemblyKind)(ASSEMBLY_SEND_4 + words / 2),
               (ValueList){operands, (size_t)words + 2});
}

void countedReceive(Lowering *l, int64_t bytes) {
  if (!requireCounters(l))
    return;
  Code *c = l->c;
  MlirValue receives = loadReceives(l);
  MlirValue counter = addressBits(l, counterOf(l, receives));
  emitInFirstThread(l, ASSEMBLY_EXPECT, VALUES(counter, codeI32(c, bytes)));
  MlirValue parity = codeBinaryWith(c, "llvm.and", codeBinaryWith(c, "llvm.lshr", receives, 1), 1);
  storeReceives(l, codeBinaryWith(c, "llvm.add", receives, 1));
  emitAssembly(l, ASSEMBLY_AWAIT, VALUES(counter, parity));
}
