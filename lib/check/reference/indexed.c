// All the indices of an access become one row-major offset, which is -1 where nothing is moved. A
// gather maps its runs through the offsets. A scatter sorts what it writes by place, and each strip
// of its result looks that up, so neither holds the large tensor.
#include "lib/check/reference/indexed.h"

#include "lib/check/reference/arithmetic.h"
#include "lib/check/reference/sweep.h"
#include "lib/support/integer.h"

#include <stdlib.h>

enum { MAX_UNCERTAIN_PLACES = 1 << 24 };

// Offsets

static Vertex *integerLike(Graph *graph, const Vertex *like, int64_t value) {
  return graphSplat(graph, NORM_I64, &like->shape, intervalOfIntegers(value, value));
}

static Vertex *withInteger(Graph *graph, Opcode code, Vertex *a, int64_t b) {
  return graphExact(graph, code, a, integerLike(graph, a, b));
}

// The dimensions along which neither the indices nor the mask vary.
static Axes repeatedAxes(Graph *graph, const Indexing *indexing) {
  Axes varies = 0;
  for (int d = 0; d <= SHAPE_MAX_RANK; d++) {
    Vertex *vertex = d < SHAPE_MAX_RANK ? indexing->indices[d] : indexing->mask;
    if (vertex)
      varies |= graphClassify(graph, graphBroadcast(graph, vertex, &indexing->shape, NULL))->varies;
  }
  return ~varies;
}

// The first elements of `vertex`, once it is broadcast.
static Vertex *corner(Graph *graph, const Indexing *indexing, Vertex *vertex, const Shape *shape) {
  Coordinate coordinates[SHAPE_MAX_RANK];
  for (int d = 0; d < shape->rank; d++)
    coordinates[d] = (Coordinate){d, 0, 1};
  return graphView(graph, graphBroadcast(graph, vertex, &indexing->shape, NULL), shape,
                   coordinates);
}

typedef struct Range {
  int64_t first, last;
} Range;

// The indices that keep all of a slice within `size` elements.
static Range validIndices(const Shape *shape, Coordinate slice, int64_t size) {
  int64_t reach = 0;
  if (slice.dim >= 0 && (__builtin_mul_overflow(shape->sizes[slice.dim] - 1, slice.step, &reach) ||
                         reach <= -size || reach >= size))
    return (Range){0, -1};
  if (slice.offset < 0 || slice.offset >= size)
    return (Range){0, -1};
  return (Range){-slice.offset - minInt(reach, 0), size - 1 - slice.offset - maxInt(reach, 0)};
}

// Clamped, so that an index that is not exact keeps its offset within the tensor.
static Vertex *clampIndex(Graph *graph, Vertex *index, Range range) {
  vertexDemand(index, ROLE_INDEX);
  index->indexFirst = maxInt(index->indexFirst, range.first);
  index->indexEnd = maxInt(index->indexEnd, range.last + 1);
  Vertex *raised = withInteger(graph, OP_INT_MAX, index, range.first);
  return withInteger(graph, OP_INT_MIN, raised, range.last);
}

static Vertex *liesWithin(Graph *graph, Vertex *index, Range range) {
  Vertex *above = graphCompare(graph, OUTCOME_GREATER | OUTCOME_EQUAL, index,
                               integerLike(graph, index, range.first));
  Vertex *below = graphCompare(graph, OUTCOME_LESS | OUTCOME_EQUAL, index,
                               integerLike(graph, index, range.last));
  return graphExact(graph, OP_INT_AND, above, below);
}

// `base`, plus what the indices add to each element's offset.
static Indexed locate(Graph *graph, const Shape *tensor, const Indexing *indexing, Vertex *base) {
  int64_t strides[SHAPE_MAX_RANK];
  shapePackedStrides(tensor, strides);
  Vertex *offsets = base;
  Vertex *moves = graphSplat(graph, NORM_I1, &base->shape, intervalOfIntegers(-1, -1));
  for (int d = 0; d < tensor->rank; d++) {
    Range range = validIndices(&indexing->shape, indexing->slice[d], tensor->sizes[d]);
    if (!indexing->indices[d]) {
      moves = range.first > 0 || range.last < 0 ? graphNumber(graph, moves, 0) : moves;
      continue;
    }
    Vertex *index = corner(graph, indexing, indexing->indices[d], &base->shape);
    index = arithmeticCast(graph, index, NORM_I64);
    moves = graphExact(graph, OP_INT_AND, moves, liesWithin(graph, index, range));
    Vertex *part = withInteger(graph, OP_INT_MULTIPLY, clampIndex(graph, index, range), strides[d]);
    offsets = graphExact(graph, OP_INT_ADD, offsets, part);
  }
  Vertex *isValid = moves;
  if (indexing->mask) {
    Vertex *mask = corner(graph, indexing, indexing->mask, &base->shape);
    isValid = graphSelect(graph, mask, moves, graphNumber(graph, moves, -1));
    moves = graphExact(graph, OP_INT_AND, moves, mask);
  }
  return (Indexed){graphSelect(graph, moves, offsets, integerLike(graph, base, -1)), isValid};
}

