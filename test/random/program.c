#include "program.h"

#include "steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// The domain

static int64_t drawSize(Random *random, int64_t most) {
  static const int widths[] = {64,   128,  256,  384,  768,   1024,  1152,
                               2048, 2880, 4096, 7168, 16384, 50257, 131072};
  int roll = randomIn(random, 0, 99);
  int bits = randomIn(random, 0, 63 - __builtin_clzll((uint64_t)most));
  int64_t size = randomIn(random, 1 << bits, 2 << bits);
  if (roll < 2)
    return 0;
  if (roll < 8)
    return 1;
  if (roll < 25)
    size = ((int64_t)1 << bits) + randomIn(random, -1, 1);
  else if (roll < 45)
    size = (size + 7) / 8 * 8;
  for (int attempt = 0; roll >= 75 && attempt < 3; attempt++) {
    int width = RANDOM_OF(random, widths);
    size = width <= most ? width : size;
  }
  return size < 1 ? 1 : (size > most ? most : size);
}

// Columns come first, so that they are the wide ones.
static void drawSizes(Writer *w) {
  int64_t room = w->recipe->maxElements;
  for (int turn = 0; turn < 2 * w->rank; turn++) {
    int d = w->rank - 1 - turn % w->rank;
    if ((w->columns >> d & 1) != (turn < w->rank))
      continue;
    Random random = recipeRandom(w->recipe, PART_SIZE + d);
    w->sizes[d] = drawSize(&random, room);
    room /= w->sizes[d] ? w->sizes[d] : 1;
    if (!recipeHas(w->recipe, PART_SIZE + d))
      w->sizes[d] = 2;
  }
  Random random = recipeRandom(w->recipe, PART_DYNAMIC_SIZES);
  int share = 50 * randomIn(&random, 0, 2);
  for (int d = 0; d < w->rank; d++)
    w->dynamic[d] = recipeHas(w->recipe, PART_DYNAMIC_SIZES) && randomChance(&random, share);
}

static void drawGroups(Writer *w) {
  static const int factors[] = {2, 3, 4, 8, 16, 32, 128};
  int dim = randomChance(&w->random, 60) ? w->rank - 1 : randomIn(&w->random, 0, w->rank - 1);
  int64_t factor = RANDOM_OF(&w->random, factors);
  int fixed = randomChance(&w->random, 50) ? DIM_MEMBER : DIM_GROUP;
  w->groupedDim = -1;
  if (randomChance(&w->random, 60) || w->sizes[dim] < factor)
    return;
  int other = DIM_GROUP + DIM_MEMBER - fixed;
  w->groupedDim = dim;
  w->sizes[fixed] = factor;
  w->sizes[other] = w->sizes[dim] / factor;
  w->sizes[dim] = w->sizes[other] * factor;
  w->dynamic[other] = w->dynamic[dim];
  if (w->columns >> dim & 1)
    w->columns |= 1U << DIM_MEMBER | 1U << DIM_GROUP;
  if (w->columns >> dim & 1)
    w->innerColumns = 1U << DIM_MEMBER;
  // The columns of a group norm.
  if (dim > 0 && !w->dynamic[DIM_GROUP] && randomChance(&w->random, 40))
    w->columns = w->innerColumns = (((1U << w->rank) - 2) & ~(1U << dim)) | 1U << DIM_MEMBER;
}

static void drawAnyDomain(Writer *w) {
  static const int ranks[] = {1, 2, 2, 2, 2, 3, 3, 3, 4};
  w->rank = RANDOM_OF(&w->random, ranks);
  w->columns = (unsigned)randomIn(&w->random, 1, (1 << w->rank) - 1);
  if (randomChance(&w->random, 60))
    w->columns = 1U << (w->rank - 1);
  w->innerColumns = w->columns & (unsigned)randomIn(&w->random, 0, (1 << w->rank) - 1);
  drawSizes(w);
  drawGroups(w);
}

// Shares out a number of elements among the dimensions in `dims`. Returns how many it gave.
static int64_t drawLayerSizes(Writer *w, unsigned dims, int64_t elements) {
  int64_t product = 1;
  for (int left = __builtin_popcount(dims); left > 0; left--) {
    int d = randomIn(&w->random, 0, DIM_COUNT - 1);
    while (!(dims >> d & 1))
      d = (d + 1) % DIM_COUNT;
    dims &= ~(1U << d);
    int64_t room = (elements + product - 1) / product;
    int64_t size = left > 1 ? drawSize(&w->random, room / 2 + 1) : room;
    int64_t grain = size > 6 && randomChance(&w->random, 60) ? 8 : 1;
    w->sizes[d] = size ? (size + grain - 1) / grain * grain : 1;
    product *= w->sizes[d];
  }
  return product;
}

