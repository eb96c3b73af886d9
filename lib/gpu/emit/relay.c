// Operands that a box relays. Such an operand's share of the tile lies in local memory as it does
// in global memory: in runs, each as far from a vector's boundary as its original. So any thread
// can move any whole vector of a run, and the few elements at its ends move alone. The threads that
// compute then find their elements by the same strides as in global memory, but for those from run
// to run.
#include "lib/gpu/emit/relay.h"

#include "lib/support/integer.h"

enum { BANK_ROW_BYTES = LAYOUT_BANK_COUNT * LAYOUT_BANK_BYTES, WIDEST_GAP_ROWS = 32 };

// Where the elements lie in local memory.
typedef struct Spacing {
  Size strides[MAX_SIDES]; // By side; NULL for one that the operand lacks.
  int64_t interval;        // After each so many elements comes a gap of a vector; 0 for none.
  int64_t extent;
} Spacing;

typedef struct Relay {
  const Stream *stream;
  Route route;
  Spacing spacing;
  bool isInRun[MAX_SIDES];
  int64_t own; // The elements that a computing thread takes at once.
  Stretch stretches[MAX_SIDES];
  MlirValue start;  // An i64: the offset of the tile's first element,
  MlirValue skew;   // and an i32: where that lies in the buffer.
  MlirValue length; // An i32: the elements of each run.
  MlirValue buffer;
} Relay;

// One access of every thread that moves the runs, and where its vectors go in the buffer.
typedef struct Move {
  GlobalAccess global;
  MlirValue places, mask;
  MlirValue loaded;
} Move;

typedef struct Moves {
  Move items[3]; // The bodies of the runs, and perhaps their heads and their tails.
  int count;
} Moves;

static const Side *sideOf(Emitter *e, int side) {
  return &e->geometry.box.streams->sides[side];
}

static Size globalStride(Emitter *e, const Relay *relay, int side) {
  return accessStride(e->plan->program, relay->stream->access,
                      sideOf(e, side)->dimension->innermost);
}

static bool hasSide(Emitter *e, const Relay *relay, int side) {
  return !relay->stream->isOfRows || sideOf(e, side)->group == GROUP_ROWS;
}

static bool hasEdges(const Relay *relay) {
  return relay->route.width > relay->route.alignment;
}

static int64_t withGaps(const Relay *relay, int64_t interval, int64_t place) {
  return place + (interval ? place / interval * relay->route.width : 0);
}

static Spacing space(Emitter *e, const Relay *relay, int64_t padding, int64_t interval) {
  const Box *box = &e->geometry.box;
  int64_t width = relay->route.width, span = relay->route.run + padding;
  Spacing spacing = {.interval = interval};
  for (int at = 0; at < box->streams->sideCount; at++) {
    int i = box->order[at];
    if (!hasSide(e, relay, i))
      continue;
    Size stride = spacing.strides[i] = globalStride(e, relay, i);
    if (relay->isInRun[i])
      continue;
    Size skew = hasEdges(relay) ? sizeApplyInt(e->sizes, EXPR_MOD, stride, width)
                                : sizeConstant(e->sizes, 0);
    spacing.strides[i] = sizeApplyInt(e->sizes, EXPR_ADD, skew, roundUp(span, width));
    span += (boxExtent(box, i) - 1) *
            (roundUp(span, width) + minInt(sizeRange(e->sizes, skew).max, width - 1));
  }
  spacing.extent = roundUp(withGaps(relay, interval, span + width), width);
  return spacing;
}

// Of the first access that the first warp makes to compute.
static int countBankWays(Emitter *e, const Relay *relay, const Spacing *spacing) {
  enum { MOST_LANES = 64 };
  const Box *box = &e->geometry.box;
  const Schedule *s = e->schedule;
  int64_t addresses[MOST_LANES], bytes = relay->stream->elementBytes;
  int64_t lanes = minInt(minInt(e->plan->target->chip->lanes, MOST_LANES), s->threads * s->rows);
  for (int64_t lane = 0; lane < lanes; lane++) {
    int64_t row = e->plan->isTransposed ? lane % s->rows : lane / s->threads;
    int64_t column = e->plan->isTransposed ? lane / s->rows : lane % s->threads, place = 0;
    for (int i = 0; i < box->streams->sideCount; i++) {
      const Reach *reach = &box->reaches[i];
      int64_t step =
          (sideOf(e, i)->group == GROUP_ROWS ? row : column) / reach->below % reach->steps;
      if (spacing->strides[i])
        place += minInt(step * reach->unit, boxExtent(box, i) - reach->unit) *
                 minInt(sizeRange(e->sizes, spacing->strides[i]).max, spacing->extent);
    }
    addresses[lane] = withGaps(relay, spacing->interval, place) * bytes;
  }
  return layoutBankWays(addresses, lanes, relay->own * bytes);
}

