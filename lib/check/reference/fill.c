// Seeded inputs. Ops demand roles of their operands as they are imported; here the demands travel
// back to the inputs, and each input gets values that suit its role.
#include "lib/check/reference/reference.h"

#include "lib/check/reference/import.h"
#include "lib/check/reference/sweep.h"
#include "lib/support/integer.h"

// Roles

// A divisor, a shift or an exponent.
static bool isRightOperandSpecial(Opcode code) {
  return (code >= OP_INT_DIVIDE && code <= OP_INT_REMAINDER) || code == OP_INT_SHIFT_LEFT ||
         code == OP_INT_SHIFT_RIGHT || code == OP_INT_POWER;
}

static Role roleThroughOperator(Opcode code, Role role, int operand) {
  bool positive = role == ROLE_POSITIVE || role == ROLE_UNDER_ROOT;
  if (role == ROLE_GEOMETRY)
    return code >= OP_INT_ADD ? role : ROLE_DATA;
  if ((role == ROLE_INDEX || role == ROLE_BITS) && code >= OP_INT_ADD && code <= OP_INT_RESIZE)
    return operand > 0 && isRightOperandSpecial(code) ? ROLE_DATA : role;
  switch (code) {
  case OP_COPY:
  case OP_ADD:
  case OP_INT_RESIZE:
  case OP_INT_TO_FLOAT:
    return role;
  case OP_SELECT:
    return operand > 0 ? role : ROLE_DATA;
  case OP_MULTIPLY:
  case OP_DIVIDE:
  case OP_MINIMUM:
  case OP_MIN_NUMBER:
    return positive ? ROLE_POSITIVE : role;
  case OP_SUBTRACT:
  case OP_NEGATE:
  case OP_ABS:
  case OP_SQUARE:
    return role == ROLE_SMALL || role == ROLE_BELOW_ONE ? role : ROLE_DATA;
  default:
    return ROLE_DATA;
  }
}

static Role roleOfOperand(const Vertex *vertex, int operand) {
  switch (vertex->kind) {
  case VERTEX_APPLY:
  case VERTEX_REDUCE:
  case VERTEX_WHOLE:
    return roleThroughOperator(vertex->op.code, vertex->role, operand);
  case VERTEX_GATHER:
    return operand == 1 ? ROLE_DATA : vertex->role;
  case VERTEX_SCATTER:
    return operand == 2 ? ROLE_DATA : vertex->role;
  case VERTEX_RANDOM:
    return ROLE_DATA;
  default:
    return vertex->role;
  }
}

// The range need only be wide enough, since it is narrowed by trial. So a slot that is divided into
// a page and a row gets the pages' range times the divisor.
static void widenIndexRange(Graph *graph, const Vertex *vertex, Vertex *operand) {
  int64_t first = vertex->indexFirst, end = vertex->indexEnd;
  Vertex *right = vertex->kind == VERTEX_APPLY ? vertex->operands[1] : NULL;
  right = right && right != operand ? vertexBehindViews(right) : NULL;
  if (right && right->count > 0 && (right->kind == VERTEX_SPLAT || right->count == 1) &&
      !graphClassify(graph, right)->isLoaded) {
    Opcode code = vertex->op.code;
    int64_t number = maxInt(minInt(sweepSingle(graph, right).low.integer, INT32_MAX), -INT32_MAX);
    int64_t factor = code >= OP_INT_DIVIDE && code <= OP_INT_CEIL_DIVIDE ? maxInt(number, 1) : 1;
    if (code == OP_INT_SHIFT_RIGHT && number >= 0 && number < 32)
      factor = INT64_C(1) << number;
    int64_t shift = code == OP_INT_SUBTRACT ? number : code == OP_INT_ADD ? -number : 0;
    first = minInt(first, INT32_MAX) * factor + shift;
    end = minInt(end, INT32_MAX) * factor + shift;
  }
  operand->indexFirst = maxInt(operand->indexFirst, first);
  operand->indexEnd = maxInt(operand->indexEnd, end);
}