static Vertex *zeros(Graph *graph, NormElementType element, const Shape *shape) {
  return graphSplat(graph, element, shape, intervalOfIntegers(0, 0));
}

static Indexed movesNothing(Graph *graph, Vertex *result) {
  return (Indexed){result, zeros(graph, NORM_I1, &(Shape){1, {0}})};
}

bool indexedHasInvalid(Graph *graph, const Indexed *indexed) {
  Vertex *all = arithmeticReduce(graph, (Operator){.code = OP_INT_AND}, indexed->isValid, ~(Axes)0);
  return sweepSingle(graph, all).low.integer == 0;
}

// Gathers

Indexed indexedGather(Graph *graph, Vertex *source, const Indexing *indexing, Vertex *fill) {
  const Shape *shape = &indexing->shape;
  fill = graphBroadcast(graph, fill, shape, NULL);
  if (fill->count == 0)
    return movesNothing(graph, fill);
  Shape few = shapeWithUnitAxes(shape, repeatedAxes(graph, indexing));
  Indexed located = locate(graph, &source->shape, indexing, zeros(graph, NORM_I64, &few));
  Vertex *offsets = graphBroadcast(graph, located.result, shape, NULL);
  Vertex *gather = graphAddVertex(graph, VERTEX_GATHER, source->element, shape);
  gather->operands[0] = source;
  gather->operands[1] = offsets;
  gather->operands[2] = fill;
  memcpy(gather->slice, indexing->slice, sizeof gather->slice);
  return (Indexed){gather, located.isValid};
}

void indexedMergeGathered(const Vertex *gather, const Runs *runs, const Strip *operands,
                          Strip *out) {
  for (int i = 0, read = 0; i < runs->length; i++) {
    Interval offset = stripGet(&operands[1], i);
    if (offsetIsRead(offset))
      stripSet(out, i, stripGet(&operands[0], read++));
    else if (intervalIsPoint(offset))
      stripSet(out, i, stripGet(&operands[2], i));
    else
      stripSet(out, i, formatRange(gather->element));
  }
  out->finite = stripIsFinite(out, runs->length);
}

// Scatters

// A block of neighbouring elements.
typedef struct Write {
  int64_t start; // In the result.
  int64_t first; // Among the values.
  bool isCertain;
} Write;

typedef struct Writes {
  int64_t block;
  bool adds; // Each of several writes gets the gradient, so in an ideal graph each counts.
  Strip values;
  ARRAY(Write) sorted;
} Writes;

static int compareWrites(const void *left, const void *right) {
  const Write *a = left, *b = right;
  int64_t difference = a->start != b->start ? a->start - b->start : a->first - b->first;
  return (difference > 0) - (difference < 0);
}

static void prepareScatter(Graph *graph, Vertex *scatter) {
  Writes *writes = scatter->detail;
  writes->values = sweepWhole(graph, scatter->operands[1]);
  Strip starts = sweepWhole(graph, scatter->operands[2]);
  int64_t count = scatter->operands[2]->count;
  for (int64_t i = 0; i < count; i++) {
    Interval start = stripGet(&starts, i);
    if ((int64_t)writes->sorted.count - i > MAX_UNCERTAIN_PLACES)
      graphFail(graph, "the indices of a scatter are too far from exact");
    int64_t last = minInt(start.high.integer, scatter->count - 1);
    for (int64_t at = maxInt(start.low.integer, 0); at <= last; at += writes->block)
      ARRAY_PUSH(&graph->arena, writes->sorted,
                 (Write){at, i * writes->block, intervalIsPoint(start)});
  }
  if (writes->sorted.count > 0)
    qsort(writes->sorted.items, writes->sorted.count, sizeof(Write), compareWrites);
}

// How many last dimensions are written whole, at one index.
static int countBlockDimensions(const Shape *dest, const Indexing *indexing, Axes repeated) {
  int count = 0;
  for (int d = dest->rank - 1, own = indexing->shape.rank - 1; d >= 0 && own >= 0; d--, own--) {
    Coordinate slice = indexing->slice[d];
    if (indexing->indices[d] || slice.dim != own || slice.offset != 0 || slice.step != 1 ||
        indexing->shape.sizes[own] != dest->sizes[d] || !axesHas(repeated, own))
      break;
    count++;
  }
  return count;
}

