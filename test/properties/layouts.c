// Tiles pass through local memory unchanged, between any register layouts, through any local layout
// and any slices and transposes. A trial fills a buffer, may overwrite part of it, and reads a
// part.
#include "test/properties/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RANK = 3, MAX_REGISTERS = 16, MAX_ELEMENTS = 2048, TEXT_BYTES = 192 };

#define PICK(harness, ...)                                                                         \
  ((const int[]){__VA_ARGS__})[harnessBelow(harness, (int)COUNT_OF(((const int[]){__VA_ARGS__})))]

/// A box within the buffer, seen with its dimensions permuted, and how threads hold it.
typedef struct View {
  int starts[MAX_RANK], extents[MAX_RANK]; // By the buffer's dimensions.
  int permutation[MAX_RANK];
  int elements[MAX_RANK], threads[MAX_RANK], order[MAX_RANK]; // By the view's.
} View;

typedef struct Scenario {
  const Type *type;
  int rank, threads;
  int extents[MAX_RANK];
  char localLayout[TEXT_BYTES]; // With its leading comma, or empty.
  View fill, patch, read;
  bool hasPatch;
} Scenario;

typedef struct Phrase {
  char text[TEXT_BYTES];
} Phrase;

static Phrase joined(const int *numbers, int count, const char *separator) {
  Phrase phrase = {0};
  for (int i = 0; i < count; i++) {
    size_t used = strlen(phrase.text);
    snprintf(phrase.text + used, sizeof phrase.text - used, "%s%d", i ? separator : "", numbers[i]);
  }
  return phrase;
}

static int product(const int *numbers, int count) {
  return count ? numbers[0] * product(numbers + 1, count - 1) : 1;
}

static void shuffle(Harness *harness, int *out_order, int count) {
  for (int i = 0; i < count; i++) {
    int j = harnessBelow(harness, i + 1);
    out_order[i] = out_order[j];
    out_order[j] = i;
  }
}

static void viewExtents(const Scenario *scenario, const View *view, int *out_extents) {
  for (int d = 0; d < scenario->rank; d++)
    out_extents[d] = view->extents[view->permutation[d]];
}

/// False if the random layout does not fit the view.
static bool chooseRegisters(Harness *harness, const Scenario *scenario, View *view) {
  shuffle(harness, view->order, scenario->rank);
  for (int d = 0; d < scenario->rank; d++) {
    view->elements[d] = PICK(harness, 1, 1, 2, 3, 4, 4, 8, 16);
    view->threads[d] = 1;
  }
  for (int rest = scenario->threads, factor = 2; rest > 1; factor++)
    for (; rest % factor == 0; rest /= factor)
      view->threads[harnessBelow(harness, scenario->rank)] *= factor;
  int extents[MAX_RANK];
  viewExtents(scenario, view, extents);
  int registers = 1;
  for (int d = 0; d < scenario->rank; d++) {
    int span = view->elements[d] * view->threads[d];
    bool isReplicated = span % extents[d] == 0 && (extents[d] % view->elements[d] == 0 ||
                                                   view->elements[d] % extents[d] == 0);
    if (extents[d] % span && !isReplicated)
      return false;
    registers *= extents[d] % span ? view->elements[d] : extents[d] / view->threads[d];
  }
  return registers <= MAX_REGISTERS;
}

static bool chooseView(Harness *harness, const Scenario *scenario, bool isWhole, View *view) {
  for (int attempt = 0; attempt < 200; attempt++) {
    shuffle(harness, view->permutation, scenario->rank);
    for (int d = 0; d < scenario->rank; d++) {
      int parts = isWhole ? 1 : PICK(harness, 1, 1, 2, 2, 3, 4);
      view->extents[d] =
          scenario->extents[d] % parts ? scenario->extents[d] : scenario->extents[d] / parts;
      int step = PICK(harness, 1, 2, 4, 8, view->extents[d]);
      view->starts[d] =
          harnessBelow(harness, scenario->extents[d] - view->extents[d] + 1) / step * step;
    }
    if (chooseRegisters(harness, scenario, view))
      return true;
  }
  return false;
}

static bool chooseLocalLayout(Harness *harness, Scenario *scenario) {
  int order[MAX_RANK] = {0};
  shuffle(harness, order, scenario->rank);
  Phrase ordered = joined(order, scenario->rank, ", ");
  int kind = harnessBelow(harness, 8);
  int size = PICK(harness, 1, 2, 4, 8, 16);
  int phases = PICK(harness, 2, 4, 8);
  int interval = PICK(harness, 4, 8, 12, 16, 32, 64);
  int rows = PICK(harness, 1, 1, 2, 3, 4);
  if (kind == 1)
    snprintf(scenario->localLayout, TEXT_BYTES, ", #norm.plain<order = [%.32s]>", ordered.text);
  else if (kind == 2 || kind == 3)
    snprintf(scenario->localLayout, TEXT_BYTES,
             ", #norm.padded<interval = %d, pad = %d, order = [%.32s]>", interval, size,
             ordered.text);
  else if (kind > 3)
    snprintf(scenario->localLayout, TEXT_BYTES,
             ", #norm.swizzled<vec = %d, per_phase = %d, max_phase = %d, order = [%.32s]>", size,
             rows, phases, ordered.text);
  int columns = scenario->extents[order[0]];
  return kind <= 3 || !(columns & (columns - 1)) || columns % (size * phases) == 0;
}