static void propagateRoles(Graph *graph) {
  for (size_t i = graph->vertices.count; i-- > 0;) {
    const Vertex *vertex = graph->vertices.items[i];
    for (int j = 0; j < 3 && vertex->operands[j]; j++) {
      Vertex *operand = vertex->operands[j];
      Role role = roleOfOperand(vertex, j);
      vertexDemand(operand, role);
      operand->labelCount = maxInt(operand->labelCount, vertex->labelCount);
      if (role == ROLE_INDEX)
        widenIndexRange(graph, vertex, operand);
    }
  }
}

// Values

typedef struct Filling {
  const Vertex *target;
  uint64_t key;
  Role role;
  int64_t labelCount;
  int64_t indexFirst, indexCount;
} Filling;

// A row is offset + scale * noise, where the noise is a bell of deviation 1 within +-3.5.
typedef struct RowStyle {
  double offset;
  double scale;
  bool folded; ///< The noise's magnitude is used.
} RowStyle;

static uint64_t scramble(uint64_t word) {
  word += UINT64_C(0x9e3779b97f4a7c15);
  word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
  return word ^ word >> 31;
}

static double uniform(uint64_t word, double low, double high) {
  return low + (high - low) * (double)(word & 0xffff) * 0x1p-16;
}

static RowStyle rowStyle(const Filling *filling, uint64_t key, int64_t row) {
  const Shape *shape = &filling->target->shape;
  double spread = uniform(key, -1, 1), shift = uniform(key >> 16, -1, 2);
  switch (filling->role) {
  case ROLE_SMALL:
    return (RowStyle){shift / 2, exp2(spread - 1), false};
  case ROLE_UNDER_ROOT:
    if (filling->target->count == 1)
      return (RowStyle){1e-5 * exp2(3 * spread), 0, false};
    return (RowStyle){exp2(spread - 2), exp2(spread), true};
  case ROLE_POSITIVE:
    return (RowStyle){exp2(spread - 2), exp2(spread), true};
  case ROLE_FACTOR:
    return (RowStyle){
        1,
        fmin(0.25, 8 / (double)maxInt(shape->sizes[shapeInnerDimension(shape)], shape->sizes[0])),
        false};
  case ROLE_BELOW_ONE:
    return (RowStyle){shift / 16, 0.2 * exp2(spread / 2 - 0.5), false};
  case ROLE_ABOVE_ONE:
    return (RowStyle){1.125, exp2(spread), true};
  default:
    break;
  }
  // Every eighth row is small enough for eps to matter. Weights stay near 1 in size.
  double scale = exp2(shape->rank < 2 ? spread / 2 : (row % 8 == 3 ? spread - 7 : 2 * spread));
  return (RowStyle){shift * scale, scale, false};
}

VECTORIZED static void drawReals(uint64_t key, int64_t column, RowStyle style, Cell *out,
                                 int count) {
  for (int i = 0; i < count; i++) {
    uint64_t word = scramble(key + (uint64_t)(column + i));
    int32_t sum =
        (int32_t)((word & 0xffff) + (word >> 16 & 0xffff) + (word >> 32 & 0xffff) + (word >> 48));
    double noise = (sum - 2 * 0xffff) * (1.7320508075688772 * 0x1p-16);
    out[i].real = style.offset + style.scale * (style.folded ? fabs(noise) : noise);
  }
}

static int64_t drawInteger(const Filling *filling, uint64_t word) {
  if (filling->target->element == NORM_I1)
    return -(int64_t)(word & 1);
  switch (filling->role) {
  case ROLE_GEOMETRY:
    return 0;
  case ROLE_BITS:
    return formatWrap(filling->target->element, (int64_t)word);
  case ROLE_LABEL:
    return (int64_t)(word % (uint64_t)maxInt(filling->labelCount, 1));
  case ROLE_DATA:
    return formatWrap(filling->target->element, (int64_t)(word % 256) - 128);
  case ROLE_SMALL:
    return (int64_t)(word % 7) - 3;
  default:
    return (int64_t)(word % 7) + 1;
  }
}

