#include "lib/gpu/tile/explain.h"

#include "lib/gpu/tile/local_access.h"
#include "lib/ir/arith_ops.h"
#include "lib/support/integer.h"

#include <inttypes.h>

enum { MOST_STEPS = 200 };

// Follows an index or a mask for one thread of a cluster's first block.
typedef struct Tracer {
  int64_t thread, laneCount;
  int stepsLeft;
  bool isLost;
} Tracer;

static uint32_t traceBinary(Tracer *tracer, MlirOperation op, uint32_t x, uint32_t y) {
  int64_t predicate = opInteger(op, "predicate", -1);
  const struct {
    bool applies;
    uint32_t result;
  } cases[] = {
      {opIs(op, "arith.addi"), x + y},
      {opIs(op, "arith.subi"), x - y},
      {opIs(op, "arith.muli"), x * y},
      {opIs(op, "arith.divui"), y ? x / y : 0},
      {opIs(op, "arith.remui"), y ? x % y : 0},
      {opIs(op, "arith.shli"), x << (y % 32)},
      {opIs(op, "arith.shrui"), x >> (y % 32)},
      {opIs(op, "arith.andi"), x & y},
      {opIs(op, "arith.ori"), x | y},
      {opIs(op, "arith.xori"), x ^ y},
      {opIs(op, "arith.cmpi") && predicate == INT_EQ, x == y},
      {opIs(op, "arith.cmpi") && predicate == INT_ULT, x < y},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    if (cases[i].applies)
      return cases[i].result;
  tracer->isLost = true;
  return 0;
}

static uint32_t trace(Tracer *tracer, MlirValue value) {
  int64_t constant = 0;
  MlirOperation op = valueDefinition(value);
  if (matchInt(value, &constant) || opIs(op, "norm.cluster_rank"))
    return (uint32_t)constant;
  if (opIs(op, "norm.thread_id"))
    return (uint32_t)tracer->thread;
  if (opIs(op, "norm.lane_id"))
    return (uint32_t)(tracer->thread % tracer->laneCount);
  if (opIs(op, "norm.lane_count"))
    return (uint32_t)tracer->laneCount;
  tracer->isLost |= !op.ptr || mlirOperationGetNumOperands(op) != 2 || tracer->stepsLeft-- <= 0;
  if (tracer->isLost)
    return 0;
  uint32_t x = trace(tracer, mlirOperationGetOperand(op, 0));
  return traceBinary(tracer, op, x, trace(tracer, mlirOperationGetOperand(op, 1)));
}

// 0 if the index depends on run-time values.
static int indexedBankWays(const LocalAccess *access, int64_t threadCount, int laneCount) {
  if (access->isAtomic)
    return 0;
  int64_t addresses[LAYOUT_MAX_THREADS];
  ElementSize size = access->window.elementSize;
  for (int64_t thread = 0; thread < threadCount; thread++) {
    Tracer tracer = {thread, laneCount, MOST_STEPS, false};
    addresses[thread] =
        byteOfElement(size, access->window.offsets[0] + trace(&tracer, access->index));
    if (tracer.isLost)
      return 0;
    if (access->mask.ptr && !trace(&tracer, access->mask) && !tracer.isLost)
      addresses[thread] = -1;
  }
  return layoutBankWays(addresses, threadCount, bytesOfElements(size, access->width));
}

static const char *describeWays(Arena *arena, int ways) {
  if (ways == 0)
    return "bank conflicts depend on run-time indices";
  if (ways == 1)
    return "0 bank conflicts";
  return arenaFormat(arena, "%d bank conflict%s (%d-way)", ways - 1, ways > 2 ? "s" : "", ways);
}

void tileExplainAccesses(Arena *arena, MlirOperation kernel, int laneCount) {
  OpArray ops = opCollect(arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    if (!isLocalAccess(ops.items[i]))
      continue;
    LocalAccess access = localAccessOf(arena, ops.items[i]);
    int ways = access.index.ptr
                   ? indexedBankWays(&access, opInteger(kernel, "threads", 1), laneCount)
                   : windowBankWays(&access.window, &access.tile, access.width, access.isWrite);
    int64_t count = access.index.ptr ? tileRegisterCount(mlirValueGetType(access.index))
                                     : access.tile.registerCount / access.width;
    irRemark(mlirOperationGetLocation(access.op),
             arenaFormat(arena, "%s: %" PRId64 " x %" PRId64 " bytes a thread, %s",
                         opName(access.op), count,
                         bytesOfElements(access.window.elementSize, access.width),
                         describeWays(arena, ways)));
  }
}
