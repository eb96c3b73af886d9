// Where a block's tiles lie in the domain: coordinates and masks.
#include "lib/gpu/emit/relay.h"

#include "lib/support/integer.h"

enum { SHORT_PIECE_REPEATS = 2 };

static MlirValue *newValues(Emitter *e) {
  return ARENA_NEW(e->arena, MlirValue, e->plan->program->nodes.count);
}

static MlirValue scaled(Emitter *e, MlirValue x, int64_t factor) {
  return factor == 1 ? x : tileBinaryInt(e, "arith.muli", x, factor);
}

// Splits a group's linear index into a coordinate for each of its dimensions.
static MlirValue *splitIndex(Emitter *e, GroupId id, MlirValue index, int64_t vector) {
  Builder *b = e->b;
  const Group *group = &e->plan->groups[id];
  MlirValue *coordinates = ARENA_NEW(e->arena, MlirValue, group->dimensions.count);
  bool narrow = group->dimensions.count > 1 && sizeRange(e->sizes, group->size).max <= INT32_MAX;
  if (narrow)
    index = buildIntCast(b, index, b->i32);
  for (size_t i = group->dimensions.count; i-- > 0;) {
    int64_t unit = id == e->plan->vectorGroup && i + 1 == group->dimensions.count ? vector : 1;
    MlirValue coordinate = index;
    if (i) {
      Size steps = sizeApplyInt(e->sizes, EXPR_DIV, group->dimensions.items[i].size, unit);
      if (sizeRange(e->sizes, steps).min < 1)
        steps = sizeApplyInt(e->sizes, EXPR_MAX, steps, 1);
      MlirValue divisor = emitScalar(e, steps, valueElementType(index));
      coordinate = tileBinary(e, "arith.remui", index, divisor);
      index = tileBinary(e, "arith.divui", index, divisor);
    }
    coordinates[i] = scaled(e, buildCast(b, "arith.extui", coordinate, b->i64), unit);
  }
  return coordinates;
}

void enterKeptRow(Emitter *e, MlirValue index) {
  e->rows.coordinates[GROUP_KEPT] = splitIndex(e, GROUP_KEPT, index, 1);
}

// The elements from each row's start to where the anchor is aligned.
static MlirValue emitHead(Emitter *e) {
  INVARIANT(isPowerOfTwo(e->schedule->vector));
  const Access *anchor = e->geometry.anchor;
  int64_t vector = e->schedule->vector;
  MlirValue start = emitOffsets(e, &e->rows, anchor);
  if (!planAddressIsAligned(e->plan, anchor, vector)) {
    Size elements = sizeApplyInt(e->sizes, EXPR_DIV, operandMemory(anchor->operand)->value,
                                 elementWholeBytes(operandElementSize(anchor->operand)));
    start = tileAdd(e, start, emitSize(e, sizeApplyInt(e->sizes, EXPR_MOD, elements, vector)));
  }
  MlirValue negated = tileBinaryInt(e, "arith.muli", start, -1);
  return tileBinaryInt(e, "arith.andi", negated, vector - 1);
}

static void enterPlainRows(Emitter *e, MlirValue step, bool mayOverrun) {
  int64_t rows = e->schedule->rows;
  Size count = sizeApplyInt(e->sizes, EXPR_DIV, e->plan->groups[GROUP_ROWS].size, e->rows.vector);
  MlirValue index = scaled(e, step, rows);
  if (rows > 1)
    index = tileAdd(e, index, tileIota(e, TILE_ROWS, rows, e->b->i64));
  Piece *piece = &e->rows;
  piece->masks[GROUP_ROWS] = noValue;
  if (mayOverrun || sizeRange(e->sizes, count).divisor % rows) {
    MlirValue last = tileBinaryInt(e, "arith.subi", emitSize(e, count), 1);
    piece->masks[GROUP_ROWS] = tileCompare(e, INT_ULE, index, last);
    index = tileBinary(e, "arith.minui", index, last);
  }
  piece->coordinates[GROUP_ROWS] = splitIndex(e, GROUP_ROWS, index, piece->vector);
  e->rowIndex = index;
}

// A kernel that walks has no other parts, so its block's number tells which tile it stays with.
static void enterKeptTile(Emitter *e, MlirValue step, bool mayOverrun) {
  Builder *b = e->b;
  Size sharers =
      sizeApplyInt(e->sizes, EXPR_MUL, e->plan->part->walker->size, scheduleCluster(e->schedule));
  MlirValue block = buildBlockId(b, 0, b->i32);
  MlirValue tile = buildBinary(b, "arith.divui", block, emitScalar(e, sharers, b->i32));
  enterPlainRows(e, buildCast(b, "arith.extui", tile, b->i64), false);
  if (mayOverrun) {
    MlirValue last =
        tileBinaryInt(e, "arith.subi", emitSize(e, e->plan->groups[GROUP_KEPT].size), 1);
    e->rows.masks[GROUP_ROWS] =
        tileAnd(e, e->rows.masks[GROUP_ROWS], tileCompare(e, INT_ULE, step, last));
    step = tileBinary(e, "arith.minui", step, last);
  }
  enterKeptRow(e, step);
}

