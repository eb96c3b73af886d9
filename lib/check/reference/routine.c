#include "lib/check/reference/routine.h"

#include "lib/check/reference/indexed.h"
#include "lib/check/reference/philox.h"
#include "lib/support/integer.h"

enum { MAX_DEPTH = 10000, MAX_STEPS = 20000 };

// The runs of a strip, as seen through a chain of views. Scope 0 is that of the roots.
typedef struct Scope {
  int parent;
  const Vertex *view;
  int operand;      // Of an insert. For a gather, the step that gives its offsets.
  size_t firstStep; // It is worked out just before this one.
} Scope;

typedef struct Step {
  const Vertex *vertex;
  int scope;
  int operands[3];
} Step;

struct Routine {
  ARRAY(Scope) scopes;
  ARRAY(Step) steps;
  int roots[ROUTINE_MAX_ROOTS];
  int rootCount;
};

// The arrays start on cache lines, and are not a whole number of pages apart.
Strip stripCreate(Arena *arena, int64_t length) {
  enum { LINE = 64 / sizeof(Cell) };
  size_t pitch = (size_t)roundUp(length, LINE) + LINE;
  Cell *cells = ARENA_NEW(arena, Cell, 2 * pitch + LINE);
  cells += LINE - (uintptr_t)cells / sizeof(Cell) % LINE;
  return (Strip){cells, cells + pitch, false};
}

static int enterScope(Graph *graph, Routine *routine, Scope scope) {
  for (size_t i = 1; i < routine->scopes.count; i++) {
    Scope known = routine->scopes.items[i];
    if (known.parent == scope.parent && known.view == scope.view && known.operand == scope.operand)
      return (int)i;
  }
  scope.firstStep = routine->steps.count;
  ARRAY_PUSH(&graph->scratch, routine->scopes, scope);
  return (int)routine->scopes.count - 1;
}

// A widening of floats changes no value.
static bool passesThrough(const Vertex *vertex) {
  return vertex->kind == VERTEX_APPLY && vertex->op.code == OP_COPY && !vertex->rounding.rounds &&
         !vertex->rounding.mayFuse && vertex->rounding.relative == 0 &&
         vertex->rounding.absolute == 0;
}

static int addStep(Graph *graph, Routine *routine, const Vertex *vertex, int scope, int depth);

static void addOperands(Graph *graph, Routine *routine, Step *step, int depth) {
  const Vertex *vertex = step->vertex;
  const Vertex *operands[3] = {vertex->operands[0], vertex->operands[1], vertex->operands[2]};
  if (vertex->kind == VERTEX_SCATTER) { // The rest is in its table.
    operands[1] = vertex->witness;
    operands[2] = NULL;
  }
  for (int i = 0; operands[0] && i < 3; i++) {
    int scope = step->scope;
    if (vertex->kind == VERTEX_INSERT && operands[i]) {
      scope = enterScope(graph, routine, (Scope){scope, vertex, i, 0});
    } else if (vertex->kind == VERTEX_GATHER && i == 0) {
      int offsets = addStep(graph, routine, operands[1], scope, depth);
      scope = enterScope(graph, routine, (Scope){scope, vertex, offsets, 0});
    }
    step->operands[i] =
        operands[i] ? addStep(graph, routine, operands[i], scope, depth) : step->operands[0];
  }
}

static int addStep(Graph *graph, Routine *routine, const Vertex *vertex, int scope, int depth) {
  if (depth > MAX_DEPTH || routine->steps.count > MAX_STEPS)
    graphFail(graph, "the function is too large");
  bool computed = !vertex->values.low;
  if (computed && passesThrough(vertex))
    return addStep(graph, routine, vertex->operands[0], scope, depth + 1);
  if (computed && (vertex->kind == VERTEX_VIEW || vertex->kind == VERTEX_RESHAPE))
    return addStep(graph, routine, vertex->operands[0],
                   enterScope(graph, routine, (Scope){scope, vertex, 0, 0}), depth + 1);
  for (size_t i = routine->steps.count; i-- > 0;)
    if (routine->steps.items[i].vertex == vertex && routine->steps.items[i].scope == scope)
      return (int)i;
  Step step = {vertex, scope, {0}};
  if (computed)
    addOperands(graph, routine, &step, depth + 1);
  ARRAY_PUSH(&graph->scratch, routine->steps, step);
  return (int)routine->steps.count - 1;
}

Routine *routineCreate(Graph *graph, Vertex *const *roots, int rootCount) {
  Routine *routine = ARENA_NEW(&graph->scratch, Routine, 1);
  ARRAY_PUSH(&graph->scratch, routine->scopes, (Scope){0});
  routine->rootCount = rootCount;
  for (int i = 0; i < rootCount; i++)
    routine->roots[i] = addStep(graph, routine, roots[i], 0, 0);
  return routine;
}

static void fillStrip(Strip strip, Interval value, int count) {
  for (int i = 0; i < count; i++)
    strip.low[i] = value.low;
  for (int i = 0; i < count; i++)
    strip.high[i] = value.high;
}