// Gaps take instructions for each element, so they must save more than one conflict.
static Spacing chooseSpacing(Emitter *e, const Relay *relay) {
  int64_t width = relay->route.width, row = BANK_ROW_BYTES / relay->stream->elementBytes;
  Spacing best = {0};
  int fewest = INT32_MAX;
  for (int64_t interval = 0; interval <= WIDEST_GAP_ROWS * row;
       interval = maxInt(2 * interval, row))
    for (int64_t padding = 0; padding <= width; padding += width) {
      Spacing spacing = space(e, relay, padding, interval);
      int ways = countBankWays(e, relay, &spacing) + (interval != 0);
      best = ways < fewest ? spacing : best;
      fewest = (int)minInt(ways, fewest);
    }
  return best;
}

static MlirValue times(Emitter *e, MlirValue x, Size factor) {
  if (sizeIs(e->sizes, factor, 1))
    return x;
  MlirType type = valueElementType(x);
  MlirValue by = typeBits(type) == 64 ? emitSize(e, factor) : emitScalar(e, factor, type);
  return tileBinary(e, "arith.muli", x, by);
}

static void locate(Emitter *e, const Piece *piece, Relay *relay) {
  Builder *b = e->b;
  Piece corner = {.vector = 1, .coordinates[GROUP_KEPT] = piece->coordinates[GROUP_KEPT]};
  for (int i = 0; i < e->geometry.box.streams->sideCount; i++) {
    if (!hasSide(e, relay, i))
      continue;
    MlirValue **coordinates = &corner.coordinates[sideOf(e, i)->group];
    *coordinates = *coordinates ? *coordinates : ARENA_NEW(e->arena, MlirValue, MAX_SIDES);
    relay->stretches[i] = boxStretch(e, piece, i);
    (*coordinates)[sideOf(e, i)->index] = relay->stretches[i].origin;
  }
  relay->start = emitOffsets(e, &corner, relay->stream->access);
  relay->skew = hasEdges(relay)
                    ? tileBinaryInt(e, "arith.andi", buildIntCast(b, relay->start, b->i32),
                                    relay->route.width - 1)
                    : buildInt(b, b->i32, 0);
  int last = relay->stream->chain[relay->route.runSides - 1];
  relay->length = times(e, relay->stretches[last].length, globalStride(e, relay, last));
}

static Relay relayCreate(Emitter *e, const Piece *piece, const Access *access) {
  const Box *box = &e->geometry.box;
  Relay relay = {.stream = streamsFind(e->plan, box->streams, access)};
  relay.route = boxRoute(e->plan, e->schedule, box, relay.stream);
  relay.own = gcdInt(relay.route.own, relay.route.alignment);
  for (int at = 0; at < relay.route.runSides; at++)
    relay.isInRun[relay.stream->chain[at]] = true;
  relay.spacing = chooseSpacing(e, &relay);
  locate(e, piece, &relay);
  LocalLayout plain = localLayoutRowMajor(1);
  relay.buffer = buildLocalAlloc(e->b, &(TileShape){1, {relay.spacing.extent + relay.route.width}},
                                 access->operand->element, &plain, 0);
  return relay;
}

static MlirValue addGaps(Emitter *e, const Relay *relay, MlirValue places) {
  if (!relay->spacing.interval)
    return places;
  MlirValue gaps = tileBinaryInt(e, "arith.divui", places, relay->spacing.interval);
  return tileAdd(e, places, tileBinaryInt(e, "arith.muli", gaps, relay->route.width));
}

// The side of global memory

// Its tiles have the slots of all threads along one dimension, and a slot's elements along the
// other.
static Emitter moverOf(Emitter *e, int64_t width) {
  Emitter mover = *e;
  Layout layout = layoutUnit(2);
  layout.threads[0] = e->schedule->threads * e->schedule->rows;
  layout.elements[1] = width;
  mover.geometry.shape.rank = 2;
  mover.layout = layoutToAttribute(e->b->context, &layout);
  return mover;
}

// Each run has some slots, which neighbouring threads take.
typedef struct Slots {
  MlirValue number;        // Within the run.
  MlirValue start, place;  // Of the run, in global and in local memory.
  MlirValue head, vectors; // Its elements before the first whole vector, and how many of those.
  MlirValue mask;
} Slots;