static bool chooseScenario(Harness *harness, Scenario *scenario) {
  static const Type *const types[] = {&i8, &e4m3fn, &i16, &bf16, &i32, &f32, &i64, &f64};
  *scenario = (Scenario){.type = types[harnessBelow(harness, COUNT_OF(types))]};
  scenario->rank = PICK(harness, 1, 2, 2, 2, 2, 3, 3);
  scenario->threads = PICK(harness, 24, 32, 64, 64, 80, 96, 128);
  scenario->hasPatch = harnessBelow(harness, 3) == 0;
  for (int d = 0; d < scenario->rank; d++)
    scenario->extents[d] = PICK(harness, 1, 2, 4, 6, 8, 12, 16, 16, 20, 24, 32, 32, 48, 64, 256);
  int count = product(scenario->extents, scenario->rank);
  return count >= 32 && count <= MAX_ELEMENTS && chooseLocalLayout(harness, scenario) &&
         chooseView(harness, scenario, true, &scenario->fill) &&
         chooseView(harness, scenario, false, &scenario->patch) &&
         chooseView(harness, scenario, false, &scenario->read);
}

static Phrase localType(const Scenario *scenario, const int *extents) {
  Phrase type;
  snprintf(type.text, TEXT_BYTES, "!norm.local<%.32sx%s%.128s>",
           joined(extents, scenario->rank, "x").text, scenario->type->name, scenario->localLayout);
  return type;
}

static Phrase tileType(const Scenario *scenario, const View *view, const Type *element) {
  int extents[MAX_RANK];
  viewExtents(scenario, view, extents);
  Phrase type;
  snprintf(type.text, TEXT_BYTES,
           "tensor<%.16sx%s, #norm.layout<elements = [%.16s], threads = [%.16s], order = [%.16s]>>",
           joined(extents, scenario->rank, "x").text, element->name,
           joined(view->elements, scenario->rank, ", ").text,
           joined(view->threads, scenario->rank, ", ").text,
           joined(view->order, scenario->rank, ", ").text);
  return type;
}

/// Defines %`name`_view, and returns its type. Some of its starts are known only at run time.
static Phrase emitView(Harness *harness, Trial *trial, const Scenario *scenario, const View *view,
                       const char *name) {
  bool slicesFirst = harnessBelow(harness, 2);
  int between[MAX_RANK];
  int extents[MAX_RANK];
  char *starts = NULL;
  viewExtents(scenario, view, extents);
  for (int d = 0; d < scenario->rank; d++) {
    between[d] = slicesFirst ? view->extents[d] : scenario->extents[view->permutation[d]];
    int start = view->starts[slicesFirst ? d : view->permutation[d]];
    int factor = start ? start & -start : 8;
    trialEmit(trial, "%%%s_factor%d = arith.constant %d : i32", name, d, factor);
    trialEmit(trial, "%%%s_steps%d = arith.constant %d : i32", name, d, start / factor);
    trialEmit(trial, "%%%s_hidden%d = arith.addi %%%s_steps%d, %%zero : i32", name, d, name, d);
    trialEmit(trial, "%%%s_start%d = arith.muli %%%s_hidden%d, %%%s_factor%d : i32", name, d, name,
              d, name, d);
    char *item =
        harnessBelow(harness, 3) ? toolFormat("%d", start) : toolFormat("%%%s_start%d", name, d);
    toolAppendToList(&starts, item);
    free(item);
  }
  Phrase order = joined(view->permutation, scenario->rank, ", ");
  Phrase middle = localType(scenario, between);
  Phrase result = localType(scenario, extents);
  trialEmit(trial, "%%%s_half = norm.local_%s %%buffer [%s] : %s -> %s", name,
            slicesFirst ? "slice" : "trans", slicesFirst ? starts : order.text,
            localType(scenario, scenario->extents).text, middle.text);
  trialEmit(trial, "%%%s_view = norm.local_%s %%%s_half [%s] : %s -> %s", name,
            slicesFirst ? "trans" : "slice", name, slicesFirst ? order.text : starts, middle.text,
            result.text);
  free(starts);
  return result;
}

