// The steps with indices, selection, scans, combiners, loops and random numbers.
#include "steps.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WIDEST_FOR_ANY_K = 1024 };

static int drawPosition(Writer *w, Value a) {
  unsigned axes = chance(w, 60) ? drawAxes(w, a) : allPositions(a);
  int position = randomIn(&w->random, 0, a.rank - 1);
  while (!(axes >> position & 1))
    position = (position + 1) % a.rank;
  return position;
}

static Word typeWithSize(const Writer *w, Value a, int position, int64_t size) {
  int64_t sizes[MAX_VALUE_RANK] = {0};
  for (int i = 0; i < a.rank; i++)
    sizes[i] = i == position ? size : valueSize(w, a, i);
  return typeWithSizes(w, a, sizes);
}

// Gathers and scatters

// A new argument like `a`, with a size of its own at one position.
static Input *addTable(Writer *w, Value a, int position, int64_t size) {
  Value fixed = valueReduced(a, 1U << position, true);
  writePlainInput(w, fixed);
  Input *table = &w->inputs[w->inputCount - 1];
  table->sizes[position] = size;
  table->type = typeWithSize(w, chance(w, 50) ? a : fixed, position, size);
  table->isSliced = true;
  return table;
}

static Input *drawTable(Writer *w, Value a, int position) {
  int64_t extra = randomIn(&w->random, 1, 5);
  return addTable(w, a, position, extra + (chance(w, 70) ? valueSize(w, a, position) : 0));
}

typedef struct Indices {
  Value value;
  Word clauses; ///< From `axes` to the mask.
  bool mayBeBad;
} Indices;

static Value writeBadIndex(Writer *w, Value like) {
  int bits = 8 * (int)normElementTypeGetSize(like.element);
  int64_t largest = INT64_MAX >> (64 - bits), bad[] = {-1, -100, largest, -largest - 1};
  Value number =
      writeOp(w, like, "arith.constant %" PRId64 " : i%d", RANDOM_OF(&w->random, bad), bits);
  return writeSplat(w, number.id, like);
}

// For an access that moves `moved`. Some indices may be out of range, perhaps under a mask.
static Indices writeIndices(Writer *w, Value moved, int position, bool isAligned) {
  static const NormElementType types[] = {NORM_I64, NORM_I64, NORM_I32,
                                          NORM_I32, NORM_I16, NORM_I8};
  Value shape =
      isAligned ? moved : valueReduced(moved, allPositions(moved) & ~(1U << position), false);
  Indices indices = {writeInput(w, valueWithElement(shape, RANDOM_OF(&w->random, types))),
                     wordOf("axes [%d]%s", position, isAligned ? " aligned" : ""), false};
  if (chance(w, 55))
    return indices;
  Value isGood = writeInput(w, valueWithElement(shape, NORM_I1));
  Value bad = writeBadIndex(w, indices.value);
  indices.value = writeOp(w, indices.value, "arith.select %%v%d, %%v%d, %%v%d : %s, %s", isGood.id,
                          indices.value.id, bad.id, typeOf(w, isGood).text, typeOf(w, bad).text);
  indices.mayBeBad = chance(w, 50);
  if (!indices.mayBeBad)
    wordAppend(&indices.clauses, " mask(%%v%d : %s)", isGood.id, typeOf(w, isGood).text);
  return indices;
}

static Value writeGather(Writer *w, int source, Word type, Indices indices, Value result) {
  const char *element = normElementTypeGetName(result.element);
  if (indices.mayBeBad || chance(w, 10))
    wordAppend(&indices.clauses, " fill(%%v%d : %s)",
               writeOp(w, result, "arith.constant -2.0 : %s", element).id, element);
  return writeOp(w, result, "norm.gather %%v%d[%%v%d] %s : %s, %s -> %s", source, indices.value.id,
                 indices.clauses.text, type.text, typeOf(w, indices.value).text,
                 typeOf(w, result).text);
}

static void stepGatherFromTable(Writer *w, Value a) {
  int position = drawPosition(w, a);
  const Input *table = drawTable(w, a, position);
  Indices indices = writeIndices(w, a, position, chance(w, 30));
  Value gathered = writeGather(w, table->id, table->type, indices, withMagnitude(a, 20));
  writerList(w, withMagnitude(writeBinary(w, "arith.addf", a, gathered), a.magnitude + 20));
}

// One element of each row, as a loss takes its label's.
static void stepPick(Writer *w, Value a) {
  int position = drawPosition(w, a);
  Value picked = valueReduced(a, 1U << position, chance(w, 30));
  Indices indices = writeIndices(w, picked, position, true);
  indices.mayBeBad |= valueSize(w, a, position) == 0 || valueIsDynamic(w, a, position);
  writerList(w, writeGather(w, a.id, typeOf(w, a), indices, picked));
  writerList(w, a);
}

