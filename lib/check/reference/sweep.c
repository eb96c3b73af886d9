#include "lib/check/reference/sweep.h"

#include "lib/support/integer.h"
#include "lib/support/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
  MIN_TASK_ELEMENTS = 1 << 15,
  MIN_FOLD_RUN = 32,
  MIN_RUN = 2048,   // Cutting rows shorter than this wastes memory bandwidth.
  ENOUGH_TASKS = 64 // With fewer, a reduction is also cut along its axes.
};

// One dimension, in nearly equal slabs.
typedef struct Cut {
  int dim;
  int slabs;
} Cut;

typedef struct Sweep {
  const Routine *routine;
  const Shape *shape;
  Cut kept;
  Cut reduced; // Task t has slab t / kept.slabs of it.
  Visitor visitor;
  const Fold *fold; // In place of a visitor.
  void *context;
  atomic_int nextTask;
} Sweep;

typedef struct Worker {
  Sweep *sweep;
  int index;
  Workbench bench;
  pthread_t thread;
  bool started;
} Worker;

// The outermost of `axes` that gives the most slabs, up to `wanted`.
static Cut chooseCut(const Shape *shape, Axes axes, int64_t wanted, int minRun) {
  Cut best = {0, 1};
  for (int d = 0; d < shape->rank; d++) {
    int64_t slabs =
        minInt(wanted, shape->sizes[d] / (d == shapeInnerDimension(shape) ? minRun : 1));
    if (axesHas(axes, d) && slabs > best.slabs)
      best = (Cut){d, (int)slabs};
  }
  return best;
}

static void cutUp(Sweep *sweep, const Vertex *vertex, Axes reduced) {
  int64_t wanted = minInt(vertex->count / MIN_TASK_ELEMENTS, SWEEP_MAX_TASKS);
  sweep->shape = &vertex->shape;
  sweep->kept = chooseCut(&vertex->shape, ~reduced, wanted, MIN_RUN);
  sweep->reduced =
      chooseCut(&vertex->shape, reduced, minInt(wanted, ENOUGH_TASKS) / sweep->kept.slabs, MIN_RUN);
}

static void narrowBox(Box *box, Cut cut, int slab) {
  if (cut.slabs == 1)
    return;
  int64_t share = box->end[cut.dim] / cut.slabs, extra = box->end[cut.dim] % cut.slabs;
  box->begin[cut.dim] = box->next[cut.dim] = slab * share + minInt(slab, extra);
  box->end[cut.dim] = box->begin[cut.dim] + share + (slab < extra);
}

// Copies between the strips at hand and their places in the totals.
static void exchangeTotals(const Sweep *sweep, const Workbench *bench, bool loads) {
  const Fold *fold = sweep->fold;
  const Runs *runs = bench->runs;
  int64_t strides[SHAPE_MAX_RANK], stride = 0;
  shapePackedStrides(sweep->shape, strides);
  for (int d = 0; d < sweep->shape->rank; d++)
    strides[d] = axesHas(fold->axes, d) ? 0 : strides[d];
  for (int i = 0, at = 0; i < runs->count; at += runs->items[i++].length) {
    int64_t offset = runOffset(&runs->items[i], sweep->shape->rank, strides, &stride);
    for (int k = 0; k < fold->count; k++) {
      Strip total = stripFrom(&fold->totals[k], offset);
      Strip own = stripFrom(&bench->roots[loads ? k : fold->count + k], at);
      stripCopy(loads ? own : total, loads ? total : own, runs->items[i].length);
    }
  }
}

static void foldStrip(const Sweep *sweep, Workbench *bench) {
  const Shape *loops = &sweep->fold->states[0]->shape;
  for (int64_t step = 0, end = shapeCountAlong(loops, sweep->fold->axes); step < end; step++) {
    int64_t rest = step;
    for (int d = loops->rank - 1; d >= 0; d--) {
      if (!axesHas(sweep->fold->axes, d))
        continue;
      for (int i = 0; i < bench->runs->count; i++)
        bench->runs->items[i].index[d] = rest % loops->sizes[d];
      rest /= loops->sizes[d];
    }
    exchangeTotals(sweep, bench, true);
    routineExecute(sweep->routine, bench);
    exchangeTotals(sweep, bench, false);
  }
}