// A permutation of the numbers below `count`. It mixes those below the next power of two, until one
// is small enough.
static uint64_t shuffle(uint64_t key, uint64_t value, uint64_t count) {
  int bits = floorLog2((int64_t)count) + 1;
  uint64_t mask = (UINT64_C(1) << bits) - 1;
  do {
    for (int round = 0; round < 3; round++) {
      uint64_t word = scramble(key + (uint64_t)round);
      value = (value * (word | 1) + (word >> 32)) & mask;
      value ^= value >> (bits + 1) / 2;
    }
  } while (value >= count);
  return value;
}

// All of a tensor's indices differ if the range has enough, and otherwise those of each row do.
static int64_t drawIndex(const Filling *filling, int64_t row, int64_t width, int64_t column) {
  int64_t count = filling->indexCount, place = row * width + column;
  bool goesByRows = width <= count && count < filling->target->count;
  uint64_t key = scramble(filling->key + (uint64_t)(goesByRows ? row : place / count));
  uint64_t position = (uint64_t)(goesByRows ? column : place % count);
  return filling->indexFirst + (int64_t)shuffle(key, position, (uint64_t)count);
}

static void drawRun(const Filling *filling, const Run *run, Cell *out) {
  const Shape *shape = &filling->target->shape;
  int64_t row = 0;
  for (int d = 0; d < shape->rank; d++)
    row = d == run->dim ? row : row * shape->sizes[d] + run->index[d];
  uint64_t key = scramble(filling->key + (uint64_t)row);
  if (normElementTypeIsFloat(filling->target->element))
    drawReals(key, run->index[run->dim], rowStyle(filling, key, row), out, run->length);
  else if (filling->role == ROLE_INDEX)
    for (int i = 0; i < run->length; i++)
      out[i].integer = drawIndex(filling, row, shape->rank ? shape->sizes[run->dim] : 1,
                                 run->index[run->dim] + i);
  else
    for (int i = 0; i < run->length; i++)
      out[i].integer = drawInteger(filling, scramble(key + (uint64_t)(run->index[run->dim] + i)));
}

static void visitFilling(void *context, const Visit *visit) {
  const Filling *filling = context;
  const Vertex *target = filling->target;
  for (const Run *run = visit->runs->items; run < visit->runs->items + visit->runs->count; run++) {
    Cell values[STRIP_LENGTH];
    drawRun(filling, run, values);
    int64_t stride = 0;
    int64_t offset = runOffset(run, target->shape.rank, target->strides, &stride);
    formatStore(target->element, (void *)target->data, offset, stride, values, run->length);
  }
}

// Calls

typedef struct Request {
  MlirOperation function;
  NormArgument *inputs;
  size_t inputCount;
  const bool *chosen;
  uint64_t seed;
  Importer *importer;
} Request;

static bool isChosen(const Request *request, size_t index) {
  return !request->chosen || request->chosen[index];
}

// Without the dimensions that only repeat an element.
static Vertex *distinctElements(Graph *graph, const NormArgument *input) {
  NormArgument distinct = *input;
  for (int d = 0; d < input->rank && d < NORM_MAX_RANK; d++)
    distinct.sizes[d] = input->strides[d] == 0 ? minInt(input->sizes[d], 1) : input->sizes[d];
  return graphArgument(graph, &distinct, input->element);
}

static Filling planInput(Graph *graph, const Request *request, size_t index) {
  Filling filling = {.target = distinctElements(graph, &request->inputs[index]),
                     .key = scramble(scramble(request->seed) + index)};
  if (!request->importer)
    return filling;
  const Vertex *input = request->importer->inputs[index];
  filling.role = input->role;
  filling.labelCount = input->labelCount;
  if (input->role != ROLE_INDEX)
    return filling;
  if (input->element == NORM_I1 || normElementTypeIsFloat(input->element)) {
    filling.role = ROLE_DATA;
    return filling;
  }
  int64_t last = minInt(maxInt(input->indexEnd - 1, 0), formatRange(input->element).high.integer);
  filling.indexFirst = minInt(input->indexFirst, last);
  filling.indexCount = last - filling.indexFirst + 1;
  return filling;
}