// The sets are too large to stay in the kernel that uses them, and any dimensions make them up.
static void drawLayerDomain(Writer *w) {
  enum { LARGE_SET = 129 };
  w->rank = randomIn(&w->random, 2, MAX_DOMAIN_RANK);
  unsigned dims = (1U << w->rank) - 1;
  w->groupedDim = randomChance(&w->random, 45) ? randomIn(&w->random, 1, w->rank - 1) : -1;
  w->columns = (unsigned)randomIn(&w->random, 1, (int)dims);
  if (w->groupedDim >= 0) {
    dims = (dims & ~(1U << w->groupedDim)) | 1U << DIM_GROUP | 1U << DIM_MEMBER;
    w->columns = dims & ~(1U | 1U << DIM_GROUP);
  }
  w->innerColumns = w->columns;
  int64_t most = w->recipe->maxElements / LARGE_SET;
  int64_t sets = drawLayerSizes(w, dims & ~w->columns, 1 + drawSize(&w->random, most + 1));
  drawLayerSizes(w, w->columns,
                 LARGE_SET + drawSize(&w->random, w->recipe->maxElements / sets + 1));
  for (int d = 0; d < DIM_COUNT; d++)
    w->dynamic[d] = d < w->rank && d != w->groupedDim && randomChance(&w->random, 15) &&
                    recipeHas(w->recipe, PART_DYNAMIC_SIZES);
  if (w->groupedDim >= 0)
    w->sizes[w->groupedDim] = w->sizes[DIM_GROUP] * w->sizes[DIM_MEMBER];
}

static Value drawDomain(Writer *w) {
  static const NormElementType types[] = {NORM_BF16, NORM_BF16, NORM_F16, NORM_F32, NORM_F32};
  w->mixesAxes = randomChance(&w->random, w->isLayer ? 10 : 20);
  w->favourite = randomChance(&w->random, 2) ? NORM_F64 : RANDOM_OF(&w->random, types);
  if (w->isLayer)
    drawLayerDomain(w);
  else
    drawAnyDomain(w);
  return (Value){.element = w->favourite, .rank = w->rank, .dims = {0, 1, 2, 3}, .magnitude = 20};
}

// Results

// The first argument, where the program overwrites all of it or a slice.
typedef struct Target {
  Value value;
  Word slice;
} Target;

static void giveInPlace(Writer *w, const Target *target, Value value) {
  Input *input = &w->inputs[0];
  value = writeAligned(w, writeConversion(w, value, target->value.element), target->value);
  if (*target->slice.text)
    value = writeOp(w, value, "tensor.insert_slice %%v%d into %%v%d%s : %s into %s", value.id,
                    input->id, target->slice.text, typeOf(w, value).text, input->type.text);
  if (randomChance(&w->random, 85))
    input->overwrittenBy = w->resultCount;
  writerAddResult(w, value.id, input->type);
}

static void giveFlattened(Writer *w, Value value) {
  int64_t count = 1;
  bool dynamic = false;
  for (int i = 0; i < value.rank; i++) {
    count *= valueSize(w, value, i);
    dynamic = dynamic || valueIsDynamic(w, value, i);
  }
  Word type = wordOf("tensor<%sx%s>", dynamic ? "?" : wordOf("%lld", (long long)count).text,
                     normElementTypeGetName(value.element));
  Value flat = writeOp(w, value, "tensor.collapse_shape %%v%d [%s] : %s into %s", value.id,
                       axesList((1U << value.rank) - 1).text, typeOf(w, value).text, type.text);
  writerAddResult(w, flat.id, type);
}

// Every other element of a static dimension, or its second half.
static void giveSliced(Writer *w, Value value, int position) {
  int64_t sizes[MAX_VALUE_RANK] = {0};
  Word offsets = {""}, lengths = {""}, steps = {""};
  bool halves = randomChance(&w->random, 70);
  for (int i = 0; i < value.rank; i++) {
    const char *comma = i ? ", " : "";
    sizes[i] = valueSize(w, value, i) / (i == position ? 2 : 1);
    wordAppend(&offsets, "%s%" PRId64, comma, i == position && halves ? sizes[i] : 0);
    wordAppend(&steps, "%s%d", comma, i == position && !halves ? 2 : 1);
    if (valueIsDynamic(w, value, i))
      wordAppend(&lengths, "%s%%v%d", comma, writeSize(w, value, i));
    else
      wordAppend(&lengths, "%s%" PRId64, comma, sizes[i]);
  }
  Word type = typeWithSizes(w, value, sizes);
  Value slice = writeOp(w, value, "tensor.extract_slice %%v%d[%s] [%s] [%s] : %s to %s", value.id,
                        offsets.text, lengths.text, steps.text, typeOf(w, value).text, type.text);
  writerAddResult(w, slice.id, type);
}

