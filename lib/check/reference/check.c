// Holding results against intervals.
#include "lib/check/reference/reference.h"

#include "lib/check/reference/estimate.h"
#include "lib/check/reference/sweep.h"
#include "lib/check/reference/witness.h"
#include "lib/support/integer.h"

#include <inttypes.h>
#include <stdio.h>

enum { ROOT_GOT, ROOT_ALLOWED, ROOT_EXPECTED, ROOT_COUNT };

// A result that is made of more factors than this is taken to cancel.
enum { MAX_FACTORS = 256 };

// Reports

static bool comesBefore(const ReferenceMismatch *a, const ReferenceMismatch *b) {
  if (a->result != b->result)
    return a->result < b->result;
  for (int d = 0; d < a->rank; d++)
    if (a->index[d] != b->index[d])
      return a->index[d] < b->index[d];
  return false;
}

static void keepIfEarly(ReferenceReport *report, const ReferenceMismatch *mismatch) {
  int place = report->mismatchCount;
  if (place < ReferenceMaxMismatches)
    report->mismatchCount++;
  for (; place > 0 && comesBefore(mismatch, &report->mismatches[place - 1]); place--)
    if (place < ReferenceMaxMismatches)
      report->mismatches[place] = report->mismatches[place - 1];
  if (place < ReferenceMaxMismatches)
    report->mismatches[place] = *mismatch;
}

bool referenceReportPassed(const ReferenceReport *report) {
  return report->wrong == 0 && (report->elements == 0 || report->undecided < report->elements);
}

static void describeMismatch(Text *text, const ReferenceMismatch *mismatch,
                             const char *const *names) {
  if (names)
    textAppend(text, "\n  %s[", names[mismatch->result]);
  else
    textAppend(text, "\n  result%d[", mismatch->result);
  for (int d = 0; d < mismatch->rank; d++)
    textAppend(text, "%s%" PRId64, d ? ", " : "", mismatch->index[d]);
  textAppend(text, "]: got %.9g, expected %.9g +- %.3g", mismatch->got, mismatch->expected,
             mismatch->bound);
}

void referenceReportFormat(const ReferenceReport *report, const char *const *resultNames,
                           char *text, size_t capacity) {
  Text whole = {0};
  if (report->wrong == 0 && !referenceReportPassed(report))
    textAppend(&whole,
               "nothing was checked: the reference is NaN or unbounded in all %" PRId64 " elements",
               report->elements);
  else
    textAppend(&whole, "%" PRId64 " of %" PRId64 " elements %s wrong", report->wrong,
               report->elements, report->wrong == 1 ? "is" : "are");
  for (int i = 0; i < report->mismatchCount; i++)
    describeMismatch(&whole, &report->mismatches[i], resultNames);
  (void)snprintf(text, capacity, "%s", textString(&whole));
  textDestroy(&whole);
}

// One result

typedef struct Judging {
  int32_t result;
  const Vertex *got;
  ReferenceReport tasks[SWEEP_MAX_TASKS];
} Judging;

VECTORIZED static bool realsLieWithin(const Cell *got, const Strip *allowed, int count) {
  int64_t inside = 1;
  for (int i = 0; i < count; i++)
    inside &= (got[i].real >= allowed->low[i].real) & (got[i].real <= allowed->high[i].real);
  return inside;
}

static bool isUndecided(NormElementType element, Interval allowed) {
  Interval anything = formatRange(element);
  return (allowed.low.integer == anything.low.integer &&
          allowed.high.integer == anything.high.integer) ||
         (normElementTypeIsFloat(element) && intervalIsNan(allowed));
}

static double cellValue(NormElementType element, Cell cell) {
  if (normElementTypeIsFloat(element))
    return cell.real;
  return (double)(element == NORM_I1 ? cell.integer & 1 : cell.integer);
}