// From a computed value, in another order.
static void stepShuffle(Writer *w, Value a) {
  int position = drawPosition(w, a);
  Indices indices = writeIndices(w, a, position, chance(w, 50));
  indices.mayBeBad |= valueIsDynamic(w, a, position);
  w->movesElements = true;
  Value gathered = writeGather(w, a.id, typeOf(w, a), indices, a);
  writerList(w, withMagnitude(writeBinary(w, "arith.subf", gathered, a), 2 * a.magnitude + 2));
}

// A slice at a loaded offset, which may run backwards. It is read, or else replaced in place.
static void stepWindow(Writer *w, Value a) {
  int position = drawPosition(w, a);
  int64_t size = valueSize(w, a, position);
  if (valueIsDynamic(w, a, position) || !valueCanBeSliced(w, a) || w->resultCount == MAX_RESULTS)
    return;
  static const int strides[] = {1, 1, 1, 2, -1, -2};
  int stride = RANDOM_OF(&w->random, strides);
  Input *table = addTable(w, a, position, abs(stride) * size + randomIn(&w->random, 0, 9));
  Value start = writePlainInput(w, (Value){.element = NORM_I64});
  start = writeOp(w, start, "tensor.extract %%v%d[] : tensor<i64>", start.id);
  start = writeOp(w, start, "arith.index_cast %%v%d : i64 to index", start.id);
  Word offsets = {""}, sizes = {""}, steps = {""};
  for (int i = 0; i < a.rank; i++) {
    const char *comma = i ? ", " : "";
    wordAppend(&offsets, "%s%s", comma, i == position ? wordOf("%%v%d", start.id).text : "0");
    wordAppend(&steps, "%s%d", comma, i == position ? stride : 1);
    if (valueIsDynamic(w, a, i))
      wordAppend(&sizes, "%s%%v%d", comma, writeSize(w, a, i));
    else
      wordAppend(&sizes, "%s%" PRId64, comma, valueSize(w, a, i));
  }
  Word slice = wordOf("[%s] [%s] [%s]", offsets.text, sizes.text, steps.text);
  if (chance(w, 50)) {
    Value read = writeOp(w, a, "tensor.extract_slice %%v%d%s : %s to %s", table->id, slice.text,
                         table->type.text, typeOf(w, a).text);
    writerList(w, withMagnitude(writeBinary(w, "arith.addf", a, read), a.magnitude + 20));
    return;
  }
  Value result = writeOp(w, a, "tensor.insert_slice %%v%d into %%v%d%s : %s into %s", a.id,
                         table->id, slice.text, typeOf(w, a).text, table->type.text);
  table->overwrittenBy = w->resultCount;
  writerAddResult(w, result.id, table->type);
}

// As front ends write a look-up.
static void stepExtract(Writer *w, Value a) {
  const Input *table = drawTable(w, valueReduced(a, allPositions(a) >> 1, false), 0);
  Value ids = writeInput(w, valueWithElement(a, NORM_I32));
  int id = w->nextId++;
  const char *element = normElementTypeGetName(a.element);
  writerList(w, writeOp(w, withMagnitude(a, 20),
                        "linalg.map ins(%%v%d : %s) outs(%%v%d : %s) (%%i%d: i32, %%o%d: %s) {\n"
                        "    %%j%d = arith.index_cast %%i%d : i32 to index\n"
                        "    %%e%d = tensor.extract %%v%d[%%j%d] : %s\n"
                        "    linalg.yield %%e%d : %s\n  }",
                        ids.id, typeOf(w, ids).text, a.id, typeOf(w, a).text, id, id, element, id,
                        id, id, table->id, id, table->type.text, id, element));
  writerList(w, a);
}

static void stepScatter(Writer *w, Value a) {
  if (w->resultCount == MAX_RESULTS)
    return;
  int position = drawPosition(w, a);
  Input *dest = drawTable(w, a, position);
  Indices indices = writeIndices(w, a, position, chance(w, 25));
  Value result =
      writeOp(w, a, "norm.scatter %%v%d into %%v%d[%%v%d] %s%s : %s into %s, %s", a.id, dest->id,
              indices.value.id, indices.clauses.text, indices.mayBeBad ? " skip" : "",
              typeOf(w, a).text, dest->type.text, typeOf(w, indices.value).text);
  dest->overwrittenBy = chance(w, 85) ? w->resultCount : -1;
  writerAddResult(w, result.id, dest->type);
  Value largest = withMagnitude(valueReduced(a, 1U << position, false), a.magnitude + 20);
  if (chance(w, 20)) // Of what it overwrites, or of what it leaves.
    writerList(w, writeOp(w, largest, "norm.reduce max(%%v%d) axes [%d] : (%s) -> %s",
                          chance(w, 50) ? dest->id : result.id, position, dest->type.text,
                          typeOf(w, largest).text));
}