// The index that a plain tile would give the rows of a box.
static MlirValue joinCoordinates(Emitter *e) {
  const Group *group = &e->plan->groups[GROUP_ROWS];
  MlirValue index = buildInt(e->b, e->b->i64, 0);
  for (size_t i = 0; i < group->dimensions.count; i++) {
    index = tileBinary(e, "arith.muli", index, emitSize(e, group->dimensions.items[i].size));
    index = tileAdd(e, index, e->rows.coordinates[GROUP_ROWS][i]);
  }
  return tileBinaryInt(e, "arith.divui", index, e->rows.vector);
}

void enterRows(Emitter *e, MlirValue step, bool mayOverrun) {
  INVARIANT(!e->schedule->box || !mayOverrun);
  Piece *piece = &e->rows;
  piece->rowStep = step;
  piece->mayOverrun = mayOverrun;
  piece->vector = e->plan->isTransposed ? e->schedule->vector : 1;
  piece->shape = e->geometry.shape;
  for (int d = TILE_REPEATS; d < piece->shape.rank; d++)
    piece->shape.extents[d] = d == e->geometry.vectorDimension ? piece->vector : 1;
  piece->values = newValues(e);
  if (e->schedule->box) {
    boxEnter(e, piece, GROUP_ROWS);
    e->rowIndex = joinCoordinates(e);
  } else if (planTilesKept(e->plan)) {
    enterKeptTile(e, step, mayOverrun);
  } else {
    enterPlainRows(e, step, mayOverrun);
  }
  e->head = e->geometry.anchor ? emitHead(e) : noValue;
}

MlirValue chunkIota(Emitter *e, int64_t repeats, MlirType element) {
  int64_t threads = e->geometry.shape.extents[TILE_THREADS];
  MlirValue index = tileIota(e, TILE_THREADS, threads, e->stashes ? e->b->i32 : element);
  // Indices that all the loops of a long chain share make LLVM and ptxas take quadratic time.
  if (e->stashes)
    index = buildCast(e->b, "arith.extui", buildOpaque(e->b, index, noValue), element);
  if (repeats == 1)
    return index;
  return tileAdd(e, index, scaled(e, tileIota(e, TILE_REPEATS, repeats, element), threads));
}

static MlirValue emitBodyCount(Emitter *e) {
  return emitSize(e, e->geometry.counts[GROUP_COLUMNS]);
}

// Compares in 32 bits, with what is left of the row from `first` on.
static MlirValue emitChunkMask(Emitter *e, MlirValue first, int64_t repeats) {
  MlirValue left = emitBodyCount(e);
  if (first.ptr)
    left = tileBinaryInt(e, "arith.minsi", tileBinary(e, "arith.subi", left, first),
                         e->geometry.chunk);
  MlirValue index = chunkIota(e, repeats, e->b->i32);
  return tileCompare(e, INT_SLT, index, buildIntCast(e->b, left, e->b->i32));
}

static void placeInnerGroup(Emitter *e, Piece *piece, GroupId group) {
  int64_t extent = piece->shape.extents[geometryDimension((int)group)];
  MlirValue index = tileIota(e, geometryDimension((int)group), extent, e->b->i64);
  Size count = e->geometry.counts[group];
  if (sizeRange(e->sizes, count).min < extent)
    piece->masks[group] = tileCompare(e, INT_ULT, index, emitSize(e, count));
  piece->coordinates[group] = splitIndex(e, group, index, piece->vector);
}

static Piece newPiece(Emitter *e) {
  Piece piece = e->rows;
  piece.shape = e->geometry.shape;
  piece.values = newValues(e);
  piece.sums = NULL;
  return piece;
}

Piece pieceOfBody(Emitter *e, MlirValue first, int64_t repeats, bool isFull) {
  Piece piece = newPiece(e);
  piece.first = first;
  piece.isFull = isFull;
  piece.vector = e->schedule->vector;
  piece.shape.extents[TILE_REPEATS] = repeats;
  if (e->schedule->box && !scheduleIsResident(e->schedule)) {
    boxEnter(e, &piece, GROUP_COLUMNS);
    return piece;
  }
  piece.masks[GROUP_COLUMNS] = isFull ? noValue : emitChunkMask(e, first, repeats);
  piece.step = tileAdd(e, first, chunkIota(e, repeats, e->b->i64));
  piece.coordinates[GROUP_COLUMNS] = splitIndex(e, GROUP_COLUMNS, piece.step, piece.vector);
  if (e->head.ptr)
    piece.coordinates[GROUP_COLUMNS][0] = tileAdd(e, e->head, piece.coordinates[GROUP_COLUMNS][0]);
  for (int group = GROUP_COLUMNS + 1; group < e->plan->groupCount; group++)
    placeInnerGroup(e, &piece, (GroupId)group);
  return piece;
}

