// Rows for which a shortcut was unsound. A block first works on all of its rows the quick way, and
// then goes back over the unsound ones with the careful plan:
//
//   ... the quick passes and their stores ...
//   scf.if %anyRowIsUnsound {
//     ... the careful passes, which load the rows again and store over the first results ...
//   }
//
// At the end, the branch takes no registers from the common path and does not reorder it. What
// cannot be done twice, a store in place, a sum over rows or an assert, is left out the first time.
#include "lib/gpu/emit/emitter.h"

MlirValue redoSoundRows(Emitter *e) {
  INVARIANT(e->plan->part->conditions.count);
  NodeArray conditions = e->plan->part->conditions;
  evaluate(e, &e->rows, conditions);
  MlirValue sound = noValue;
  for (size_t i = 0; i < conditions.count; i++)
    sound = tileAnd(e, sound, valueOf(e, &e->rows, conditions.items[i]));
  int vector = e->geometry.vectorDimension;
  sound = tileStretch(e, sound, &e->rows.shape);
  return reduceOne(e, REDUCE_AND, (ReducePiece){.value = sound}, vector, vector + 1);
}

bool exchangesStayInWarp(const Emitter *e) {
  const Schedule *s = e->schedule;
  int64_t lanes = e->plan->target->chip->lanes;
  bool crossesRows = e->plan->isTransposed || e->plan->crossing || s->box ||
                     (e->plan->part->walker && !scheduleIsResident(s));
  return s->cluster <= 1 &&
         (s->threads * s->rows <= lanes || (!crossesRows && lanes % s->threads == 0));
}

// All the threads that exchange a row's partial results must take the branch together.
static MlirValue anyRow(Emitter *e, MlirValue rows) {
  Builder *b = e->b;
  if (exchangesStayInWarp(e) && e->schedule->rows > 1) {
    MlirValue votes = buildBallot(b, buildInt(b, b->i64, -1), rows);
    return buildCompareInt(b, INT_NE, votes, buildInt(b, b->i64, 0));
  }
  return buildToScalar(
      b, reduceOne(e, REDUCE_OR, (ReducePiece){.value = rows}, TILE_ROWS, TILE_ROWS + 1));
}

// Short loops keep the rare code quick to compile, and loops over single elements are shortest. But
// an element then has another thread than the first time, whose store must land first.
static const Schedule *loopedSchedule(Emitter *e) {
  Schedule *s = ARENA_NEW(e->arena, Schedule, 1);
  *s = *e->schedule;
  s->kind = SCHEDULE_LOOPED;
  s->unroll = 1;
  // An element that crossed was stored by another thread, even if the vectors stay.
  if (e->plan->crossing || s->box)
    buildBarrier(e->b);
  if (exchangesStayInWarp(e) || e->plan->groupCount > GROUP_COLUMNS + 1 || e->plan->isTransposed ||
      e->plan->part->walker || e->plan->storesPairs)
    return s;
  s->vector = 1;
  if (s->cluster > 1) {
    buildClusterArrive(e->b, false);
    buildClusterWait(e->b);
  } else {
    buildBarrier(e->b);
  }
  return s;
}

static Emitter carefulEmitter(Emitter *e, const Schedule *schedule, MlirValue unsound) {
  Emitter careful = *e;
  emitterSetPlan(&careful, e->plan->careful, schedule);
  // Addresses are worked out anew, rather than held through the common path.
  enterRows(&careful, emitFreshCopy(e, e->step, 0), false);
  TileShape shape = tileShapeOf(mlirValueGetType(unsound));
  careful.redone = buildPack(e->b, buildUnpackNew(e->b, e->arena, unsound),
                             tileType(&careful, &shape, e->b->i1));
  return careful;
}

void redoInLoops(Emitter *e) {
  if (!e->plan->careful)
    return;
  MlirValue unsound = tileIsZero(e, redoSoundRows(e));
  MlirOperation branch = beginIf(e->b, anyRow(e, unsound), noTypes);
  ifKeepApart(e->b, branch);
  Emitter careful = carefulEmitter(e, loopedSchedule(e), unsound);
  emitLooped(&careful);
  beginElse(e->b, branch, noValues);
  endRegion(e->b, branch, noValues);
}

void redoInRegisters(Emitter *e, ValueArray *sums, ValueArray (*run)(Emitter *, ValueArray)) {
  if (!e->plan->careful)
    return;
  MlirValue unsound = tileIsZero(e, redoSoundRows(e));
  MlirType *types = ARENA_NEW(e->arena, MlirType, sums->count);
  for (size_t i = 0; i < sums->count; i++)
    types[i] = mlirValueGetType(sums->items[i]);
  MlirOperation branch = beginIf(e->b, anyRow(e, unsound), (TypeList){types, sums->count});
  ifKeepApart(e->b, branch);
  Emitter careful = carefulEmitter(e, e->schedule, unsound);
  ValueArray added = run(&careful, *sums);
  beginElse(e->b, branch, (ValueList){added.items, added.count});
  endRegion(e->b, branch, (ValueList){sums->items, sums->count});
  for (size_t i = 0; i < sums->count; i++)
    sums->items[i] = mlirOperationGetResult(branch, (intptr_t)i);
}