static void stepReverse(Writer *w, Value a) {
  unsigned axes = (unsigned)randomIn(&w->random, 1, (int)allPositions(a));
  w->movesElements = true;
  writerList(w, writeOp(w, a, "norm.reverse %%v%d axes %s : %s", a.id, axesList(axes).text,
                        typeOf(w, a).text));
}

// Selection

static void stepArg(Writer *w, Value a) {
  unsigned axes = drawAxes(w, a);
  if (countAlong(w, a, axes) == 0)
    return;
  Value value = writerNewValue(w, valueReduced(a, axes, chance(w, 30)));
  Value index = writerNewValue(w, valueWithElement(value, chance(w, 50) ? NORM_I32 : NORM_I64));
  writeLine(w, "%%v%d, %%v%d = norm.%s %%v%d axes %s : %s -> %s values(%s)", index.id, value.id,
            chance(w, 65) ? "argmax" : "argmin", a.id, axesList(axes).text, typeOf(w, a).text,
            typeOf(w, index).text, typeOf(w, value).text);
  writerAddResult(w, index.id, typeOf(w, index));
  if (chance(w, 50))
    writerList(w, value);
  if (!(axes & (axes - 1)) && chance(w, 40)) {
    Value other = writeOperand(w, a);
    Indices found = {index, wordOf("axes %s aligned", axesList(axes).text), false};
    writerList(w, writeGather(w, other.id, typeOf(w, other), found,
                              withMagnitude(value, other.magnitude)));
  }
  if (chance(w, 30))
    writerList(
        w, withMagnitude(writeCast(w, "arith.sitofp", index, NORM_F32), countAlong(w, a, axes)));
}

static void stepTopK(Writer *w, Value a) {
  int position = __builtin_ctz(drawAxes(w, a));
  int64_t size = valueSize(w, a, position);
  int most = size <= WIDEST_FOR_ANY_K && !valueIsDynamic(w, a, position) && chance(w, 30) ? 32 : 4;
  if (size == 0)
    return;
  int k = randomIn(&w->random, 1, size < most ? (int)size : most);
  Value top = writerNewValue(w, valueReduced(a, 1U << position, true));
  Value indices = writerNewValue(w, valueWithElement(top, chance(w, 50) ? NORM_I32 : NORM_I64));
  Word type = typeWithSize(w, top, position, k), indexType = typeWithSize(w, indices, position, k);
  writeLine(w, "%%v%d, %%v%d = norm.top_k %%v%d axes [%d]%s : %s -> %s, %s", top.id, indices.id,
            a.id, position, chance(w, 25) ? " smallest" : "", typeOf(w, a).text, type.text,
            indexType.text);
  if (chance(w, 70))
    writerAddResult(w, indices.id, indexType);
  if (chance(w, 50))
    writerAddResult(w, top.id, type);
  Value mean = valueReduced(a, 1U << position, false);
  writerList(w, writeOp(w, mean, "norm.reduce mean(%%v%d) axes [%d] : (%s) -> %s", top.id, position,
                        type.text, typeOf(w, mean).text));
}

// Scans, combiners and loops

static void stepScan(Writer *w, Value a) {
  static const char *const kinds[] = {"sum", "sum", "sum", "max", "min", "logsumexp"};
  int position = drawPosition(w, a);
  double count = 1 + (double)valueSize(w, a, position);
  bool isInteger = chance(w, 15), multiplies = !isInteger && chance(w, 12);
  const char *kind = multiplies ? "product" : kinds[randomIn(&w->random, 0, isInteger ? 4 : 5)];
  a = multiplies ? writeFactors(w, a, count) : a;
  a = isInteger ? writeCast(w, "norm.convert", writeTamed(w, a, 100), NORM_I32) : a;
  bool widens =
      !isInteger && (chance(w, 30) || (a.element == NORM_F16 && a.magnitude * count > 6e4));
  Value result =
      withMagnitude(valueWithElement(a, widens ? NORM_F32 : a.element), a.magnitude * count);
  result = writeOp(w, result, "norm.scan %s(%%v%d) axes [%d]%s%s : %s -> %s", kind, a.id, position,
                   chance(w, 35) ? " reverse" : "", chance(w, 25) ? " exclusive" : "",
                   typeOf(w, a).text, typeOf(w, result).text);
  w->movesElements = true;
  writerList(w, isInteger ? withMagnitude(writeCast(w, "arith.sitofp", result, NORM_F32), 2e9)
                          : result);
}

