#include "lib/check/reference/plan.h"

#include "lib/support/integer.h"

enum { MAX_DEPTH = 10000, MAX_STEPS = 20000 };

// The runs of a strip, as seen through a chain of views. Scope 0 is that of the roots.
typedef struct Scope {
  int parent;
  const Node *view;
  int operand;
} Scope;

typedef struct Step {
  const Node *node;
  int scope;
  int operands[3];
} Step;

struct Plan {
  ARRAY(Scope) scopes;
  ARRAY(Step) steps;
  int roots[PLAN_MAX_ROOTS];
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

static int enterScope(Graph *graph, Plan *plan, Scope scope) {
  for (size_t i = 1; i < plan->scopes.count; i++) {
    Scope known = plan->scopes.items[i];
    if (known.parent == scope.parent && known.view == scope.view && known.operand == scope.operand)
      return (int)i;
  }
  ARRAY_PUSH(&graph->scratch, plan->scopes, scope);
  return (int)plan->scopes.count - 1;
}

// A widening of floats changes no value.
static bool passesThrough(const Node *node) {
  return node->kind == NODE_APPLY && node->op.code == OP_COPY && !node->rounding.rounds &&
         !node->rounding.mayFuse && node->rounding.relative == 0 && node->rounding.absolute == 0;
}

static int addStep(Graph *graph, Plan *plan, const Node *node, int scope, int depth) {
  if (depth > MAX_DEPTH || plan->steps.count > MAX_STEPS)
    graphFail(graph, "the function is too large");
  bool computed = !node->values.low;
  if (computed && passesThrough(node))
    return addStep(graph, plan, node->operands[0], scope, depth + 1);
  if (computed && (node->kind == NODE_VIEW || node->kind == NODE_RESHAPE))
    return addStep(graph, plan, node->operands[0], enterScope(graph, plan, (Scope){scope, node, 0}),
                   depth + 1);
  for (size_t i = plan->steps.count; i-- > 0;)
    if (plan->steps.items[i].node == node && plan->steps.items[i].scope == scope)
      return (int)i;
  Step step = {node, scope, {0}};
  for (int i = 0; computed && node->operands[0] && i < 3; i++) {
    bool inserts = node->kind == NODE_INSERT && node->operands[i];
    int inner = inserts ? enterScope(graph, plan, (Scope){scope, node, i}) : scope;
    step.operands[i] = node->operands[i] ? addStep(graph, plan, node->operands[i], inner, depth + 1)
                                         : step.operands[0];
  }
  ARRAY_PUSH(&graph->scratch, plan->steps, step);
  return (int)plan->steps.count - 1;
}

Plan *planCreate(Graph *graph, Node *const *roots, int rootCount) {
  Plan *plan = ARENA_NEW(&graph->scratch, Plan, 1);
  ARRAY_PUSH(&graph->scratch, plan->scopes, (Scope){0});
  plan->rootCount = rootCount;
  for (int i = 0; i < rootCount; i++)
    plan->roots[i] = addStep(graph, plan, roots[i], 0, 0);
  return plan;
}

static void fillStrip(Strip strip, Interval value, int count) {
  for (int i = 0; i < count; i++)
    strip.low[i] = value.low;
  for (int i = 0; i < count; i++)
    strip.high[i] = value.high;
}

Workbench planCreateWorkbench(Graph *graph, const Plan *plan) {
  Workbench bench = {.runs = ARENA_NEW(&graph->scratch, Runs, plan->scopes.count),
                     .strips = ARENA_NEW(&graph->scratch, Strip, plan->steps.count)};
  for (size_t i = 0; i < plan->steps.count; i++) {
    const Node *node = plan->steps.items[i].node;
    Strip *strip = &bench.strips[i];
    *strip = stripCreate(&graph->scratch, STRIP_LENGTH);
    if (node->kind == NODE_MEMORY || node->kind == NODE_IOTA)
      strip->high = strip->low;
    if (node->kind == NODE_SPLAT) {
      fillStrip(*strip, node->value, STRIP_LENGTH);
      strip->finite = stripIsFinite(strip, 1);
    }
  }
  return bench;
}

static void loadRun(const Node *node, const Run *run, Strip out) {
  int64_t stride = 0;
  int64_t offset = runOffset(run, node->shape.rank, node->strides, &stride);
  if (node->kind == NODE_MEMORY) {
    formatLoad(node->element, node->data, offset, stride, out.low, run->length);
  } else if (node->kind == NODE_IOTA) {
    for (int i = 0; i < run->length; i++)
      out.low[i].integer = run->index[node->dim] + (run->dim == node->dim ? i * run->step : 0);
  } else if (stride == 0) {
    fillStrip(out, stripGet(&node->values, offset), run->length);
  } else {
    for (int i = 0; i < run->length; i++)
      stripSet(&out, i, stripGet(&node->values, offset + i * stride));
  }
}

static void load(const Node *node, const Runs *runs, Strip *out) {
  for (int i = 0, at = 0; i < runs->count; at += runs->items[i++].length)
    loadRun(node, &runs->items[i], stripFrom(out, at));
  out->finite = node->values.finite || stripIsFinite(out, runs->length);
}

static void merge(const Node *insert, const Runs *runs, const Strip *operands, Strip *out) {
  bool inserted[STRIP_LENGTH];
  int taken[2] = {0, 0};
  runsMarkInserted(insert, runs, inserted);
  for (int i = 0; i < runs->length; i++)
    stripSet(out, i, stripGet(&operands[inserted[i]], taken[inserted[i]]++));
  out->finite = stripIsFinite(out, runs->length);
}

static void executeStep(const Step *step, Workbench *bench, Strip *out) {
  const Node *node = step->node;
  const Runs *runs = &bench->runs[step->scope];
  Strip operands[3];
  for (int i = 0; i < 3; i++)
    operands[i] = bench->strips[step->operands[i]];
  if (node->values.low || node->kind == NODE_MEMORY || node->kind == NODE_IOTA) {
    load(node, runs, out);
  } else if (node->kind == NODE_INSERT) {
    merge(node, runs, operands, out);
  } else if (node->kind == NODE_APPLY) {
    operatorApply(&node->op, operands, out, runs->length);
    if (normElementTypeIsFloat(node->element))
      formatRoundStrip(node->element, node->rounding, out, runs->length);
  }
}

void planExecute(const Plan *plan, Workbench *bench) {
  for (size_t i = 1; i < plan->scopes.count; i++) {
    Scope scope = plan->scopes.items[i];
    if (scope.view->kind == NODE_INSERT)
      runsThroughInsert(scope.view, scope.operand, &bench->runs[scope.parent], &bench->runs[i]);
    else
      runsThroughView(scope.view, &bench->runs[scope.parent], &bench->runs[i]);
  }
  for (size_t i = 0; i < plan->steps.count; i++)
    executeStep(&plan->steps.items[i], bench, &bench->strips[i]);
  for (int i = 0; i < plan->rootCount; i++)
    bench->roots[i] = bench->strips[plan->roots[i]];
}