static void giveConcatenated(Writer *w, Value value, int position) {
  int64_t sizes[MAX_VALUE_RANK] = {0};
  for (int i = 0; i < value.rank; i++)
    sizes[i] = valueSize(w, value, i) * (i == position ? 2 : 1);
  Value other = writeUnary(w, "arith.negf", value);
  Word piece = typeOf(w, value), type = typeWithSizes(w, value, sizes);
  Value both = writeOp(w, value, "tensor.concat dim(%d) %%v%d, %%v%d : (%s, %s) -> %s", position,
                       value.id, other.id, piece.text, piece.text, type.text);
  writerAddResult(w, both.id, type);
}

// Now and then a result overwrites a later argument just like it, as a residual sum does.
static void offerOverwrite(Writer *w, Value value) {
  for (Input *input = w->inputs + 1; input < w->inputs + w->inputCount; input++)
    if (input->rank == w->rank && !input->isSliced && input->overwrittenBy < 0 && !value.units &&
        !strcmp(input->type.text, typeOf(w, value).text) && valuePosition(value, DIM_GROUP) < 0 &&
        valuePosition(value, DIM_MEMBER) < 0 &&
        !memcmp(input->value.dims, value.dims, (size_t)value.rank * sizeof(int)) &&
        randomChance(&w->random, 30)) {
      input->overwrittenBy = w->resultCount;
      return;
    }
}

static bool giveView(Writer *w, Value value) {
  int roll = randomIn(&w->random, 0, 99), position = randomIn(&w->random, 0, value.rank - 1);
  bool canCut = !valueIsDynamic(w, value, position) && valueSize(w, value, position) > 1 &&
                valueCanBeSliced(w, value) && value.dims[position] != w->groupedDim &&
                !(w->halvedDims >> value.dims[position] & 1);
  if (roll < 6 && value.rank > 1)
    giveFlattened(w, value);
  else if (roll < 12 && canCut)
    giveSliced(w, value, position);
  else if (roll < 16)
    giveConcatenated(w, value, position);
  return roll < 16;
}

// Now and then one of the types of block scaling, if the result's layout `as` allows it.
static Value narrowedResult(Writer *w, Value value, Value as) {
  static const NormElementType types[] = {NORM_F4E2M1FN, NORM_F4E2M1FN, NORM_I4, NORM_F8E8M0FNU};
  if (!as.rank || valueSize(w, as, as.rank - 1) % 2 || !normElementTypeIsFloat(value.element) ||
      !randomChance(&w->random, 12))
    return value;
  w->evenDims |= 1U << as.dims[as.rank - 1];
  return writeCast(w, "norm.convert", value, RANDOM_OF(&w->random, types));
}

static void giveResult(Writer *w, Value value) {
  bool viewed = recipeHas(w->recipe, PART_RESULT_VIEWS);
  if (viewed && value.rank > 0 && giveView(w, value))
    return;
  Value swapped = value;
  if (viewed && value.rank > 1 && randomChance(&w->random, 6)) {
    swapped.dims[0] = value.dims[1];
    swapped.dims[1] = value.dims[0];
  } else if (viewed && w->isLayer && randomChance(&w->random, 30)) {
    swapped = valueShuffled(w, value);
  }
  value = writeTranspose(w, narrowedResult(w, value, swapped), swapped.dims);
  if (recipeHas(w->recipe, PART_IN_PLACE))
    offerOverwrite(w, value);
  writerAddResult(w, value.id, typeOf(w, value));
}

// What no step used, newest first, and now and then something that one did.
static void giveResults(Writer *w, const Target *target) {
  for (int i = w->listedCount - 1; i >= 0 && w->resultCount < MAX_RESULTS; i--) {
    Value value = writeCollapse(w, w->listed[i]);
    if (w->used[i] && !randomChance(&w->random, 10))
      continue;
    if (target && valueFitsIn(value, target->value) && value.id != target->value.id) {
      giveInPlace(w, target, value);
      target = NULL;
    } else {
      giveResult(w, value);
    }
  }
  if (w->resultCount == 0 && w->listedCount > 0)
    giveResult(w, w->listed[w->listedCount - 1]);
}

static void dropOmittedResults(Writer *w) {
  for (int i = w->resultCount - 1; i >= 0 && w->resultCount > 1; i--) {
    if (recipeHas(w->recipe, PART_RESULT + i))
      continue;
    memmove(&w->results[i], &w->results[i + 1], (size_t)(--w->resultCount - i) * sizeof(Result));
    for (Input *input = w->inputs; input < w->inputs + w->inputCount; input++)
      input->overwrittenBy =
          input->overwrittenBy == i ? -1 : input->overwrittenBy - (input->overwrittenBy > i);
  }
}