// The largest of one value, with the sum of another, or with the largest of that one among the
// ties.
static void stepCombine(Writer *w, Value a) {
  a = writeConversion(w, a, NORM_F32);
  Value b = writeTamed(w, writeOperand(w, a), 1e6);
  unsigned axes = drawAxes(w, a);
  bool sums = chance(w, 50);
  Value top = writerNewValue(w, valueReduced(a, axes, chance(w, 30)));
  Value other = writerNewValue(w, withMagnitude(top, b.magnitude * countAlong(w, a, axes)));
  writeLine(w,
            "%%v%d, %%v%d = norm.reduce combine(%%v%d, %%v%d) identity [0xFF800000 : f32, %s : "
            "f32] axes %s",
            top.id, other.id, a.id, b.id, sums ? "0.0" : "0xFF800000", axesList(axes).text);
  writeLine(w, "    : (%s, %s) -> (%s, %s) {", typeOf(w, a).text, typeOf(w, b).text,
            typeOf(w, top).text, typeOf(w, other).text);
  writeLine(w, "^bb0(%%a0: f32, %%b0: f32, %%a1: f32, %%b1: f32):");
  writeLine(w, "  %%a = arith.maximumf %%a0, %%a1 : f32");
  if (sums)
    writeLine(w, "  %%b = arith.addf %%b0, %%b1 : f32");
  else
    writeLine(w, "  %%none = arith.constant 0xFF800000 : f32\n"
                 "    %%has0 = arith.cmpf oeq, %%a0, %%a : f32\n"
                 "    %%has1 = arith.cmpf oeq, %%a1, %%a : f32\n"
                 "    %%c0 = arith.select %%has0, %%b0, %%none : f32\n"
                 "    %%c1 = arith.select %%has1, %%b1, %%none : f32\n"
                 "    %%b = arith.maximumf %%c0, %%c1 : f32");
  writeLine(w, "  norm.yield %%a, %%b : f32, f32\n  }");
  writerList(w, top);
  writerList(w, other);
}

static void stepLoop(Writer *w, Value a) {
  int bounds[3] = {0, randomIn(&w->random, 0, 3), 1};
  for (int i = 0; i < 3; i++)
    bounds[i] = writeOp(w, a, "arith.constant %d : index", bounds[i]).id;
  Value carried = writerNewValue(w, a);
  Value result =
      writeOp(w, withMagnitude(a, a.magnitude + 2),
              "scf.for %%i%d = %%v%d to %%v%d step %%v%d iter_args(%%v%d = %%v%d) -> %s {",
              carried.id, bounds[0], bounds[1], bounds[2], carried.id, a.id, typeOf(w, a).text);
  Value next = writeUnary(w, "math.tanh", carried);
  if (chance(w, 60)) {
    Value mean = writeReduction(w, "mean", next, drawAxes(w, a));
    next = writeBinary(w, "arith.subf", next, writeAligned(w, mean, next));
  }
  writeLine(w, "scf.yield %%v%d : %s\n  }", next.id, typeOf(w, a).text);
  writerList(w, result);
}

static void stepRandom(Writer *w, Value a) {
  bool isScalar = chance(w, 40), givesBits = chance(w, 20);
  int seed = isScalar ? writeScalarInput(w, NORM_I64)
                      : writePlainInput(w, (Value){.element = NORM_I64}).id;
  Word offset =
      chance(w, 25) ? wordOf(" offset(%%v%d : i64)", writeScalarInput(w, NORM_I64)) : (Word){""};
  Value drawn = withMagnitude(valueWithElement(a, givesBits ? NORM_I32 : NORM_F32), 1);
  drawn = writeOp(w, drawn, "norm.random %%v%d%s like %%v%d : %s, %s -> %s", seed, offset.text,
                  a.id, isScalar ? "i64" : "tensor<i64>", typeOf(w, a).text, typeOf(w, drawn).text);
  if (givesBits)
    writerAddResult(w, drawn.id, typeOf(w, drawn));
  writerList(w,
             givesBits ? a : writeBinary(w, "arith.mulf", a, writeConversion(w, drawn, a.element)));
}

void stepWithIndices(Writer *w) {
  static void (*const steps[])(Writer *w, Value a) = {stepGatherFromTable,
                                                      stepGatherFromTable,
                                                      stepPick,
                                                      stepShuffle,
                                                      stepWindow,
                                                      stepExtract,
                                                      stepScatter,
                                                      stepScatter,
                                                      stepReverse,
                                                      stepArg,
                                                      stepTopK,
                                                      stepScan,
                                                      stepScan,
                                                      stepCombine,
                                                      stepLoop,
                                                      stepRandom};
  int choice = randomIn(&w->random, 0, COUNT_OF(steps) - 1);
  if (writerHasRoom(w))
    steps[choice](w, takeWide(w));
}