static ReferenceMismatch describe(const Judging *judging, const Visit *visit, int position) {
  ReferenceMismatch mismatch = {.result = judging->result, .rank = judging->got->shape.rank};
  NormElementType element = judging->got->element;
  const Strip *roots = visit->roots;
  double low = cellValue(element, roots[ROOT_EXPECTED].low[position]);
  double high = cellValue(element, roots[ROOT_EXPECTED].high[position]);
  mismatch.got = cellValue(element, roots[ROOT_GOT].low[position]);
  mismatch.expected = low == high ? low : low / 2 + high / 2;
  low = cellValue(element, roots[ROOT_ALLOWED].low[position]);
  high = cellValue(element, roots[ROOT_ALLOWED].high[position]);
  mismatch.bound = low < high ? high / 2 - low / 2 : 0;
  const Run *run = visit->runs->items;
  for (; position >= run->length; run++)
    position -= run->length;
  memcpy(mismatch.index, run->index, sizeof mismatch.index);
  mismatch.index[run->dim] += position * run->step;
  return mismatch;
}

static void visitJudging(void *context, const Visit *visit) {
  Judging *judging = context;
  ReferenceReport *report = &judging->tasks[visit->task];
  NormElementType element = judging->got->element;
  bool real = normElementTypeIsFloat(element);
  const Cell *got = visit->roots[ROOT_GOT].low;
  const Strip *allowed = &visit->roots[ROOT_ALLOWED];
  if (real && allowed->finite && realsLieWithin(got, allowed, visit->runs->length))
    return;
  for (int i = 0; i < visit->runs->length; i++) {
    report->undecided += isUndecided(element, stripGet(allowed, i));
    if (!intervalAllows(real, stripGet(allowed, i), got[i]) &&
        report->wrong++ < ReferenceMaxMismatches)
      report->mismatches[report->mismatchCount++] = describe(judging, visit, i);
  }
}

// Returns how many elements are undecided.
static int64_t judge(Graph *graph, size_t result, Vertex *const *roots, ReferenceReport *report) {
  Judging *judging = ARENA_NEW(&graph->arena, Judging, 1);
  judging->result = (int32_t)result;
  judging->got = roots[ROOT_GOT];
  sweepVertices(graph, roots, ROOT_COUNT, visitJudging, judging);
  report->elements += judging->got->count;
  int64_t undecided = 0;
  for (const ReferenceReport *task = judging->tasks; task < judging->tasks + SWEEP_MAX_TASKS;
       task++) {
    report->wrong += task->wrong;
    undecided += task->undecided;
    for (int i = 0; i < task->mismatchCount; i++)
      keepIfEarly(report, &task->mismatches[i]);
  }
  return undecided;
}

// Calls

typedef struct Request {
  const ReferenceCall *call;
  ReferenceReport *report;
  size_t result;
  const NormArgument *expected;
  double tolerance;
} Request;

static Importer *importCall(Graph *graph, const ReferenceCall *call) {
  if (!call->function.ptr)
    graphFail(graph, "there is no row program to evaluate");
  Importer *importer = importFunction(graph, call->function, call->arguments, call->inputCount);
  if (call->inputCount + importResultCount(importer) != call->argumentCount)
    graphFail(graph, "the function has %zu results", importResultCount(importer));
  estimateNarrow(importer);
  return importer;
}

static Vertex *tensorShapedLike(Graph *graph, const NormArgument *argument, const Vertex *like) {
  Vertex *vertex = graphArgument(graph, argument, argument->element);
  if (like && !shapeEquals(&vertex->shape, &like->shape))
    graphFail(graph, "a result and what it is compared with or copied from differ in shape");
  return vertex;
}

