// The steps that write a layer out in elementwise ops and reductions, in the several ways that
// front ends do, so that the compiler must find its structure.
#include "steps.h"

#include <inttypes.h>

// A value in f32 or wider, with its groups apart, and the positions to reduce.
typedef struct Data {
  Value x;
  unsigned axes;
  NormElementType given;
} Data;

static Data takeData(Writer *w) {
  Value x = writeTamed(w, takeWide(w), 1000);
  Data data = {.given = x.element};
  x = writeConversion(w, x, x.element == NORM_F64 ? NORM_F64 : NORM_F32);
  bool reducesPartOfGroups = w->columns >> DIM_GROUP == 2;
  data.x = reducesPartOfGroups ? writeExpansion(w, x) : x;
  data.axes = drawAxes(w, data.x);
  return data;
}

static Value writeFast(Writer *w, const char *op, Value a) {
  return writeOp(w, a, "%s %%v%d%s : %s", op, a.id, chance(w, 50) ? " fastmath<afn>" : "",
                 typeOf(w, a).text);
}

static Value writeWithSmall(Writer *w, const char *op, Value large, Value small) {
  return writeBinary(w, op, large, writeAligned(w, small, large));
}

static Value writeWithNumber(Writer *w, const char *op, Value a, double number) {
  Value scalar =
      writeOp(w, a, "arith.constant %.17e : %s", number, normElementTypeGetName(a.element));
  return writeBinary(w, op, a, writeSplat(w, scalar.id, a));
}

// A mean, or a sum that is divided by the count or multiplied by its reciprocal.
static Value writeMean(Writer *w, Value a, unsigned axes) {
  double count = countAlong(w, a, axes);
  if (count == 0 || chance(w, 60))
    return writeReduction(w, "mean", a, axes);
  Value sum = writeReduction(w, "sum", a, axes);
  bool divides = chance(w, 50);
  return writeWithNumber(w, divides ? "arith.divf" : "arith.mulf", sum,
                         divides ? count : 1 / count);
}

static Value writeSquare(Writer *w, Value a) {
  return chance(w, 80) ? writeBinary(w, "arith.mulf", a, a) : writeWithNumber(w, "math.powf", a, 2);
}

typedef struct Normalized {
  Value y, rstd;
} Normalized;

static Normalized writeNormalized(Writer *w, Data data, bool centres) {
  Value x = data.x;
  if (centres && chance(w, 25))
    x = writeWithNumber(w, "arith.addf", x, 1 << randomIn(&w->random, 4, 12));
  if (centres) {
    Value mean = writeMean(w, x, data.axes);
    if (chance(w, 20))
      writerAddResult(w, mean.id, typeOf(w, mean));
    x = writeWithSmall(w, "arith.subf", x, mean);
  }
  Value variance = writeMean(w, writeSquare(w, x), data.axes);
  if (chance(w, 30))
    writerAddResult(w, variance.id, typeOf(w, variance));
  Value rstd = writeFast(w, "math.rsqrt", writeWithNumber(w, "arith.addf", variance, 1e-5));
  return (Normalized){withMagnitude(writeWithSmall(w, "arith.mulf", x, rstd), 100), rstd};
}

// The positions that a weight does not vary along: all but the channels, or any.
static unsigned drawWeightless(Writer *w, Value x) {
  unsigned channels = positionsOf(x, 1U << DIM_GROUP | 1U << DIM_MEMBER);
  if (!channels || chance(w, 20))
    channels = 1U << randomIn(&w->random, 0, x.rank - 1);
  return allPositions(x) & ~channels;
}

// Of the shape of `like`, from a new argument that lacks the positions in `axes`.
static Value writeArgument(Writer *w, Value like, unsigned axes) {
  if (!writerHasRoom(w))
    return writeConstant(w, 1.5, like);
  Value shape = valueWithElement(valueReduced(like, axes, false), drawType(w));
  return writeAligned(w, writeConversion(w, writeInput(w, shape), like.element), like);
}

static Value writeWeighted(Writer *w, Value a, unsigned weightless) {
  return withMagnitude(writeBinary(w, "arith.mulf", a, writeArgument(w, a, weightless)),
                       20 * a.magnitude);
}

static void listAsGiven(Writer *w, Data data, Value y) {
  y = chance(w, 70) ? writeCollapse(w, y) : y;
  writerList(w, chance(w, 60) ? writeConversion(w, y, data.given) : y);
}

static void stepWrittenNorm(Writer *w) {
  Data data = takeData(w);
  Value y = writeNormalized(w, data, chance(w, 80)).y;
  listAsGiven(w, data, chance(w, 70) ? writeWeighted(w, y, drawWeightless(w, y)) : y);
}

static void giveWeightGradient(Writer *w, Value terms, unsigned weightless) {
  if (weightless && chance(w, 75))
    giveAcrossRows(w, withMagnitude(writeCollapse(w, writeReduction(w, "sum", terms, weightless)),
                                    2000 * countAlong(w, terms, weightless)));
}

