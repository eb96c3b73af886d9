// Where a tile that is a box lies in the domain. The number of the tile counts along each side in
// turn, and so do the bits of an index within it.
#include "lib/gpu/emit/relay.h"

#include "lib/support/integer.h"

static const Side *sideOf(Emitter *e, int side) {
  return &e->geometry.box.streams->sides[side];
}

static bool isAllOfRow(Emitter *e, int side) {
  return sideOf(e, side)->group == GROUP_COLUMNS && scheduleIsResident(e->schedule);
}

// Which of the tiles along a side a piece is; null for the only one.
static MlirValue tileAlong(Emitter *e, const Piece *piece, int side) {
  const Box *box = &e->geometry.box;
  GroupId group = sideOf(e, side)->group;
  if (box->reaches[side].isWhole)
    return noValue;
  MlirValue number = group == GROUP_ROWS
                         ? piece->rowStep
                         : tileBinaryInt(e, "arith.divui", piece->first, e->geometry.chunk);
  // The rows have no more steps than a grid has blocks.
  if ((group == GROUP_ROWS && !e->plan->part->walker) ||
      sizeRange(e->sizes, boxTiles(e->plan, box, group)).max <= INT32_MAX)
    number = buildIntCast(e->b, number, e->b->i32);
  MlirValue own = noValue;
  for (int at = 0; at < box->streams->sideCount; at++) {
    int i = box->order[at];
    if (sideOf(e, i)->group != group || box->reaches[i].isWhole)
      continue;
    Size tiles = sizeApplyInt(e->sizes, EXPR_MAX, boxTilesAlong(e->plan, box, i), 1);
    if (own.ptr) {
      number = tileBinary(e, "arith.remui", number, own);
      break;
    }
    MlirValue count = emitScalar(e, tiles, mlirValueGetType(number));
    if (i == side)
      own = count;
    else
      number = tileBinary(e, "arith.divui", number, count);
  }
  return buildCast(e->b, "arith.extui", number, e->b->i64);
}

Stretch boxStretch(Emitter *e, const Piece *piece, int side) {
  Builder *b = e->b;
  const Reach *reach = &e->geometry.box.reaches[side];
  const Side *own = sideOf(e, side);
  int64_t extent = reach->steps * reach->unit;
  MlirValue number = tileAlong(e, piece, side);
  Stretch stretch = {.isRagged = own->size.divisor % extent != 0};
  if (!number.ptr) {
    stretch.origin = buildInt(b, b->i64, 0);
    stretch.length = emitScalar(e, own->dimension->size, b->i32);
    return stretch;
  }
  stretch.origin = tileBinaryInt(e, "arith.muli", number, extent);
  stretch.length = buildInt(b, b->i32, extent);
  if (stretch.isRagged) {
    MlirValue left = buildSub(b, emitSize(e, own->dimension->size), stretch.origin);
    stretch.length = buildIntCast(b, tileBinaryInt(e, "arith.minui", left, extent), b->i32);
  }
  return stretch;
}

// The sum of a part for the thread and a constant for each of its repeats, which the addresses then
// share.
static MlirValue rawPlace(Emitter *e, int side, MlirType type) {
  Builder *b = e->b;
  const Reach *reach = &e->geometry.box.reaches[side];
  bool isRows = sideOf(e, side)->group == GROUP_ROWS;
  int64_t threads = isRows ? e->schedule->rows : e->schedule->threads;
  int64_t repeats = isRows ? e->schedule->box : e->schedule->unroll;
  MlirValue own = tileIota(e, isRows ? TILE_ROWS : TILE_THREADS, threads, b->i32);
  own = tileBinaryInt(e, "arith.divui", buildUnpackNew(b, e->arena, own)[0], reach->below);
  own = tileBinaryInt(e, "arith.remui", own, reach->steps);
  own = buildCast(b, "arith.extui", tileBinaryInt(e, "arith.muli", own, reach->unit), type);
  MlirValue *places = ARENA_NEW(e->arena, MlirValue, (size_t)repeats);
  for (int64_t i = 0; i < repeats; i++)
    places[i] = tileBinaryInt(e, "arith.addi", own,
                              i * threads / reach->below % reach->steps * reach->unit);
  TileShape shape = {.rank = e->geometry.shape.rank};
  for (int d = 0; d < shape.rank; d++)
    shape.extents[d] =
        (d == TILE_ROWS) == isRows && d <= TILE_THREADS ? e->geometry.shape.extents[d] : 1;
  return buildPack(b, places, tileType(e, &shape, type));
}

MlirValue boxPlace(Emitter *e, const Piece *piece, int side) {
  const Side *own = sideOf(e, side);
  if (isAllOfRow(e, side))
    return buildIntCast(e->b, piece->coordinates[GROUP_COLUMNS][own->index], e->b->i32);
  Stretch stretch = boxStretch(e, piece, side);
  MlirValue place = rawPlace(e, side, e->b->i32);
  if (!stretch.isRagged || own->group != GROUP_ROWS)
    return place;
  int64_t unit = e->geometry.box.reaches[side].unit;
  return tileBinary(e, "arith.minui", place, tileBinaryInt(e, "arith.subi", stretch.length, unit));
}

// A group with no side has one element, which only its first thread takes.
static MlirValue firstOnly(Emitter *e, GroupId group) {
  if (group == GROUP_COLUMNS)
    return tileIsZero(e, chunkIota(e, e->schedule->unroll, e->b->i32));
  return tileIsZero(e, tileIota(e, TILE_ROWS, e->geometry.shape.extents[TILE_ROWS], e->b->i32));
}

void boxEnter(Emitter *e, Piece *piece, GroupId group) {
  Builder *b = e->b;
  size_t count = e->plan->groups[group].dimensions.count;
  piece->coordinates[group] = ARENA_NEW(e->arena, MlirValue, count);
  piece->masks[group] = count ? noValue : firstOnly(e, group);
  for (int i = 0; i < e->geometry.box.streams->sideCount; i++) {
    if (sideOf(e, i)->group != group)
      continue;
    Stretch stretch = boxStretch(e, piece, i);
    MlirValue place = stretch.isRagged && group == GROUP_ROWS
                          ? buildCast(b, "arith.extui", boxPlace(e, piece, i), b->i64)
                          : rawPlace(e, i, b->i64);
    piece->coordinates[group][sideOf(e, i)->index] = tileAdd(e, stretch.origin, place);
    if (!stretch.isRagged)
      continue;
    MlirValue inside = tileCompare(e, INT_SLT, rawPlace(e, i, b->i32), stretch.length);
    piece->masks[group] = tileAnd(e, piece->masks[group], inside);
  }
}