static void check(Graph *graph, void *context) {
  const Request *request = context;
  const ReferenceCall *call = request->call;
  Importer *importer = importCall(graph, call);
  Vertex **got = ARENA_NEW(&graph->arena, Vertex *, importResultCount(importer));
  for (size_t i = 0; i < importResultCount(importer); i++) {
    Vertex *allowed = importResult(importer, i);
    got[i] = tensorShapedLike(graph, &call->arguments[call->inputCount + i], allowed);
    if (got[i]->element != allowed->element)
      graphFail(graph, "result %zu has the wrong element type", i);
    witnessOffer(graph, allowed, got[i]);
  }
  importRequireIndices(importer);
  for (size_t i = 0; i < importResultCount(importer); i++) {
    Vertex *allowed = importResult(importer, i);
    request->report->undecided +=
        judge(graph, i, (Vertex *[]){got[i], allowed, allowed}, request->report);
  }
}

NormStatus referenceCheck(const ReferenceCall *call, ReferenceReport *report) {
  return graphRun(call->threads, check, &(Request){.call = call, .report = report});
}

// Windows

typedef struct Sampling {
  const ReferenceCall *call;
  ReferenceWindow *windows;
  size_t count;
  const ReferenceWindow *checked;
  const NormArgument *got;
  ReferenceReport *report;
} Sampling;

// A packed vertex of that shape whose values are the window's bounds.
static Vertex *boundsOf(Graph *graph, const ReferenceWindow *window, const Vertex *like) {
  Vertex *vertex = graphNumber(graph, like, 0);
  shapePackedStrides(&vertex->shape, vertex->strides);
  vertex->values = (Strip){window->bounds, (Cell *)window->bounds + vertex->count, false};
  return vertex;
}

static void moveToWrite(Graph *graph, ReferenceWindow *window, const Vertex *scatter,
                        size_t block) {
  int64_t place = indexedFindWrite(graph, scatter, (int64_t)block);
  for (int d = scatter->shape.rank - 1; d >= 0 && place >= 0; place /= scatter->shape.sizes[d--])
    window->start[d] =
        minInt(place % scatter->shape.sizes[d], scatter->shape.sizes[d] - window->sizes[d]);
}

static void sample(Graph *graph, void *context) {
  const Sampling *sampling = context;
  Importer *importer = importCall(graph, sampling->call);
  importRequireIndices(importer);
  for (size_t i = 0; i < sampling->count; i++) {
    ReferenceWindow *window = &sampling->windows[i];
    Vertex *result = importResult(importer, window->result);
    if (window->followsScatter && result->kind == VERTEX_SCATTER)
      moveToWrite(graph, window, result, i);
    if (formatOf(result->element)->bits == 4) // A window starts on a byte.
      window->start[result->shape.rank - 1] &= ~INT64_C(1);
    Shape shape = {.rank = result->shape.rank};
    Coordinate coordinates[SHAPE_MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
      shape.sizes[d] = window->sizes[d];
      coordinates[d] = (Coordinate){d, window->start[d], 1};
    }
    Vertex *view = graphView(graph, result, &shape, coordinates);
    sweepIntervals(graph, view, boundsOf(graph, window, view));
  }
}

NormStatus referenceSample(const ReferenceCall *call, ReferenceWindow *windows, size_t count) {
  return graphRun(call->threads, sample,
                  &(Sampling){.call = call, .windows = windows, .count = count});
}

static void checkWindow(Graph *graph, void *context) {
  const Sampling *sampling = context;
  const ReferenceWindow *window = sampling->checked;
  ReferenceReport *report = sampling->report;
  Vertex *got = tensorShapedLike(graph, sampling->got, NULL);
  Vertex *allowed = boundsOf(graph, window, got);
  ReferenceReport own = {0};
  report->undecided += judge(graph, window->result, (Vertex *[]){got, allowed, allowed}, &own);
  report->elements += own.elements;
  report->wrong += own.wrong;
  for (int i = 0; i < own.mismatchCount; i++) {
    for (int d = 0; d < got->shape.rank; d++)
      own.mismatches[i].index[d] += window->start[d];
    keepIfEarly(report, &own.mismatches[i]);
  }
}