static void runTask(Worker *worker, int task) {
  const Sweep *sweep = worker->sweep;
  Box box = {.rank = sweep->shape->rank};
  memcpy(box.end, sweep->shape->sizes, (size_t)box.rank * sizeof(int64_t));
  narrowBox(&box, sweep->kept, task % sweep->kept.slabs);
  narrowBox(&box, sweep->reduced, task / sweep->kept.slabs);
  Visit visit = {task, worker->index, worker->bench.runs, worker->bench.roots};
  int inner = shapeInnerDimension(sweep->shape);
  while (boxTakeRuns(&box, inner, worker->bench.runs)) {
    if (sweep->fold) {
      foldStrip(sweep, &worker->bench);
      continue;
    }
    routineExecute(sweep->routine, &worker->bench);
    sweep->visitor(sweep->context, &visit);
  }
}

static int taskCount(const Sweep *sweep) {
  return sweep->kept.slabs * sweep->reduced.slabs;
}

static void *runWorker(void *argument) {
  Worker *worker = argument;
  Sweep *sweep = worker->sweep;
  for (int task = sweep->nextTask++; task < taskCount(sweep); task = sweep->nextTask++)
    runTask(worker, task);
  return NULL;
}

static int workerCount(const Graph *graph, const Sweep *sweep) {
  int threads = graph->threads > 0 ? graph->threads : parallelProcessorCount();
  return (int)minInt(threads, taskCount(sweep));
}

// A thread that cannot be started leaves its share to the others.
static void runSweep(Graph *graph, Sweep *sweep, Vertex *const *roots, int rootCount, int count) {
  if (roots[0]->count == 0)
    return;
  sweep->routine = routineCreate(graph, roots, rootCount);
  Worker *workers = ARENA_NEW(&graph->scratch, Worker, (size_t)count);
  for (int i = 0; i < count; i++)
    workers[i] = (Worker){
        .sweep = sweep, .index = i, .bench = routineCreateWorkbench(graph, sweep->routine)};
  for (int i = 1; i < count; i++)
    workers[i].started = !pthread_create(&workers[i].thread, NULL, runWorker, &workers[i]);
  runWorker(&workers[0]);
  for (int i = 1; i < count; i++)
    if (workers[i].started)
      pthread_join(workers[i].thread, NULL);
}

static void clearScratch(Graph *graph) {
  arenaDestroy(&graph->scratch);
  graph->scratch = (Arena){.onExhausted = graph->arena.onExhausted};
}

static void sweepPrepared(Graph *graph, Vertex *const *roots, int rootCount, Visitor visitor,
                          void *context) {
  Sweep sweep = {.visitor = visitor, .context = context};
  cutUp(&sweep, roots[0], 0);
  runSweep(graph, &sweep, roots, rootCount, workerCount(graph, &sweep));
  clearScratch(graph);
}

// Reductions

typedef struct Reduction {
  const Vertex *vertex;
  int64_t strides[SHAPE_MAX_RANK]; // From an index in the operand to its total.
  int tasksPerPartial;
  Strip *partials;
  Strip *spares; // Two for each worker.
} Reduction;

static void accumulate(const Operator *op, Strip totals, Strip values, int count, Strip *spare) {
  totals.finite = stripIsFinite(&totals, count);
  Strip operands[3] = {totals, values, totals};
  operatorApply(op, operands, spare, count);
  stripCopy(totals, *spare, count);
}

// Combines the halves until one value is left, which keeps the reference's own error small.
static Strip foldRun(const Operator *op, Strip values, int count, Strip *spares) {
  for (int level = 0; count > 1; level++) {
    int half = count / 2;
    Strip out = spares[level % 2];
    Strip operands[3] = {values, stripFrom(&values, half), values};
    operatorApply(op, operands, &out, half);
    if (count % 2)
      stripSet(&out, half, stripGet(&values, count - 1));
    count -= half;
    out.finite = values.finite && (op->code != OP_MULTIPLY || stripIsFinite(&out, count));
    values = out;
  }
  return values;
}