static Slots slotsOf(Emitter *e, const Relay *relay, int64_t each) {
  Builder *b = e->b;
  const Box *box = &e->geometry.box;
  int64_t count = each * relay->route.runs, width = relay->route.width;
  int64_t all = roundUp(count, e->schedule->threads * e->schedule->rows);
  MlirValue index = tileIota(e, 0, all, b->i32), run = tileBinaryInt(e, "arith.divui", index, each);
  Slots slots = {.number = tileBinaryInt(e, "arith.remui", index, each),
                 .start = relay->start,
                 .place = relay->skew};
  if (all > count)
    slots.mask = tileCompare(e, INT_ULT, index, buildInt(b, b->i32, count));
  for (int at = 0; at < box->streams->sideCount; at++) {
    int i = box->order[at];
    if (relay->isInRun[i] || !hasSide(e, relay, i) || boxExtent(box, i) == 1)
      continue;
    MlirValue step = tileBinaryInt(e, "arith.remui", run, boxExtent(box, i));
    run = tileBinaryInt(e, "arith.divui", run, boxExtent(box, i));
    MlirValue wide = buildCast(b, "arith.extui", step, b->i64);
    slots.start = tileAdd(e, slots.start, times(e, wide, globalStride(e, relay, i)));
    slots.place = tileAdd(e, slots.place, times(e, step, relay->spacing.strides[i]));
    if (sideOf(e, i)->size.divisor % boxExtent(box, i))
      slots.mask =
          tileAnd(e, slots.mask, tileCompare(e, INT_ULT, step, relay->stretches[i].length));
  }
  slots.vectors = relay->length;
  if (hasEdges(relay)) {
    MlirValue negated = tileBinaryInt(e, "arith.muli", slots.place, -1);
    slots.head = tileBinaryInt(e, "arith.andi", negated, width - 1);
    slots.head = tileBinary(e, "arith.minui", slots.head, relay->length);
    slots.vectors = tileBinary(e, "arith.subi", relay->length, slots.head);
  }
  slots.vectors = tileBinaryInt(e, "arith.divui", slots.vectors, width);
  return slots;
}

// The slots' vectors of `width` elements, which start `at` elements into their runs.
static Move moveOf(Emitter *e, const Relay *relay, const Slots *slots, MlirValue at,
                   MlirValue inside, int64_t width) {
  Builder *b = e->b;
  const Operand *operand = operandMemory(relay->stream->access->operand);
  Move move = {.places = addGaps(e, relay, tileAdd(e, slots->place, at))};
  TileShape shape = tileShapeOf(mlirValueGetType(move.places));
  move.mask = tileStretch(e, tileAnd(e, slots->mask, inside), &shape);
  MlirValue first = tileAdd(e, slots->start, buildCast(b, "arith.extui", at, b->i64));
  MlirValue both[] = {tileAdd(e, first, tileIota(e, 1, width, b->i64)), move.mask};
  tileStretchAll(e, both, 2);
  move.global = (GlobalAccess){.base = emitPointer(e, operand->value, operand->element),
                               .offsets = both[0],
                               .mask = both[1],
                               .contiguity = width,
                               .alignment = width * relay->stream->elementBytes};
  return move;
}

static Moves movesOf(Emitter *e, const Relay *relay) {
  int64_t width = relay->route.width;
  Emitter wide = moverOf(e, width), narrow = moverOf(e, 1);
  Slots slots = slotsOf(&wide, relay, relay->route.run / width);
  MlirValue at =
      tileAdd(&wide, slots.head, tileBinaryInt(&wide, "arith.muli", slots.number, width));
  int last = relay->stream->chain[relay->route.runSides - 1];
  int64_t length = 0;
  bool isFull = !hasEdges(relay) && matchInt(relay->stretches[last].length, &length) &&
                sizeIsConstant(e->sizes, globalStride(e, relay, last), &length);
  MlirValue inside = isFull ? noValue : tileCompare(&wide, INT_ULT, slots.number, slots.vectors);
  Moves moves = {{moveOf(&wide, relay, &slots, at, inside, width)}, 1};
  if (!hasEdges(relay))
    return moves;
  slots = slotsOf(&narrow, relay, width);
  inside = tileCompare(&narrow, INT_ULT, slots.number, slots.head);
  moves.items[moves.count++] = moveOf(&narrow, relay, &slots, slots.number, inside, 1);
  at = tileAdd(&narrow, slots.head, tileBinaryInt(&narrow, "arith.muli", slots.vectors, width));
  at = tileAdd(&narrow, at, slots.number);
  inside = tileCompare(&narrow, INT_ULT, at, relay->length);
  moves.items[moves.count++] = moveOf(&narrow, relay, &slots, at, inside, 1);
  return moves;
}

