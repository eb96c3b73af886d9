// Blocks that stay alive across rows, for programs that also reduce over them. A block takes every
// nth step of the rows. Where a row is resident, the block keeps its accumulators and the shared
// operands in registers, and loads the next rows, into registers or local memory, while it works on
// these.
#include "lib/gpu/emit/accumulate.h"

#include <string.h>

typedef struct Walk {
  NodeArray loads; // Those that change from row to row.
  MlirValue walkers;
  Pieces first; // The pieces before the loop: they hold the shared loads.
  Piece firstRows;
  Staged **stages; // By piece and node id.
} Walk;

Size rowStepCount(Emitter *e) {
  return sizeApplyInt(e->sizes, EXPR_CDIV, e->geometry.counts[GROUP_ROWS], e->schedule->rows);
}

// Where a resident row keeps each of `nodes`: in the rows, or in every piece.
typedef ARRAY(MlirValue *) SlotArray;

static SlotArray valueSlots(Emitter *e, Piece *rows, Pieces *pieces, NodeArray nodes) {
  SlotArray slots = {0};
  for (size_t i = 0; i < nodes.count; i++) {
    size_t id = nodes.items[i]->id;
    if (!e->plan->inPiece[id])
      ARRAY_PUSH(e->arena, slots, &rows->values[id]);
    for (size_t j = 0; e->plan->inPiece[id] && j < pieces->count; j++)
      if (!stagingApplies(e, &pieces->items[j], nodes.items[i]))
        ARRAY_PUSH(e->arena, slots, &pieces->items[j].values[id]);
  }
  return slots;
}

// One accumulator of one piece.
typedef struct Sum {
  Piece *piece;
  size_t position;
} Sum;

typedef ARRAY(Sum) SumArray;

static SumArray listSums(Emitter *e, Pieces *pieces) {
  SumArray sums = {0};
  for (size_t j = 0; j <= pieces->count; j++) {
    Piece *piece = j < pieces->count ? &pieces->items[j] : &e->rows;
    piece->sums = ARENA_NEW(e->arena, MlirValue, e->plan->outputs.count);
    for (size_t i = 0; i < e->plan->outputs.count; i++) {
      const Output *output = &e->plan->outputs.items[i];
      if (output->accumulator && planOutputIsInPiece(e->plan, output) == (j < pieces->count))
        ARRAY_PUSH(e->arena, sums, (Sum){piece, i});
    }
  }
  return sums;
}

// The assembler moves a value that is the same in a whole warp to a shared register soon after its
// load, and so waits for it a turn early. It cannot tell that an offset of 0 is the same.
static void prefetchRowValues(Emitter *e, const Walk *walk) {
  Builder *b = e->b;
  size_t count = e->plan->groups[GROUP_ROWS].dimensions.count;
  MlirValue *own = e->rows.coordinates[GROUP_ROWS];
  if (!count || !e->step.ptr || e->schedule->threads % e->plan->target->chip->lanes ||
      e->plan->isTransposed)
    return;
  MlirValue *hidden = ARENA_NEW(e->arena, MlirValue, count);
  memcpy(hidden, own, count * sizeof *own);
  MlirValue thread = buildThreadId(b, b->i32);
  MlirValue zero = buildSub(b, emitFreshCopy(e, thread, 0), thread);
  // A tile of one element says that all threads agree, so a branch on a row's value may have
  // barriers.
  TileShape one = e->rows.shape;
  for (int d = 0; d < one.rank; d++)
    one.extents[d] = 1;
  zero = buildToScalar(b, buildPack(b, &zero, tileType(e, &one, b->i32)));
  hidden[0] = tileAdd(e, own[0], buildCast(b, "arith.extui", zero, b->i64));
  e->rows.coordinates[GROUP_ROWS] = hidden;
  evaluate(e, &e->rows, walk->loads);
  e->rows.coordinates[GROUP_ROWS] = own;
}

// Loads the rows that lie `ahead` turns after `step`, and appends the values that wait in
// registers. The others go to `slot` of their stages.
static void prefetch(Emitter *e, const Walk *walk, MlirValue step, int64_t ahead, MlirValue slot,
                     ValueArray *out) {
  step = tileAdd(e, step, tileBinaryInt(e, "arith.muli", walk->walkers, ahead));
  enterRows(e, step, true);
  e->rows.isPrefetch = true;
  prefetchRowValues(e, walk);
  Pieces pieces = piecesOfRow(e);
  for (size_t i = 0; i < pieces.count; i++) {
    for (size_t j = 0; j < walk->loads.count; j++) {
      Node *load = walk->loads.items[j];
      if (stagingApplies(e, &pieces.items[i], load))
        stagingCopy(e, &pieces.items[i], load, slot, &walk->stages[i][load->id]);
      else
        evaluate(e, &pieces.items[i], (NodeArray){&load, 1});
    }
  }
  if (e->schedule->localStages)
    buildAsyncCommit(e->b);
  e->rows.isPrefetch = false;
  SlotArray slots = valueSlots(e, &e->rows, &pieces, walk->loads);
  for (size_t i = 0; i < slots.count; i++)
    ARRAY_PUSH(e->arena, *out, *slots.items[i]);
}