// The offsets that the slice gives by itself, for the first elements of the values.
static Vertex *sliceOffsets(Graph *graph, const Shape *dest, const Indexing *indexing,
                            const Shape *shape) {
  int64_t strides[SHAPE_MAX_RANK];
  shapePackedStrides(dest, strides);
  Vertex *offsets = zeros(graph, NORM_I64, shape);
  for (int d = 0; d < dest->rank; d++) {
    Coordinate slice = indexing->slice[d];
    Vertex *place =
        slice.dim < 0 ? zeros(graph, NORM_I64, shape) : graphIota(graph, shape, slice.dim);
    place = withInteger(graph, OP_INT_ADD, withInteger(graph, OP_INT_MULTIPLY, place, slice.step),
                        slice.offset);
    offsets = graphExact(graph, OP_INT_ADD, offsets,
                         withInteger(graph, OP_INT_MULTIPLY, place, strides[d]));
  }
  return offsets;
}

Indexed indexedScatter(Graph *graph, Vertex *dest, const Indexing *indexing, Vertex *values) {
  const Shape *shape = &indexing->shape;
  if (!shapeEquals(&values->shape, shape))
    graphFail(graph, "the values do not have the shape that the indices give");
  if (values->count == 0)
    return movesNothing(graph, dest);
  int inner = countBlockDimensions(&dest->shape, indexing, repeatedAxes(graph, indexing));
  Axes block = ~(Axes)0 << (shape->rank - inner);
  Shape blocks = shapeWithUnitAxes(shape, block);
  Indexed located =
      locate(graph, &dest->shape, indexing, sliceOffsets(graph, &dest->shape, indexing, &blocks));
  Writes *writes = ARENA_NEW(&graph->arena, Writes, 1);
  writes->block = shapeCountAlong(shape, block);
  writes->adds = graph->isIdeal && normElementTypeIsFloat(dest->element);
  Vertex *scatter = graphAddVertex(graph, VERTEX_SCATTER, dest->element, &dest->shape);
  scatter->operands[0] = dest;
  scatter->operands[1] = values;
  scatter->operands[2] = located.result;
  scatter->prepare = prepareScatter;
  scatter->detail = writes;
  scatter->takesWitness = true;
  return (Indexed){scatter, located.isValid};
}

int64_t indexedFindWrite(Graph *graph, const Vertex *scatter, int64_t block) {
  Vertex *starts = scatter->operands[2];
  Vertex *flat = graphReshape(graph, starts, &(Shape){1, {starts->count}});
  Vertex *one = graphView(graph, flat, &(Shape){0}, &(Coordinate){-1, block % starts->count, 0});
  return sweepSingle(graph, one).low.integer;
}

// The first write that does not end before `place`. `hint` is the answer for an earlier place.
static size_t findWrite(const Writes *writes, int64_t place, size_t hint) {
  const Write *items = writes->sorted.items;
  size_t low = 0, high = writes->sorted.count;
  int64_t least = place - writes->block + 1;
  if ((hint == 0 || items[hint - 1].start < least) && (hint == high || items[hint].start >= least))
    return hint;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (items[middle].start < least)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// With a witness, the value that it shows; otherwise an interval that holds them all.
static Interval chooseWritten(const Vertex *scatter, size_t write, int64_t place, Interval old,
                              Cell witness) {
  const Writes *writes = scatter->detail;
  const Write *next = writes->sorted.items + write,
              *end = writes->sorted.items + writes->sorted.count;
  bool real = normElementTypeIsFloat(scatter->element), isReplaced = false;
  Interval chosen = stripGet(&writes->values, next->first + place - next->start);
  if (writes->adds) {
    for (next++; next < end && next->start <= place; next++)
      chosen = operatorApplyOnce(&(Operator){OP_ADD, NORM_F64, NORM_F64, .function = NULL}, chosen,
                                 stripGet(&writes->values, next->first + place - next->start));
    return chosen;
  }
  for (; next < end && next->start <= place; next++) {
    Interval value = stripGet(&writes->values, next->first + place - next->start);
    if (scatter->witness && intervalAllows(real, value, witness))
      return value;
    chosen = scatter->witness ? chosen : intervalJoinAs(scatter->element, chosen, value);
    isReplaced |= next->isCertain;
  }
  if (isReplaced)
    return chosen;
  return scatter->witness ? old : intervalJoinAs(scatter->element, chosen, old);
}

void indexedMergeScattered(const Vertex *scatter, const Runs *runs, const Strip *operands,
                           Strip *out) {
  const Writes *writes = scatter->detail;
  stripCopy(*out, operands[0], runs->length);
  size_t write = 0;
  for (int r = 0, at = 0; r < runs->count; r++) {
    int64_t stride = 0;
    int64_t place = runOffset(&runs->items[r], scatter->shape.rank, scatter->strides, &stride);
    for (int i = 0; i < runs->items[r].length; i++, at++, place += stride) {
      write = findWrite(writes, place, write);
      if (write < writes->sorted.count && writes->sorted.items[write].start <= place)
        stripSet(out, at,
                 chooseWritten(scatter, write, place, stripGet(out, at), operands[1].low[at]));
    }
  }
  out->finite = stripIsFinite(out, runs->length);
}