// The side of local memory. `places` and `mask` have a register for each `width` of the tile's.

static MlirType vectorOf(MlirType element, int64_t width) {
  return width == 1 ? element : mlirVectorTypeGet(1, &width, element);
}

static MlirValue packVector(Emitter *e, const MlirValue *values, int64_t width) {
  return width == 1 ? *values : buildPack(e->b, values, vectorOf(mlirValueGetType(*values), width));
}

static void storeLocally(Emitter *e, const Relay *relay, MlirValue tile, MlirValue places,
                         MlirValue mask, int64_t width) {
  Builder *b = e->b;
  const MlirValue *values = buildUnpackNew(b, e->arena, tile);
  const MlirValue *indices = buildUnpackNew(b, e->arena, places);
  const MlirValue *masks = mask.ptr ? buildUnpackNew(b, e->arena, mask) : NULL;
  for (int64_t i = 0; i < tileRegisterCount(mlirValueGetType(tile)) / width; i++)
    buildLocalStore(b, packVector(e, values + i * width, width), relay->buffer,
                    (LocalStoreOptions){indices[i], masks ? masks[i] : noValue, .disjoint = true});
}

static MlirValue loadLocally(Emitter *e, const Relay *relay, MlirValue places, MlirType type,
                             int64_t width) {
  Builder *b = e->b;
  const MlirValue *indices = buildUnpackNew(b, e->arena, places);
  MlirValue *values = ARENA_NEW(e->arena, MlirValue, (size_t)tileRegisterCount(type));
  for (int64_t i = 0; i < tileRegisterCount(type) / width; i++) {
    values[i * width] =
        buildLocalLoad(b, relay->buffer, indices[i], vectorOf(typeElement(type), width));
    if (width > 1)
      buildUnpack(b, values[i * width], values + i * width);
  }
  return buildPack(b, values, type);
}

// The shape of a piece with one element for each access to local memory.
static TileShape accessShape(Emitter *e, const Piece *piece, const Relay *relay) {
  TileShape shape = piece->shape;
  shape.extents[e->geometry.vectorDimension] /= relay->own;
  return shape;
}

// Columns outside the piece get the place of their row's first element.
static MlirValue placesOf(Emitter *e, const Piece *piece, const Relay *relay, bool ofAll) {
  Builder *b = e->b;
  const Box *box = &e->geometry.box;
  TileShape shape = accessShape(e, piece, relay);
  MlirValue parts[GROUP_COUNT] = {[GROUP_ROWS] = relay->skew}, within = noValue;
  for (int i = 0; i < box->streams->sideCount; i++) {
    if (!hasSide(e, relay, i))
      continue;
    MlirValue *part = &parts[sideOf(e, i)->group];
    *part = tileAdd(e, *part, times(e, boxPlace(e, piece, i), relay->spacing.strides[i]));
    if (box->reaches[i].unit == 1)
      continue;
    int vector = e->geometry.vectorDimension;
    within = tileBinaryInt(e, "arith.muli", tileIota(e, vector, shape.extents[vector], b->i32),
                           relay->own);
    within = times(e, within, relay->spacing.strides[i]);
  }
  MlirValue columns = parts[GROUP_COLUMNS];
  if (ofAll && columns.ptr)
    columns = tileSelect(e, piece->masks[GROUP_COLUMNS], columns, buildInt(b, b->i32, 0));
  MlirValue places = tileAdd(e, tileAdd(e, parts[GROUP_ROWS], columns), within);
  return addGaps(e, relay, tileStretch(e, places, &shape));
}

// What is done again has masks that differ from row to row.
bool relayApplies(Emitter *e, const Piece *piece, const Access *access) {
  const Box *box = &e->geometry.box;
  const Stream *stream =
      e->schedule->box && !e->redone.ptr ? streamsFind(e->plan, box->streams, access) : NULL;
  return stream && stream->isOfRows == (piece == &e->rows) &&
         boxRoute(e->plan, e->schedule, box, stream).isRelayed;
}

typedef struct Arrival {
  const Node *load;
  Piece *piece;
  Relay relay;
  Moves moves;
} Arrival;