static void visitReduction(void *context, const Visit *visit) {
  const Reduction *reduction = context;
  const Vertex *vertex = reduction->vertex;
  const Strip *partial = &reduction->partials[visit->task / reduction->tasksPerPartial];
  Strip *spares = &reduction->spares[2 * (size_t)visit->worker];
  for (int i = 0, at = 0; i < visit->runs->count; at += visit->runs->items[i++].length) {
    const Run *run = &visit->runs->items[i];
    int64_t stride = 0;
    Strip totals =
        stripFrom(partial, runOffset(run, vertex->shape.rank, reduction->strides, &stride));
    Strip values = stripFrom(&visit->roots[0], at);
    if (stride == 0)
      values = foldRun(&vertex->op, values, run->length, spares);
    accumulate(&vertex->op, totals, values, stride ? run->length : 1,
               &spares[values.low == spares[0].low]);
  }
}

static Strip startTotals(Arena *arena, const Vertex *vertex) {
  Strip totals = stripCreate(arena, vertex->count);
  for (int64_t i = 0; i < vertex->count; i++)
    stripSet(&totals, i, vertex->value);
  return totals;
}

static Strip reduce(Graph *graph, const Vertex *vertex) {
  Reduction reduction = {.vertex = vertex};
  Sweep sweep = {.visitor = visitReduction, .context = &reduction};
  cutUp(&sweep, vertex->operands[0], vertex->axes);
  for (int d = 0; d < vertex->shape.rank; d++)
    reduction.strides[d] = axesHas(vertex->axes, d) ? 0 : vertex->strides[d];
  reduction.tasksPerPartial = sweep.kept.slabs;
  reduction.partials = ARENA_NEW(&graph->scratch, Strip, (size_t)sweep.reduced.slabs);
  for (int i = 0; i < sweep.reduced.slabs; i++)
    reduction.partials[i] = startTotals(i == 0 ? &graph->arena : &graph->scratch, vertex);
  int workers = workerCount(graph, &sweep);
  reduction.spares = ARENA_NEW(&graph->scratch, Strip, 2 * (size_t)workers);
  for (int i = 0; i < 2 * workers; i++)
    reduction.spares[i] = stripCreate(&graph->scratch, STRIP_LENGTH);

  runSweep(graph, &sweep, vertex->operands, 1, workers);
  Strip totals = reduction.partials[0];
  for (int i = 1; i < sweep.reduced.slabs; i++)
    for (int64_t at = 0; at < vertex->count; at += STRIP_LENGTH)
      accumulate(&vertex->op, stripFrom(&totals, at), stripFrom(&reduction.partials[i], at),
                 (int)minInt(STRIP_LENGTH, vertex->count - at), reduction.spares);
  clearScratch(graph);
  return totals;
}

// Stored vertices

typedef struct Storing {
  const Vertex *vertex;
  Strip values;
} Storing;

static void visitStoring(void *context, const Visit *visit) {
  const Storing *storing = context;
  for (int i = 0, at = 0; i < visit->runs->count; at += visit->runs->items[i++].length) {
    const Run *run = &visit->runs->items[i];
    int64_t stride = 0;
    int64_t offset = runOffset(run, storing->vertex->shape.rank, storing->vertex->strides, &stride);
    stripCopy(stripFrom(&storing->values, offset), stripFrom(visit->roots, at), run->length);
  }
}

static Strip computeWhole(Graph *graph, Vertex *vertex) {
  Vertex packed = {.shape = vertex->shape};
  shapePackedStrides(&packed.shape, packed.strides);
  Storing storing = {&packed, stripCreate(&graph->arena, vertex->count)};
  sweepPrepared(graph, &vertex, 1, visitStoring, &storing);
  return storing.values;
}

static void store(Graph *graph, Vertex *vertex) {
  Strip values =
      vertex->kind == VERTEX_REDUCE ? reduce(graph, vertex) : computeWhole(graph, vertex);
  values.finite = vertex->count <= INT32_MAX && stripIsFinite(&values, (int)vertex->count);
  vertex->values = values;
}

// Gives their values to the stored vertices that the roots need.
static void prepare(Graph *graph, Vertex *const *roots, int rootCount) {
  Map needed = graphFindNeeded(graph, roots, (size_t)rootCount, true);
  for (size_t i = 0; i < graph->vertices.count; i++) {
    Vertex *vertex = graph->vertices.items[i];
    if (!mapGet(&needed, vertex))
      continue;
    if (vertex->prepare && !vertex->values.low)
      vertex->prepare(graph, vertex);
    vertex->prepare = NULL;
    if (vertex->stored && !vertex->values.low)
      store(graph, vertex);
  }
}

void sweepVertices(Graph *graph, Vertex *const *roots, int rootCount, Visitor visitor,
                   void *context) {
  prepare(graph, roots, rootCount);
  sweepPrepared(graph, roots, rootCount, visitor, context);
}