// With g = dy * w: dx = rstd * (g - mean(g) - y * mean(g * y)), dw = sum(dy * y), db = sum(dy).
static void stepWrittenNormBackward(Writer *w) {
  Data data = takeData(w);
  bool centres = chance(w, 80);
  Normalized norm = writeNormalized(w, data, centres);
  unsigned weightless = drawWeightless(w, norm.y);
  Value dy = writeArgument(w, norm.y, 0), g = writeWeighted(w, dy, weightless);
  Value slope = writeMean(w, writeBinary(w, "arith.mulf", g, norm.y), data.axes);
  Value dx = writeBinary(w, "arith.subf", g, writeWithSmall(w, "arith.mulf", norm.y, slope));
  if (centres)
    dx = writeWithSmall(w, "arith.subf", dx, writeMean(w, g, data.axes));
  giveWeightGradient(w, writeBinary(w, "arith.mulf", dy, norm.y), weightless);
  giveWeightGradient(w, dy, weightless);
  listAsGiven(w, data, withMagnitude(writeWithSmall(w, "arith.mulf", dx, norm.rstd), 1e6));
}

static void stepWrittenSoftmax(Writer *w) {
  Data data = takeData(w);
  Value x = data.x;
  if (chance(w, 20)) {
    Value mask = writeCondition(w, x);
    Value low = writeWithNumber(w, "arith.divf", writeConstant(w, -1, x), 0);
    x = writeOp(w, x, "arith.select %%v%d, %%v%d, %%v%d : %s, %s", mask.id, x.id, low.id,
                typeOf(w, mask).text, typeOf(w, x).text);
  }
  Value shifted = writeWithSmall(w, "arith.subf", x, writeReduction(w, "max", x, data.axes));
  Value powers = writeFast(w, "math.exp", shifted);
  Value sum = writeReduction(w, "sum", powers, data.axes);
  if (chance(w, 20))
    writerAddResult(w, sum.id, typeOf(w, sum));
  Value y = chance(w, 65) ? writeWithSmall(w, "arith.divf", powers, sum)
                          : writeWithSmall(w, "arith.subf", shifted, writeFast(w, "math.log", sum));
  listAsGiven(w, data, withMagnitude(y, 2 * x.magnitude + 20));
}

// One half of the last dimension, which is static. The caller has halved its size in the domain.
static Value writeHalf(Writer *w, Value whole, Word type, const int *sizes, bool isHigh) {
  Word offsets = {""}, lengths = {""}, steps = {""};
  for (int i = 0; i < whole.rank; i++) {
    const char *comma = i ? ", " : "";
    int64_t size = valueSize(w, whole, i);
    wordAppend(&offsets, "%s%" PRId64, comma, isHigh && i == whole.rank - 1 ? size : 0);
    wordAppend(&steps, "%s1", comma);
    if (valueIsDynamic(w, whole, i))
      wordAppend(&lengths, "%s%%v%d", comma, sizes[i]);
    else
      wordAppend(&lengths, "%s%" PRId64, comma, size);
  }
  return writeOp(w, whole, "tensor.extract_slice %%v%d[%s] [%s] [%s] : %s to %s", whole.id,
                 offsets.text, lengths.text, steps.text, type.text, typeOf(w, whole).text);
}

static Value writeMix(Writer *w, const char *op, Value a, Value cos, Value b, Value sin) {
  Value first = writeBinary(w, "arith.mulf", a, cos), second = writeBinary(w, "arith.mulf", b, sin);
  return writeBinary(w, op, first, second);
}

// The last dimension has half its size for as long as the halves are worked on.
static Value writeRotation(Writer *w, Value y) {
  int last = y.rank - 1, sizes[MAX_VALUE_RANK] = {0};
  for (int i = 0; i < last; i++)
    sizes[i] = valueIsDynamic(w, y, i) ? writeSize(w, y, i) : 0;
  Word type = typeOf(w, y);
  w->sizes[y.dims[last]] /= 2;
  Value low = writeHalf(w, y, type, sizes, false), high = writeHalf(w, y, type, sizes, true);
  unsigned shared = (unsigned)randomIn(&w->random, 0, (int)allPositions(y)) >> 1;
  Value cos = writeArgument(w, low, shared), sin = writeArgument(w, low, shared);
  Value first = writeMix(w, "arith.subf", low, cos, high, sin);
  Value second = writeMix(w, "arith.addf", high, cos, low, sin);
  Word half = typeOf(w, y);
  w->sizes[y.dims[last]] *= 2;
  w->halvedDims |= 1U << y.dims[last];
  return writeOp(w, withMagnitude(y, 40 * y.magnitude),
                 "tensor.concat dim(%d) %%v%d, %%v%d : (%s, %s) -> %s", last, first.id, second.id,
                 half.text, half.text, type.text);
}

static void stepNormAndRotate(Writer *w) {
  Data data = takeData(w);
  Value y = writeNormalized(w, data, chance(w, 25)).y;
  int last = y.rank - 1;
  y = chance(w, 70) ? writeWeighted(w, y, allPositions(y) >> 1) : y;
  bool hasHalves = valueCanBeSliced(w, y) && !valueIsDynamic(w, y, last) &&
                   valueSize(w, y, last) % 2 == 0 && y.dims[last] != w->groupedDim;
  listAsGiven(w, data, hasHalves ? writeRotation(w, y) : y);
}

void writeLayerStep(Writer *w) {
  static void (*const steps[])(Writer *) = {
      stepWrittenNorm,    stepWrittenNorm,    stepWrittenNormBackward, stepWrittenNormBackward,
      stepWrittenSoftmax, stepWrittenSoftmax, stepNormAndRotate};
  RANDOM_OF(&w->random, steps)(w);
}
