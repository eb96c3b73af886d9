// Seeded inputs. Ops demand roles of their operands as they are imported; here the demands travel
// back to the inputs, and each input gets values that suit its role.
#include "lib/check/reference/reference.h"

#include "lib/check/reference/import.h"
#include "lib/check/reference/sweep.h"
#include "lib/support/integer.h"

// Roles

static Role roleThroughOperator(Opcode code, Role role, int operand) {
  bool positive = role == ROLE_POSITIVE || role == ROLE_UNDER_ROOT;
  if (role == ROLE_GEOMETRY)
    return code >= OP_INT_ADD ? role : ROLE_DATA;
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

static void propagateRoles(const Graph *graph) {
  for (size_t i = graph->vertices.count; i-- > 0;) {
    const Vertex *vertex = graph->vertices.items[i];
    bool computes = vertex->kind == VERTEX_APPLY || vertex->kind == VERTEX_REDUCE;
    for (int j = 0; j < 3 && vertex->operands[j]; j++) {
      Vertex *operand = vertex->operands[j];
      vertexDemand(operand,
                   computes ? roleThroughOperator(vertex->op.code, vertex->role, j) : vertex->role);
      operand->labelCount = maxInt(operand->labelCount, vertex->labelCount);
    }
  }
}

// Values

typedef struct Filling {
  const Vertex *target;
  uint64_t key;
  Role role;
  int64_t labelCount;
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
  case ROLE_LABEL:
    return (int64_t)(word % (uint64_t)maxInt(filling->labelCount, 1));
  case ROLE_DATA:
    return (int64_t)(word % 256) - 128;
  case ROLE_SMALL:
    return (int64_t)(word % 7) - 3;
  default:
    return (int64_t)(word % 7) + 1;
  }
}

static void drawRun(const Filling *filling, const Run *run, Cell *out) {
  const Shape *shape = &filling->target->shape;
  int64_t row = 0;
  for (int d = 0; d < shape->rank; d++)
    row = d == run->dim ? row : row * shape->sizes[d] + run->index[d];
  uint64_t key = scramble(filling->key + (uint64_t)row);
  if (normElementTypeIsFloat(filling->target->element))
    drawReals(key, run->index[run->dim], rowStyle(filling, key, row), out, run->length);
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

static void fillInput(Graph *graph, const Request *request, size_t index) {
  NormArgument *input = &request->inputs[index];
  Filling filling = {distinctElements(graph, input), scramble(scramble(request->seed) + index),
                     ROLE_DATA, 0};
  if (request->importer) {
    filling.role = request->importer->inputs[index]->role;
    filling.labelCount = request->importer->inputs[index]->labelCount;
  }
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
  for (size_t i = 0; i < request->inputCount; i++)
    if (isChosen(request, i))
      fillInput(graph, request, i);
  if (request->function.ptr)
    followSuggestions(graph, request);
}

NormStatus referenceFill(MlirOperation function, NormArgument *inputs, size_t inputCount,
                         const bool *chosen, uint64_t seed, int threads) {
  return graphRun(threads, fill, &(Request){function, inputs, inputCount, chosen, seed, NULL});
}