// Without the opaque copies, the weights would be widened before the loop and held that way.
static void takeShared(Emitter *e, Walk *walk, Pieces *pieces) {
  NodeArray shared = listLoads(e, true);
  SlotArray from = valueSlots(e, &walk->firstRows, &walk->first, shared);
  SlotArray to = valueSlots(e, &e->rows, pieces, shared);
  for (size_t i = 0; i < to.count; i++) {
    MlirType type = mlirValueGetType(*from.items[i]);
    bool packed = typeBits(type) < 32 && typeBits(type) > 1 &&
                  !scheduleKeeps(e->schedule, e->plan, &e->geometry);
    *to.items[i] = packed ? emitFreshCopy(e, *from.items[i], e->passes.count) : *from.items[i];
  }
}

// The slot that lies `ahead` turns after the current one.
static MlirValue slotAhead(Emitter *e, int64_t ahead) {
  if (!e->slot.ptr)
    return noValue;
  MlirValue sum = tileBinaryInt(e, "arith.addi", e->slot, ahead);
  return tileBinaryInt(e, "arith.remui", sum, e->schedule->localStages);
}

static void setSums(SumArray sums, const MlirValue *values) {
  for (size_t i = 0; i < sums.count; i++)
    sums.items[i].piece->sums[sums.items[i].position] = values[i];
}

static ValueArray getSums(Emitter *e, SumArray sums) {
  ValueArray values = {0};
  for (size_t i = 0; i < sums.count; i++)
    ARRAY_PUSH(e->arena, values, sums.items[i].piece->sums[sums.items[i].position]);
  return values;
}

static bool storesInPlace(const Plan *plan) {
  for (size_t i = 0; i < plan->outputs.count; i++)
    if (plan->outputs.items[i].access->operand->overwrites)
      return true;
  return false;
}

// A turn that loads all that it needs itself: at each first use, unless a store may come before it.
static ValueArray emitLoneTurn(Emitter *e, ValueArray before) {
  Pieces pieces = piecesOfRow(e);
  SumArray sums = listSums(e, &pieces);
  setSums(sums, before.items);
  for (size_t i = 0; storesInPlace(e->plan) && i < pieces.count; i++)
    evaluate(e, &pieces.items[i], listLoads(e, false));
  emitResidentPasses(e, &pieces);
  return getSums(e, sums);
}

// The loop carries the accumulators, then the loads of each prefetched turn, nearest first, and
// then the slot if there are local stages.
static ValueArray emitTurn(Emitter *e, Walk *walk, MlirOperation loop, size_t carriedCount) {
  int64_t ahead = scheduleRowsInFlight(e->schedule) - 1;
  e->step = forIndex(loop);
  e->slot = e->schedule->localStages ? forCarried(loop, --carriedCount) : noValue;
  ValueArray fetched = {0};
  if (ahead)
    prefetch(e, walk, e->step, ahead, slotAhead(e, ahead), &fetched);
  if (e->slot.ptr)
    buildAsyncWait(e->b, ahead);
  enterRows(e, e->step, false);
  Pieces pieces = piecesOfRow(e);
  SumArray sums = listSums(e, &pieces);
  size_t next = 0;
  for (size_t i = 0; i < sums.count; i++)
    sums.items[i].piece->sums[sums.items[i].position] = forCarried(loop, next++);
  SlotArray slots = valueSlots(e, &e->rows, &pieces, walk->loads);
  for (size_t i = 0; i < fetched.count; i++)
    *slots.items[i] = forCarried(loop, next++);
  for (size_t i = 0; i < pieces.count; i++) {
    pieces.items[i].stages = walk->stages[i];
    evaluate(e, &pieces.items[i], walk->loads);
  }
  takeShared(e, walk, &pieces);
  emitResidentPasses(e, &pieces);

  ValueArray yielded = getSums(e, sums);
  redoInRegisters(e, &yielded, emitLoneTurn);
  while (next < carriedCount)
    ARRAY_PUSH(e->arena, yielded, forCarried(loop, next++));
  for (size_t i = 0; i < fetched.count; i++)
    ARRAY_PUSH(e->arena, yielded, fetched.items[i]);
  if (e->slot.ptr)
    ARRAY_PUSH(e->arena, yielded, slotAhead(e, 1));
  return yielded;
}