/// Defines %`name`_sum`rank`: offsets that count from `first` through the view with its layout's
/// fastest dimension innermost. Returns what an access may declare of them.
static Phrase emitOffsets(Trial *trial, const Scenario *scenario, const View *view,
                          const char *name, int first) {
  Phrase type = tileType(scenario, view, &i32);
  int extents[MAX_RANK];
  viewExtents(scenario, view, extents);
  trialEmit(trial, "%%%s_sum0 = arith.constant dense<%d> : %s", name, first, type.text);
  for (int i = 0, stride = 1; i < scenario->rank; stride *= extents[view->order[i++]]) {
    trialEmit(trial, "%%%s_index%d = norm.iota %d : %s", name, i, view->order[i], type.text);
    trialEmit(trial, "%%%s_stride%d = arith.constant dense<%d> : %s", name, i, stride, type.text);
    trialEmit(trial, "%%%s_term%d = arith.muli %%%s_index%d, %%%s_stride%d : %s", name, i, name, i,
              name, i, type.text);
    trialEmit(trial, "%%%s_sum%d = arith.addi %%%s_sum%d, %%%s_term%d : %s", name, i + 1, name, i,
              name, i, type.text);
  }
  int run = 16 / (int)typeBytes(scenario->type);
  while (extents[view->order[0]] % run)
    run /= 2;
  Phrase declared;
  snprintf(declared.text, TEXT_BYTES, "contiguity %d alignment %zu", run,
           (size_t)run * typeBytes(scenario->type));
  return declared;
}

/// Where the `n`th element in the order of emitOffsets lies in the buffer, row-major.
static size_t placeOf(const Scenario *scenario, const View *view, int n) {
  int index[MAX_RANK] = {0};
  for (int i = 0; i < scenario->rank; i++) {
    int d = view->permutation[view->order[i]];
    index[d] = view->starts[d] + n % view->extents[d];
    n /= view->extents[d];
  }
  int place = 0;
  for (int d = 0; d < scenario->rank; d++)
    place = place * scenario->extents[d] + index[d];
  return (size_t)place;
}

static void writeView(Harness *harness, Trial *trial, const Scenario *scenario, const View *view,
                      uint64_t *model) {
  const char *name = view == &scenario->fill ? "fill" : "patch";
  int first = view == &scenario->fill ? 0 : MAX_ELEMENTS;
  size_t bytes = typeBytes(scenario->type);
  for (int n = 0; n < product(view->extents, scenario->rank); n++)
    memcpy(&model[placeOf(scenario, view, n)], trial->input + (size_t)(first + n) * bytes, bytes);

  Phrase local = emitView(harness, trial, scenario, view, name);
  Phrase declared = emitOffsets(trial, scenario, view, name, first);
  Phrase offsets = tileType(scenario, view, &i32);
  Phrase tile = tileType(scenario, view, scenario->type);
  if (harnessBelow(harness, 4) == 0) {
    trialEmit(trial, "norm.async_copy %%x[%%%s_sum%d], %%%s_view %s : %s, %s", name, scenario->rank,
              name, declared.text, offsets.text, local.text);
    trialEmit(trial, "norm.async_commit\n  norm.async_wait 0");
    return;
  }
  trialEmit(trial, "%%%s = norm.load %%x[%%%s_sum%d] %s : %s -> %s", name, name, scenario->rank,
            declared.text, offsets.text, tile.text);
  trialEmit(trial, "norm.local_store %%%s, %%%s_view : %s, %s", name, name, tile.text, local.text);
}

static void readView(Harness *harness, Trial *trial, const Scenario *scenario,
                     const uint64_t *model) {
  const View *view = &scenario->read;
  size_t bytes = typeBytes(scenario->type);
  for (int n = 0; n < product(view->extents, scenario->rank); n++)
    memcpy(trial->expected + (size_t)n * bytes, &model[placeOf(scenario, view, n)], bytes);

  Phrase local = emitView(harness, trial, scenario, view, "read");
  Phrase declared = emitOffsets(trial, scenario, view, "read", 0);
  Phrase tile = tileType(scenario, view, scenario->type);
  trialEmit(trial, "%%read = norm.local_load %%read_view : %s -> %s", local.text, tile.text);
  trialEmit(trial, "norm.store %%read, %%y[%%read_sum%d] %s : %s, %s", scenario->rank,
            declared.text, tile.text, tileType(scenario, view, &i32).text);
}

static void tryScenario(Harness *harness, const Scenario *scenario, int number) {
  size_t bytes = typeBytes(scenario->type);
  Trial *trial = harnessBegin(harness, toolFormat("pair %d", number), bytes * 2 * MAX_ELEMENTS,
                              bytes * (size_t)product(scenario->read.extents, scenario->rank));
  trial->threads = scenario->threads;
  const char *element = scenario->type->name;
  trialEmit(trial, "%%x = norm.pointer_cast %%in : !norm.ptr<i8> -> !norm.ptr<%s>", element);
  trialEmit(trial, "%%y = norm.pointer_cast %%out : !norm.ptr<i8> -> !norm.ptr<%s>", element);
  trialEmit(trial, "%%buffer = norm.local_alloc : %s", localType(scenario, scenario->extents).text);
  uint64_t model[MAX_ELEMENTS] = {0};
  writeView(harness, trial, scenario, &scenario->fill, model);
  if (scenario->hasPatch)
    writeView(harness, trial, scenario, &scenario->patch, model);
  readView(harness, trial, scenario, model);
}

void tryLayouts(Harness *harness) {
  for (int number = 0; number < harness->layoutPairs;) {
    Scenario scenario;
    if (chooseScenario(harness, &scenario))
      tryScenario(harness, &scenario, number++);
  }
}