void sweepIntervals(Graph *graph, Vertex *vertex, const Vertex *target) {
  sweepVertices(graph, &vertex, 1, visitStoring, &(Storing){target, target->values});
}

Strip sweepWhole(Graph *graph, Vertex *vertex) {
  prepare(graph, &vertex, 1);
  return computeWhole(graph, vertex);
}

Interval sweepSingle(Graph *graph, Vertex *vertex) {
  if (vertex->kind == VERTEX_SPLAT)
    return vertex->value;
  Strip values = sweepWhole(graph, vertex);
  return stripGet(&values, 0);
}

typedef struct RowSweep {
  int64_t width;
  Strip *rows; // One for each worker.
  RowVisitor visitor;
  void *context;
} RowSweep;

static void visitRows(void *context, const Visit *visit) {
  const RowSweep *sweep = context;
  const Strip *row = &sweep->rows[visit->worker];
  const Run *first = visit->runs->items;
  int64_t position = first->index[0] * sweep->width + first->index[1];
  for (int at = 0, length = 0; at < visit->runs->length; at += length, position += length) {
    int64_t column = position % sweep->width;
    length = (int)minInt(visit->runs->length - at, sweep->width - column);
    stripCopy(stripFrom(row, column), stripFrom(visit->roots, at), length);
    if (column + length == sweep->width)
      sweep->visitor(sweep->context, position / sweep->width, row);
  }
}

static Cut cutKept(const Shape *shape, Axes kept, int64_t work, int minRun) {
  return chooseCut(shape, kept, minInt(work / MIN_TASK_ELEMENTS, SWEEP_MAX_TASKS), minRun);
}

void sweepRows(Graph *graph, Vertex *matrix, RowVisitor visitor, void *context) {
  prepare(graph, &matrix, 1);
  RowSweep rows = {matrix->shape.sizes[1], NULL, visitor, context};
  Sweep sweep = {.shape = &matrix->shape,
                 .kept = cutKept(&matrix->shape, 1, matrix->count, MIN_RUN),
                 .reduced = {0, 1},
                 .visitor = visitRows,
                 .context = &rows};
  int workers = workerCount(graph, &sweep);
  rows.rows = ARENA_NEW(&graph->scratch, Strip, (size_t)workers);
  for (int i = 0; i < workers; i++)
    rows.rows[i] = stripCreate(&graph->scratch, rows.width);
  runSweep(graph, &sweep, &matrix, 1, workers);
  clearScratch(graph);
}

void sweepFold(Graph *graph, const Fold *fold) {
  Vertex *roots[ROUTINE_MAX_ROOTS] = {0};
  for (int k = 0; k < fold->count; k++) {
    roots[k] = fold->states[k];
    roots[fold->count + k] = fold->nexts[k];
  }
  prepare(graph, roots, 2 * fold->count);
  Shape kept = shapeWithUnitAxes(&fold->states[0]->shape, fold->axes);
  Sweep sweep = {.shape = &kept,
                 .kept = cutKept(&kept, ~fold->axes, fold->states[0]->count, MIN_FOLD_RUN),
                 .reduced = {0, 1},
                 .fold = fold};
  runSweep(graph, &sweep, roots, 2 * fold->count, workerCount(graph, &sweep));
  clearScratch(graph);
}

static void visitWriting(void *context, const Visit *visit) {
  const Vertex *target = context;
  Cell middles[STRIP_LENGTH];
  bool real = normElementTypeIsFloat(target->element);
  for (int i = 0; i < visit->runs->length; i++) {
    Interval value = stripGet(visit->roots, i);
    middles[i] = value.low;
    if (real && !intervalIsPoint(value))
      middles[i].real = value.low.real / 2 + value.high.real / 2;
  }
  for (int i = 0, at = 0; i < visit->runs->count; at += visit->runs->items[i++].length) {
    const Run *run = &visit->runs->items[i];
    int64_t stride = 0;
    int64_t offset = runOffset(run, target->shape.rank, target->strides, &stride);
    formatStore(target->element, (void *)target->data, offset, stride, middles + at, run->length);
  }
}

void sweepInto(Graph *graph, Vertex *vertex, const Vertex *target) {
  sweepVertices(graph, &vertex, 1, visitWriting, (void *)target);
}