Piece pieceOfChunk(Emitter *e, MlirValue number) {
  Range count = sizeRange(e->sizes, e->geometry.counts[GROUP_COLUMNS]);
  bool isFull = count.min > 0 && count.divisor % e->geometry.chunk == 0;
  return pieceOfBody(e, scaled(e, number, e->geometry.chunk), e->schedule->unroll, isFull);
}

// The first threads take the head, and the next ones the tail, an element each.
Piece pieceOfEdges(Emitter *e) {
  INVARIANT(e->geometry.edgeCount > 0);
  Piece piece = newPiece(e);
  piece.isEdges = true;
  piece.vector = piece.shape.extents[e->geometry.vectorDimension] = 1;
  int64_t repeats = ceilDiv(e->geometry.edgeCount, piece.shape.extents[TILE_THREADS]);
  piece.shape.extents[TILE_REPEATS] = repeats;
  MlirValue index = chunkIota(e, repeats, e->b->i64);
  MlirValue column = tileAdd(e, index, scaled(e, emitBodyCount(e), e->schedule->vector));
  if (e->head.ptr)
    column = tileSelect(e, tileCompare(e, INT_ULT, index, e->head), index, column);
  MlirValue width = emitSize(e, e->plan->groups[GROUP_COLUMNS].size);
  piece.masks[GROUP_COLUMNS] = tileCompare(e, INT_ULT, column, width);
  piece.coordinates[GROUP_COLUMNS] = splitIndex(e, GROUP_COLUMNS, column, 1);
  return piece;
}

// The repeats that every row fills need no mask. Where weights are loaded as they are used, short
// pieces keep each load near its use; otherwise all would be held at once.
Pieces piecesOfRow(Emitter *e) {
  INVARIANT(scheduleIsResident(e->schedule));
  int64_t threads = e->geometry.shape.extents[TILE_THREADS];
  int64_t unroll = e->schedule->unroll;
  int64_t least = sizeRange(e->sizes, e->geometry.counts[GROUP_COLUMNS]).min;
  int64_t filled = minInt(least / threads, unroll);
  bool isShort = (e->plan->sharedBytes || foldsByPiece(e)) && !e->plan->crossing &&
                 !e->plan->part->walker && e->plan->groupCount == GROUP_COLUMNS + 1;
  Pieces pieces = {0};
  if (e->schedule->box) {
    ARRAY_PUSH(e->arena, pieces, pieceOfBody(e, noValue, unroll, filled == unroll));
    return pieces;
  }
  for (int64_t at = 0, repeats = 0; at < unroll; at += repeats) {
    repeats = minInt((at < filled ? filled : unroll) - at, isShort ? SHORT_PIECE_REPEATS : unroll);
    MlirValue first = at ? buildInt(e->b, e->b->i64, at * threads) : noValue;
    ARRAY_PUSH(e->arena, pieces, pieceOfBody(e, first, repeats, at < filled));
  }
  if (e->geometry.edgeCount)
    ARRAY_PUSH(e->arena, pieces, pieceOfEdges(e));
  return pieces;
}

TileShape pieceShape(Emitter *e, const Piece *piece, AxisSet axes) {
  TileShape shape = piece->shape;
  for (int group = GROUP_COLUMNS + 1; group < e->plan->groupCount; group++)
    if (!(axes & e->plan->groups[group].axes))
      shape.extents[geometryDimension(group)] = 1;
  const Dimension *along = planVectorDimension(e->plan);
  if (!e->plan->isTransposed && !(along && (axes & along->axes)))
    shape.extents[e->geometry.vectorDimension] = 1;
  return shape;
}

// A matrix has no axis in GROUP_COLUMNS, but threads that it leaves over still lie along that.
MlirValue pieceMask(Emitter *e, const Piece *piece, AxisSet axes) {
  bool isOfMatrix = partIsCrossed(e->plan->part) && (axes & e->plan->columns);
  MlirValue mask = isOfMatrix ? piece->masks[GROUP_COLUMNS] : noValue;
  for (int group = GROUP_COLUMNS; group < e->plan->groupCount; group++)
    if (axes & e->plan->groups[group].axes)
      mask = tileAnd(e, mask, piece->masks[group]);
  return mask;
}