// The function

static Target drawTarget(Writer *w, Value domain) {
  Target target = {domain, {""}};
  if (randomChance(&w->random, 35) && valueCanBeSliced(w, domain)) {
    target.value = writeSlicedInput(w, domain, &target.slice);
    return target;
  }
  target.value = writePlainInput(w, domain);
  return target;
}

static void writeBody(Writer *w) {
  w->random = recipeRandom(w->recipe, PART_OUTLINE);
  int stepCount = randomIn(&w->random, 1, randomChance(&w->random, 30) ? MAX_STEPS : 5);
  w->isLayer = randomChance(&w->random, 33);
  stepCount = w->isLayer ? 1 + stepCount / 3 : stepCount;
  Value domain = drawDomain(w);
  w->random = recipeRandom(w->recipe, PART_IN_PLACE);
  bool inPlace = recipeHas(w->recipe, PART_IN_PLACE) && randomChance(&w->random, 20);
  Target target = inPlace ? drawTarget(w, domain) : (Target){writeInput(w, domain), {""}};
  writerList(w, target.value);
  for (int i = 0; i < stepCount; i++) {
    w->random = recipeRandom(w->recipe, PART_STEP + i);
    if (!recipeHas(w->recipe, PART_STEP + i))
      continue;
    if (randomChance(&w->random, w->isLayer ? 60 : 5))
      writeLayerStep(w);
    else
      writeStep(w);
  }
  w->random = recipeRandom(w->recipe, PART_RESULT);
  giveResults(w, inPlace ? &target : NULL);
  dropOmittedResults(w);
}

static void printResultTypes(FILE *out, const Writer *w) {
  for (int i = 0; i < w->resultCount; i++)
    (void)fprintf(out, "%s%s", i ? ", " : "", w->results[i].type.text);
}

// True bounds and divisors of the first argument's sizes.
static void printFacts(FILE *out, const Writer *w) {
  Random random = recipeRandom(w->recipe, PART_FACTS);
  if (!recipeHas(w->recipe, PART_FACTS) || randomChance(&random, 70))
    return;
  (void)fputs(" attributes {norm.facts = [", out);
  for (int i = 0; i < w->inputs[0].rank; i++) {
    int64_t size = w->inputs[0].sizes[i];
    (void)fprintf(out, "%s\"size(arg0, %d) <= %" PRId64 "\"", i ? ", " : "", i,
                  size * randomIn(&random, 1, 3));
    if (size > 0 && randomChance(&random, 50))
      (void)fprintf(out, ", \"size(arg0, %d) %% %" PRId64 " == 0\"", i, size & -size);
  }
  (void)fputs("]}", out);
}

static void printFunction(FILE *out, const Writer *w, const char *body) {
  (void)fputs("func.func @random(", out);
  for (int i = 0; i < w->inputCount; i++) {
    const Input *input = &w->inputs[i];
    (void)fprintf(out, "%s%%v%d: %s", i ? ", " : "", input->id, input->type.text);
    if (input->overwrittenBy >= 0)
      (void)fprintf(out, " {norm.overwritten_by = %d}", input->overwrittenBy);
  }
  (void)fputs(") -> (", out);
  printResultTypes(out, w);
  (void)fputc(')', out);
  printFacts(out, w);
  (void)fprintf(out, " {\n%s  return ", body);
  for (int i = 0; i < w->resultCount; i++)
    (void)fprintf(out, "%s%%v%d", i ? ", " : "", w->results[i].id);
  (void)fputs(" : ", out);
  printResultTypes(out, w);
  (void)fputs("\n}\n", out);
}

void randomProgramCreate(const Recipe *recipe, RandomProgram *out_program) {
  char *body = NULL;
  size_t length = 0;
  Writer w = {.recipe = recipe, .body = open_memstream(&body, &length)};
  out_program->text = NULL;
  if (!w.body)
    return;
  writeBody(&w);
  FILE *out = fclose(w.body) == 0 ? open_memstream(&out_program->text, &length) : NULL;
  if (out) {
    printFunction(out, &w, body);
    (void)fclose(out);
  }
  free(body);
  memcpy(out_program->inputs, w.inputs, sizeof w.inputs);
  out_program->inputCount = w.inputCount;
  out_program->freeDims = 0;
  for (int d = 0; d < w.rank; d++)
    out_program->freeDims |= (unsigned)(w.dynamic[d] && d != w.groupedDim && !(w.evenDims >> d & 1))
                             << d;
  out_program->mixesAxes = w.mixesAxes;
  out_program->rotates = w.halvedDims != 0 || w.movesElements;
  out_program->isLayer = w.isLayer;
  out_program->resultCount = w.resultCount;
}