NormStatus referenceCheckWindow(const ReferenceWindow *window, const NormArgument *got,
                                ReferenceReport *report) {
  return graphRun(1, checkWindow, &(Sampling){.checked = window, .got = got, .report = report});
}

// The same numbers in another type; a true i1 is 1.
static Vertex *convertValues(Graph *graph, Vertex *vertex, NormElementType element) {
  if (vertex->element == NORM_I1) {
    Operator extend = {OP_INT_RESIZE, .result = NORM_I8, .isUnsigned = true};
    vertex = graphApply(graph, extend, (Rounding){0}, vertex, NULL, NULL);
  }
  return arithmeticCast(graph, vertex, element);
}

static Vertex *scaled(Graph *graph, Vertex *vertex, double factor) {
  return graphExact(graph, OP_MULTIPLY, vertex, graphNumber(graph, vertex, factor));
}

// Whether a value may be what is left of larger terms. Any other has a small relative error,
// however it is computed.
static bool mayCancel(Vertex *vertex, int *budget) {
  vertex = vertexBehindViews(vertex);
  if (vertex->kind <= VERTEX_IOTA)
    return false;
  if (vertex->kind == VERTEX_RANDOM)
    return false;
  if (vertex->kind == VERTEX_GATHER)
    return mayCancel(vertex->operands[0], budget);
  if (vertex->kind != VERTEX_APPLY || --*budget < 0)
    return true;
  switch (vertex->op.code) {
  case OP_EXP:
    return false;
  case OP_CALL:
    return vertex->op.function != reciprocalRoot && vertex->op.function != exp2;
  case OP_SELECT:
    return mayCancel(vertex->operands[1], budget) || mayCancel(vertex->operands[2], budget);
  case OP_MULTIPLY:
  case OP_MAXIMUM:
  case OP_MINIMUM:
    return mayCancel(vertex->operands[0], budget) || mayCancel(vertex->operands[1], budget);
  case OP_COPY:
  case OP_NEGATE:
  case OP_ABS:
  case OP_SQUARE:
  case OP_DIVIDE:
    return mayCancel(vertex->operands[0], budget);
  default:
    return true;
  }
}

// What the expected values may be off by themselves, having been computed in f32 (or f64) in some
// other order: a few roundings and a sum, at their own size. Where terms may cancel, the row's mean
// stands for the size of the terms. So a row's errors never add up to a noticeable part of it.
static Vertex *errorOfExpected(Graph *graph, Vertex *expected, NormElementType element,
                               bool cancels) {
  Axes row = expected->shape.rank ? (Axes)1 << (expected->shape.rank - 1) : 0;
  int64_t count = shapeCountAlong(&expected->shape, row);
  Vertex *magnitudes = graphExact(graph, OP_ABS, expected, NULL);
  Vertex *zero = graphNumber(graph, expected, 0);
  Vertex *doubled =
      graphExact(graph, OP_WIDTH, graphExact(graph, OP_AROUND, zero, magnitudes), NULL);
  Vertex *size = scaled(graph, doubled, 0.5); // It is 0 where the value is not finite.
  if (cancels && count > 0) {
    Vertex *mean = arithmeticSum(graph, scaled(graph, size, 1 / (double)count), row);
    size = graphExact(graph, OP_ADD, size, graphBroadcast(graph, mean, &expected->shape, NULL));
  }
  return scaled(graph, size,
                arithmeticSumError(element, count) + roundingWithin(element, 4).relative);
}

// `reference` is NULL for a kernel with no row program.
static Vertex *errorOfResult(Graph *graph, Vertex *reference, Vertex *expected,
                             NormElementType element) {
  if (reference)
    return graphExact(graph, OP_WIDTH, convertValues(graph, reference, NORM_F64), NULL);
  if (!normElementTypeIsFloat(element))
    return graphNumber(graph, expected, 0);
  Operator spacing = {OP_SPACING, .source = element};
  return scaled(graph, graphApply(graph, spacing, (Rounding){0}, expected, NULL, NULL), 2);
}

