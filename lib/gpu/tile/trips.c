#include "lib/gpu/tile/trips.h"

#include "lib/gpu/tile/tile_pass.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"
#include "lib/support/map.h"

void tripsAdd(Expansion *e, Exchanges *exchanges, Partials partials) {
  Exchange exchange = exchangeCreate(&partials);
  int64_t size = partialsStateSize(&partials);
  if (partials.valueCount == size || exchangeBytes(&exchange) <= e->scratchBudget) {
    ARRAY_PUSH(e->arena, *exchanges, exchange);
    return;
  }
  Partials rest = partials;
  partials.valueCount = ceilPowerOfTwo(partials.valueCount / size) / 2 * size;
  rest.values += partials.valueCount;
  if (rest.prefixes)
    rest.prefixes += partials.valueCount;
  rest.valueCount -= partials.valueCount;
  tripsAdd(e, exchanges, partials);
  tripsAdd(e, exchanges, rest);
}

// Runs exchanges behind one wait: a receive if all are counted, and else a barrier. Those that need
// another trip move to the front; returns their count.
static size_t runTrip(Expansion *e, Exchange *exchanges, size_t count) {
  INVARIANT(count > 0);
  Builder *b = e->b;
  bool isRemote = false, isCounted = true;
  int64_t received = 0;
  for (size_t i = 0; i < count; i++) {
    isRemote |= exchanges[i].isRemote;
    isCounted &= exchanges[i].isCounted;
    received += exchangeReceivedBytes(&exchanges[i]);
  }
  for (size_t i = 0; i < count; i++) {
    exchanges[i].isCounted = isCounted;
    exchangeWrite(b, &exchanges[i]);
  }
  MlirOperation barrier =
      isCounted ? buildClusterReceive(b, received) : tileBuildBarrier(b, isRemote);
  bool goesOn[count];
  for (size_t i = 0; i < count; i++) {
    ARRAY_PUSH(
        e->arena, e->scratches,
        (Scratch){valueDefinition(exchanges[i].buffer), barrier, exchangeBytes(&exchanges[i])});
    goesOn[i] = exchangeRead(b, &exchanges[i]);
  }
  size_t unfinished = 0;
  for (size_t i = 0; i < count; i++)
    if (goesOn[i])
      exchanges[unfinished++] = exchanges[i];
  return unfinished;
}

void tripsRun(Expansion *e, Exchanges exchanges) {
  for (size_t first = 0, end = 0; first < exchanges.count; first = end) {
    int64_t bytes = exchangeBytes(&exchanges.items[end++]);
    while (end < exchanges.count &&
           (exchanges.items[end].followsAnchor ||
            bytes + exchangeBytes(&exchanges.items[end]) <= e->scratchBudget))
      bytes += exchangeBytes(&exchanges.items[end++]);
    for (size_t count = end - first; count;)
      count = runTrip(e, exchanges.items + first, count);
  }
}

void tripsFinish(Expansion *e, Partials partials) {
  partialsReduceInWarp(e->b, &partials);
  Exchanges exchanges = {0};
  if (partials.route->needsMemory)
    tripsAdd(e, &exchanges, partials);
  tripsRun(e, exchanges);
}

// In loops
//
// A fast warp may write the next iteration's partial while a slow one still reads this one's. If no
// other barrier in the body separates the two, iterations take turns between two buffers.

static bool hasOtherBarrier(const Scratch *scratch) {
  bool isLocal = opIs(scratch->barrier, "norm.barrier");
  bool isCounted = opIs(scratch->barrier, "norm.cluster_receive");
  FOR_EACH_OP (op, mlirOperationGetBlock(scratch->barrier))
    if (op.ptr != scratch->barrier.ptr &&
        (opIs(op, "norm.cluster_wait") || (isLocal && opIs(op, "norm.barrier")) ||
         ((isLocal || isCounted) && opIs(op, "norm.cluster_receive"))))
      return true;
  return false;
}

// Makes the loop carry a value that alternates between 0 and 1.
static MlirValue buildParity(Builder *b, MlirOperation loop) {
  builderSetBefore(b, loop);
  MlirValue zero = buildInt(b, b->i32, 0), one = buildInt(b, b->i32, 1);
  MlirBlock body = opBlock(loop, 0);
  MlirValue parity = mlirBlockAddArgument(body, b->i32, b->location);
  builderSetBefore(b, mlirBlockGetTerminator(body));
  forExtend(b, loop, zero, buildBinary(b, "arith.xori", parity, one));
  return parity;
}

static void alternateScratch(Expansion *e, const Scratch *scratch, Map *parities) {
  Builder *b = e->b;
  MlirOperation parent = mlirOperationGetParentOperation(scratch->alloc);
  if (!opIs(parent, "scf.for") || 2 * scratch->bytes > e->scratchBudget || hasOtherBarrier(scratch))
    return;
  MlirBlock body = opBlock(parent, 0);
  if (!mapGet(parities, body.ptr))
    mapSet(e->arena, parities, body.ptr, buildParity(b, parent).ptr);
  LocalTypeParts parts;
  localTypeParts(mlirValueGetType(opResult(scratch->alloc)), &parts);
  LocalLayout plain = localLayoutRowMajor(1);
  builderSetBefore(b, scratch->alloc);
  MlirValue both = buildLocalAlloc(b, &parts.shape, parts.element, &plain, 2);
  MlirValue view = buildLocalView(b, both, (MlirValue){mapGet(parities, body.ptr)});
  opReplace(scratch->alloc, &view);
}

void tripsAlternateInLoops(Expansion *e) {
  Map parities = {0};
  for (size_t i = 0; i < e->scratches.count; i++)
    alternateScratch(e, &e->scratches.items[i], &parities);
}