static void fillInput(Graph *graph, NormArgument *input, Filling filling) {
  if (input->rank != NORM_RANK_SCALAR) {
    Vertex *places = graphNumber(graph, filling.target, 0);
    sweepVertices(graph, &places, 1, visitFilling, &filling);
    return;
  }
  Cell value;
  drawRun(&filling, &(Run){.length = 1}, &value);
  if (normElementTypeIsFloat(input->element))
    input->real = formatRound(input->element, value.real);
  else
    input->integer = input->element == NORM_I1 ? -value.integer : value.integer;
}

static void importRequest(Graph *graph, void *context) {
  Request *request = context;
  request->importer =
      importFunction(graph, request->function, request->inputs, request->inputCount);
}

// How many of the gathers and scatters that depend on an input have an index out of range.
static int countInvalidUses(Graph *graph, Request *request, size_t index) {
  importRequest(graph, request);
  const IndexUses *uses = &request->importer->log->indexUses;
  int count = 0;
  for (size_t i = 0; i < uses->count; i++) {
    const Indexed *indexed = &uses->items[i].indexed;
    Map needed = graphFindNeeded(graph, &indexed->isValid, 1, false);
    count += mapGet(&needed, request->importer->inputs[index]) && indexedHasInvalid(graph, indexed);
  }
  return count;
}

// The input holds its first index. This finds the widest range that spoils no use, whatever the
// program computes from it.
static void spreadIndices(Graph *graph, Request *request, size_t index, Filling filling) {
  int unavoidable = countInvalidUses(graph, request, index);
  int64_t good = 1, bad = filling.indexCount + 1;
  for (; bad - good > 1; filling.indexCount = good + (bad - good) / 2) {
    fillInput(graph, &request->inputs[index], filling);
    *(countInvalidUses(graph, request, index) > unavoidable ? &bad : &good) = filling.indexCount;
  }
  filling.indexCount = good;
  fillInput(graph, &request->inputs[index], filling);
}

// Saved statistics and the like follow from the other inputs, which have their values by now.
static void followSuggestions(Graph *graph, Request *request) {
  importRequest(graph, request);
  for (size_t i = 0; i < request->inputCount; i++) {
    const Vertex *input = request->importer->inputs[i];
    if (isChosen(request, i) && input->suggestion &&
        distinctElements(graph, &request->inputs[i])->count == input->count)
      sweepInto(graph, input->suggestion, input);
  }
}

static void fill(Graph *graph, void *context) {
  Request *request = context;
  for (size_t i = 0; i < request->inputCount; i++)
    if (isChosen(request, i) && request->inputs[i].rank == NORM_RANK_SCALAR)
      request->inputs[i].integer = 0;
  if (request->function.ptr) {
    importRequest(graph, request);
    propagateRoles(graph);
  }
  Filling *fillings = ARENA_NEW(&graph->arena, Filling, request->inputCount);
  for (size_t i = 0; i < request->inputCount; i++) {
    if (!isChosen(request, i))
      continue;
    Filling least = fillings[i] = planInput(graph, request, i);
    least.indexCount = 1;
    fillInput(graph, &request->inputs[i], least);
  }
  for (size_t i = 0; i < request->inputCount; i++)
    if (fillings[i].role == ROLE_INDEX)
      spreadIndices(graph, request, i, fillings[i]);
  if (request->function.ptr)
    followSuggestions(graph, request);
}

NormStatus referenceFill(MlirOperation function, NormArgument *inputs, size_t inputCount,
                         const bool *chosen, uint64_t seed, int threads) {
  return graphRun(threads, fill, &(Request){function, inputs, inputCount, chosen, seed, NULL});
}
