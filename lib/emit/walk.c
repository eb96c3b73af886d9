// Blocks that stay alive across rows, for programs that also reduce over them. A block takes every
// nth step of the rows. Where a row is resident, the block keeps its accumulators and the shared
// operands in registers, and loads the next rows while it works on these.
#include "lib/emit/emitter.h"

typedef struct Walk {
  NodeArray loads; // Those that change from row to row.
  MlirValue walkers;
  Pieces first; // The pieces before the loop: they hold the shared loads.
  Piece firstRows;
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

// Loads the rows that lie `ahead` turns after `step`, and appends the values.
static void prefetch(Emitter *e, const Walk *walk, MlirValue step, int64_t ahead, ValueArray *out) {
  step = tileAdd(e, step, tileBinaryInt(e, "arith.muli", walk->walkers, ahead));
  enterRows(e, step, true);
  // A cluster's barrier waits for the loads before it, which only another block could make up for.
  e->rows.isPrefetch = e->schedule->cluster <= 1 || e->schedule->occupancy > 1;
  Pieces pieces = piecesOfRow(e);
  for (size_t i = 0; i < pieces.count; i++)
    evaluate(e, &pieces.items[i], walk->loads);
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
    bool packed = typeBits(type) < 32 && typeBits(type) > 1 && e->geometry.threadElements > 8;
    *to.items[i] = packed ? emitFreshCopy(e, *from.items[i], e->passes.count) : *from.items[i];
  }
}

// The loop carries the accumulators, then the loads of each prefetched turn, nearest first.
static ValueArray emitTurn(Emitter *e, Walk *walk, MlirOperation loop, size_t carriedCount) {
  e->step = forIndex(loop);
  ValueArray fetched = {0};
  if (e->schedule->stages > 1)
    prefetch(e, walk, e->step, e->schedule->stages - 1, &fetched);
  enterRows(e, e->step, false);
  Pieces pieces = piecesOfRow(e);
  SumArray sums = listSums(e, &pieces);
  size_t next = 0;
  for (size_t i = 0; i < sums.count; i++)
    sums.items[i].piece->sums[sums.items[i].position] = forCarried(loop, next++);
  SlotArray slots = valueSlots(e, &e->rows, &pieces, walk->loads);
  for (size_t i = 0; i < fetched.count; i++)
    *slots.items[i] = forCarried(loop, next++);
  for (size_t i = 0; i < pieces.count; i++)
    evaluate(e, &pieces.items[i], walk->loads);
  takeShared(e, walk, &pieces);
  emitResidentPasses(e, &pieces);

  ValueArray yielded = {0};
  for (size_t i = 0; i < sums.count; i++)
    ARRAY_PUSH(e->arena, yielded, sums.items[i].piece->sums[sums.items[i].position]);
  while (next < carriedCount)
    ARRAY_PUSH(e->arena, yielded, forCarried(loop, next++));
  for (size_t i = 0; i < fetched.count; i++)
    ARRAY_PUSH(e->arena, yielded, fetched.items[i]);
  return yielded;
}

static void walkResident(Emitter *e, MlirValue walkers, MlirValue steps) {
  Walk walk = {.loads = listLoads(e, false), .walkers = walkers};
  enterRows(e, e->share, false);
  walk.first = piecesOfRow(e);
  for (size_t i = 0; i < walk.first.count; i++)
    evaluate(e, &walk.first.items[i], listLoads(e, true));
  SumArray sums = listSums(e, &walk.first);
  walk.firstRows = e->rows;
  ValueArray carried = {0};
  for (size_t i = 0; i < sums.count; i++) {
    const Output *output = &e->plan->outputs.items[sums.items[i].position];
    TileShape shape = pieceShape(e, sums.items[i].piece, output->axes);
    ARRAY_PUSH(e->arena, carried,
               buildIdentity(e->b, output->accumulator->reduction,
                             tileType(e, &shape, output->value->type)));
  }
  for (int64_t ahead = 0; ahead + 1 < e->schedule->stages; ahead++)
    prefetch(e, &walk, e->share, ahead, &carried);

  MlirOperation loop =
      beginFor(e->b, e->share, steps, walkers, (ValueList){carried.items, carried.count});
  ValueArray yielded = emitTurn(e, &walk, loop, carried.count);
  endRegion(e->b, loop, (ValueList){yielded.items, yielded.count});

  e->rows = walk.firstRows;
  for (size_t i = 0; i < sums.count; i++) {
    const Output *output = &e->plan->outputs.items[sums.items[i].position];
    e->b->location = output->location;
    MlirValue total = sumOverBlock(e, output, mlirOperationGetResult(loop, (intptr_t)i), noValue);
    emitStore(e, sums.items[i].piece, output, total, noValue);
  }
}

void emitWalk(Emitter *e, MlirValue block) {
  Builder *b = e->b;
  Size count = e->plan->part->walker->size;
  MlirValue kept = buildInt(b, b->i32, 0);
  if (e->plan->groups[GROUP_KEPT].dimensions.count) {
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
  endRegion(b, loop, noValues);
}