// All loads are under way before the first is waited for, those that are not relayed included. The
// assembler would move some behind a store, but for the barrier, which only invariant ones pass.
void relayLoads(Emitter *e, Piece *piece, bool *needed) {
  const NodeArray *nodes = &e->plan->part->nodes;
  ARRAY(Arrival) arrivals = {0};
  NodeArray others = {0};
  for (size_t i = 0; e->schedule->box && i < nodes->count; i++) {
    Node *node = nodes->items[i];
    Piece *own = e->plan->inPiece[node->id] ? piece : &e->rows;
    if (!needed[node->id] || node->kind != NODE_LOAD || node->inputCount ||
        (e->plan->inPiece[node->id] && piece == &e->rows))
      continue;
    if (relayApplies(e, own, &node->access))
      ARRAY_PUSH(e->arena, arrivals, (Arrival){.load = node, .piece = own});
    else if (streamsFind(e->plan, e->geometry.box.streams, &node->access))
      ARRAY_PUSH(e->arena, others, node);
  }
  if (!arrivals.count)
    return;
  Arrival *end = arrivals.items + arrivals.count;
  for (Arrival *a = arrivals.items; a < end; a++) {
    e->b->location = a->load->location;
    a->relay = relayCreate(e, a->piece, &a->load->access);
    a->moves = movesOf(e, &a->relay);
    for (Move *move = a->moves.items; move < a->moves.items + a->moves.count; move++)
      move->loaded = buildLoad(e->b, &move->global);
  }
  evaluate(e, piece, others);
  buildBarrier(e->b);
  for (size_t i = 0; i < others.count; i++)
    needed[others.items[i]->id] = false;
  for (Arrival *a = arrivals.items; a < end; a++)
    for (Move *move = a->moves.items; move < a->moves.items + a->moves.count; move++)
      storeLocally(e, &a->relay, move->loaded, move->places, move->mask, move->global.contiguity);
  for (Arrival *a = arrivals.items; a < end; a++) {
    MlirType type = tileType(e, &a->piece->shape, a->load->access.operand->element);
    a->piece->values[a->load->id] =
        loadLocally(e, &a->relay, placesOf(e, a->piece, &a->relay, true), type, a->relay.own);
    needed[a->load->id] = false;
  }
}

// The elements of a piece that lie in the domain. Of a row's threads, the first stores its values.
static MlirValue ownedPlaces(Emitter *e, const Piece *piece, const Relay *relay) {
  MlirValue mask = tileAnd(e, piece->masks[GROUP_ROWS], piece->masks[GROUP_COLUMNS]);
  if (relay->stream->isOfRows && e->schedule->threads > 1) {
    MlirValue along = tileIota(e, TILE_THREADS, e->schedule->threads, e->b->i32);
    mask = tileAnd(e, mask, tileIsZero(e, buildUnpackNew(e->b, e->arena, along)[0]));
  }
  TileShape shape = accessShape(e, piece, relay);
  return tileStretch(e, mask, &shape);
}

// Slots that have no vector read a spare one behind the runs. Returns its place.
static MlirValue fillSpare(Emitter *e, const Relay *relay, MlirValue value) {
  Builder *b = e->b;
  MlirValue copies[VECTOR_BYTES] = {buildUnpackNew(b, e->arena, value)[0]};
  for (int64_t i = 1; i < relay->route.width; i++)
    copies[i] = copies[0];
  MlirValue place = buildInt(b, b->i32, relay->spacing.extent);
  MlirValue isFirst = tileIsZero(e, buildThreadId(b, b->i32));
  buildLocalStore(b, packVector(e, copies, relay->route.width), relay->buffer,
                  (LocalStoreOptions){place, isFirst, .disjoint = true});
  return place;
}

void relayStore(Emitter *e, const Piece *piece, const Output *output, MlirValue value) {
  Relay relay = relayCreate(e, piece, output->access);
  value = tileStretch(e, value, &piece->shape);
  MlirValue places = placesOf(e, piece, &relay, false);
  storeLocally(e, &relay, value, places, ownedPlaces(e, piece, &relay), relay.own);
  Moves moves = movesOf(e, &relay);
  MlirValue spare = moves.items[0].mask.ptr ? fillSpare(e, &relay, value) : noValue;
  for (Move *move = moves.items; move < moves.items + moves.count; move++) {
    int64_t width = move->global.contiguity;
    Emitter mover = moverOf(e, width);
    MlirValue from = tileSelect(&mover, move->mask, move->places, spare);
    MlirType type =
        typeWithElement(mlirValueGetType(move->global.offsets), valueElementType(value));
    buildStore(e->b, loadLocally(e, &relay, from, type, width), &move->global);
  }
}