Workbench routineCreateWorkbench(Graph *graph, const Routine *routine) {
  Workbench bench = {.runs = ARENA_NEW(&graph->scratch, Runs, routine->scopes.count),
                     .strips = ARENA_NEW(&graph->scratch, Strip, routine->steps.count)};
  for (size_t i = 0; i < routine->steps.count; i++) {
    const Vertex *vertex = routine->steps.items[i].vertex;
    Strip *strip = &bench.strips[i];
    *strip = stripCreate(&graph->scratch, STRIP_LENGTH);
    if (vertex->kind == VERTEX_MEMORY || vertex->kind == VERTEX_IOTA)
      strip->high = strip->low;
    if (vertex->kind == VERTEX_SPLAT || vertex->kind == VERTEX_STATE) {
      fillStrip(*strip, vertex->value, STRIP_LENGTH);
      strip->finite = stripIsFinite(strip, 1);
    }
  }
  for (int i = 0; i < routine->rootCount; i++)
    bench.roots[i] = bench.strips[routine->roots[i]];
  return bench;
}

static void loadRun(const Vertex *vertex, const Run *run, Strip out) {
  int64_t stride = 0;
  int64_t offset = runOffset(run, vertex->shape.rank, vertex->strides, &stride);
  if (vertex->kind == VERTEX_MEMORY) {
    formatLoad(vertex->element, vertex->data, offset, stride, out.low, run->length);
  } else if (vertex->kind == VERTEX_IOTA) {
    for (int i = 0; i < run->length; i++)
      out.low[i].integer = run->index[vertex->dim] + (run->dim == vertex->dim ? i * run->step : 0);
  } else if (stride == 0) {
    fillStrip(out, stripGet(&vertex->values, offset), run->length);
  } else {
    for (int i = 0; i < run->length; i++)
      stripSet(&out, i, stripGet(&vertex->values, offset + i * stride));
  }
}

static void load(const Vertex *vertex, const Runs *runs, Strip *out) {
  for (int i = 0, at = 0; i < runs->count; at += runs->items[i++].length)
    loadRun(vertex, &runs->items[i], stripFrom(out, at));
  out->finite = vertex->values.finite || stripIsFinite(out, runs->length);
}

static void merge(const Vertex *insert, const Runs *runs, const Strip *operands, Strip *out) {
  bool inserted[STRIP_LENGTH];
  int taken[2] = {0, 0};
  runsMarkInserted(insert, runs, inserted);
  for (int i = 0; i < runs->length; i++)
    stripSet(out, i, stripGet(&operands[inserted[i]], taken[inserted[i]]++));
  out->finite = stripIsFinite(out, runs->length);
}

static void executeStep(const Step *step, Workbench *bench, Strip *out) {
  const Vertex *vertex = step->vertex;
  const Runs *runs = &bench->runs[step->scope];
  Strip operands[3];
  for (int i = 0; i < 3; i++)
    operands[i] = bench->strips[step->operands[i]];
  if (vertex->values.low || vertex->kind == VERTEX_MEMORY || vertex->kind == VERTEX_IOTA) {
    load(vertex, runs, out);
  } else if (vertex->kind == VERTEX_INSERT) {
    merge(vertex, runs, operands, out);
  } else if (vertex->kind == VERTEX_GATHER) {
    indexedMergeGathered(vertex, runs, operands, out);
  } else if (vertex->kind == VERTEX_SCATTER) {
    indexedMergeScattered(vertex, runs, operands, out);
  } else if (vertex->kind == VERTEX_RANDOM) {
    philoxDraw(vertex, runs, operands, out);
  } else if (vertex->kind == VERTEX_APPLY) {
    operatorApply(&vertex->op, operands, out, runs->length);
    if (normElementTypeIsFloat(vertex->element))
      formatRoundStrip(vertex->element, vertex->rounding, out, runs->length);
  }
}

static void executeScope(Scope scope, const Workbench *bench, Runs *out_runs) {
  const Runs *runs = &bench->runs[scope.parent];
  if (scope.view->kind == VERTEX_INSERT)
    runsThroughInsert(scope.view, scope.operand, runs, out_runs);
  else if (scope.view->kind == VERTEX_GATHER)
    runsThroughGather(scope.view, runs, &bench->strips[scope.operand], out_runs);
  else
    runsThroughView(scope.view, runs, out_runs);
}

void routineExecute(const Routine *routine, Workbench *bench) {
  for (size_t i = 0, scope = 1; i < routine->steps.count; i++) {
    for (; scope < routine->scopes.count && routine->scopes.items[scope].firstStep == i; scope++)
      executeScope(routine->scopes.items[scope], bench, &bench->runs[scope]);
    executeStep(&routine->steps.items[i], bench, &bench->strips[i]);
  }
  for (int i = 0; i < routine->rootCount; i++)
    bench->roots[i] = bench->strips[routine->roots[i]];
}