// Takes the steps from `first` up to `end`, and flushes the sums. Returns what they go on with.
static ValueArray walkStretch(Emitter *e, Walk *walk, MlirValue first, MlirValue end,
                              ValueArray carried, MlirValue hasFlushed) {
  for (int64_t ahead = 0; ahead + 1 < scheduleRowsInFlight(e->schedule); ahead++)
    prefetch(e, walk, first, ahead, buildInt(e->b, e->b->i32, ahead), &carried);
  if (e->schedule->localStages)
    ARRAY_PUSH(e->arena, carried, buildInt(e->b, e->b->i32, 0));

  MlirOperation loop =
      beginFor(e->b, first, end, walk->walkers, (ValueList){carried.items, carried.count});
  ValueArray yielded = emitTurn(e, walk, loop, carried.count);
  endRegion(e->b, loop, (ValueList){yielded.items, yielded.count});

  if (e->schedule->localStages)
    buildAsyncWait(e->b, 0);
  e->rows = walk->firstRows;
  SumArray sums = listSums(e, &walk->first);
  ValueArray rests = {0};
  for (size_t i = 0; i < sums.count; i++)
    ARRAY_PUSH(e->arena, rests,
               accumulatorFlush(e, sums.items[i].piece,
                                &e->plan->outputs.items[sums.items[i].position],
                                mlirOperationGetResult(loop, (intptr_t)i), hasFlushed));
  return rests;
}

static void walkInStretches(Emitter *e, Walk *walk, MlirValue steps, ValueArray sums) {
  MlirValue length =
      emitSize(e, sizeApplyInt(e->sizes, EXPR_MUL, e->plan->part->walker->size, MOST_SUMMED_TURNS));
  MlirOperation loop = beginFor(e->b, e->share, steps, length, (ValueList){sums.items, sums.count});
  forKeepRolled(e->b, loop);
  for (size_t i = 0; i < sums.count; i++)
    sums.items[i] = forCarried(loop, i);
  MlirValue first = forIndex(loop);
  MlirValue end = tileBinary(e, "arith.minsi", tileAdd(e, first, length), steps);
  sums = walkStretch(e, walk, first, end, sums, tileCompare(e, INT_NE, first, e->share));
  endRegion(e->b, loop, (ValueList){sums.items, sums.count});
}

static void walkResident(Emitter *e, MlirValue walkers, MlirValue steps) {
  Walk walk = {.loads = listLoads(e, false), .walkers = walkers};
  enterRows(e, e->share, false);
  walk.first = piecesOfRow(e);
  walk.stages = ARENA_NEW(e->arena, Staged *, walk.first.count);
  for (size_t i = 0; i < walk.first.count; i++) {
    walk.stages[i] = ARENA_NEW(e->arena, Staged, e->plan->program->nodes.count);
    evaluate(e, &walk.first.items[i], listLoads(e, true));
  }
  SumArray sums = listSums(e, &walk.first);
  walk.firstRows = e->rows;
  ValueArray initial = {0};
  for (size_t i = 0; i < sums.count; i++) {
    const Output *output = &e->plan->outputs.items[sums.items[i].position];
    TileShape shape = sumShape(e, sums.items[i].piece, output);
    ARRAY_PUSH(e->arena, initial,
               buildIdentity(e->b, output->accumulator->reduction,
                             tileType(e, &shape, output->value->type)));
  }
  if (geometryDrifts(e->plan, rowStepCount(e), sizeResolve(e->sizes, e->plan->part->walker->size)))
    walkInStretches(e, &walk, steps, initial);
  else
    walkStretch(e, &walk, e->share, steps, initial, noValue);
}

void emitWalk(Emitter *e, MlirValue block) {
  Builder *b = e->b;
  Size count = e->plan->part->walker->size;
  MlirValue kept = buildInt(b, b->i32, 0);
  if (e->plan->groups[GROUP_KEPT].dimensions.count || planTilesKept(e->plan)) {
    MlirValue divisor = emitScalar(e, count, b->i32);
    kept = buildBinary(b, "arith.divui", block, divisor);
    block = buildBinary(b, "arith.remui", block, divisor);
  }
  enterKeptRow(e, kept);
  e->share = buildCast(b, "arith.extui", block, b->i64);
  MlirValue walkers = emitSize(e, count);
  MlirValue steps = emitSize(e, rowStepCount(e));
  if (scheduleIsResident(e->schedule)) {
    walkResident(e, walkers, steps);
    return;
  }
  MlirOperation loop = beginFor(b, e->share, steps, walkers, noValues);
  e->step = forIndex(loop);
  enterRows(e, e->step, false);
  emitLooped(e);
  redoInLoops(e);
  endRegion(b, loop, noValues);
}