// How far a result may be from what is expected.
static Vertex *allowance(Graph *graph, const Request *request, Vertex *expected,
                         NormElementType element) {
  if (request->tolerance >= 0)
    return scaled(graph, graphExact(graph, OP_ABS, expected, NULL), request->tolerance);
  Vertex *reference = request->call->function.ptr
                          ? importResult(importCall(graph, request->call), request->result)
                          : NULL;
  Vertex *error = errorOfResult(graph, reference, expected, element);
  if (!normElementTypeIsFloat(element))
    return error;
  bool cancels = !reference || mayCancel(reference, &(int){MAX_FACTORS});
  return graphExact(graph, OP_ADD, error, errorOfExpected(graph, expected, element, cancels));
}

static void compare(Graph *graph, void *context) {
  const Request *request = context;
  const ReferenceCall *call = request->call;
  if (request->result >= call->argumentCount - call->inputCount)
    graphFail(graph, "there is no result %zu", request->result);
  Vertex *got = tensorShapedLike(graph, &call->arguments[call->inputCount + request->result], NULL);
  Vertex *expected = tensorShapedLike(graph, request->expected, got);
  NormElementType element = got->element;
  bool integers = !normElementTypeIsFloat(element) && !normElementTypeIsFloat(expected->element);
  if (integers) // So 0xff is a way to write an i8's -1.
    expected = convertValues(graph, expected, element);
  Vertex *allowed = expected;
  if (!integers || (element != NORM_I64 && element != NORM_I1)) {
    got = convertValues(graph, got, NORM_F64);
    expected = convertValues(graph, expected, NORM_F64);
    allowed = graphExact(graph, OP_AROUND, expected, allowance(graph, request, expected, element));
    if (normElementTypeIsFloat(element) && !formatOf(element)->hasInfinity)
      allowed = arithmeticClamp(graph, allowed, formatOf(element)->largest);
    if (element == NORM_F8E8M0FNU) // A cast would round down.
      allowed = arithmeticSaturate(graph, allowed, element);
    else if (normElementTypeIsFloat(element))
      allowed = arithmeticCast(graph, allowed, element);
  }
  judge(graph, request->result, (Vertex *[]){got, allowed, expected}, request->report);
}

NormStatus referenceCompare(const ReferenceCall *call, size_t result, const NormArgument *expected,
                            double tolerance, ReferenceReport *report) {
  return graphRun(call->threads, compare, &(Request){call, report, result, expected, tolerance});
}

static void writeValues(Graph *graph, Vertex *values, const NormArgument *argument) {
  Vertex *target = tensorShapedLike(graph, argument, values);
  if (target->kind != VERTEX_MEMORY)
    graphFail(graph, "only a tensor can be written to");
  if (!normElementTypeIsFloat(values->element) || !normElementTypeIsFloat(target->element))
    values = convertValues(graph, values, target->element);
  sweepInto(graph, values, target);
}

static void evaluate(Graph *graph, void *context) {
  const ReferenceCall *call = context;
  Importer *importer = importCall(graph, call);
  witnessChooseAny(graph);
  importRequireIndices(importer);
  for (size_t i = 0; i < importResultCount(importer); i++)
    writeValues(graph, importResult(importer, i), &call->arguments[call->inputCount + i]);
}

NormStatus referenceEvaluate(const ReferenceCall *call) {
  return graphRun(call->threads, evaluate, (void *)call);
}

static void convert(Graph *graph, void *context) {
  const NormArgument *const *pair = (const NormArgument *const *)context;
  writeValues(graph, tensorShapedLike(graph, pair[1], NULL), pair[0]);
}

NormStatus referenceConvert(const NormArgument *to, const NormArgument *from, int threads) {
  return graphRun(threads, convert, (void *)(const NormArgument *[]){to, from});
}
