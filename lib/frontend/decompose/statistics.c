#include "lib/frontend/decompose/statistics.h"

#include <float.h>
#include <math.h>

// Up to this many deviations from zero, a mean's rounding error does no harm. Beside the steps of a
// 16-bit input that is much further, and short rows of those often have little spread.
static double harmlessOffset(const Frame *f) {
  return typeBits(valueElementType(f->source)) <= 16 ? 256 : 16;
}

// Powers of two, for a compute type.
typedef struct Scales {
  double smallestNormal;
  double down;  // After it, 2^40 squares of any size add up without overflow.
  double up;    // After it, the square of the least denormal is normal.
  double least; // From this variance + eps on, what underflow takes does not count.
  double boost;
  int mantissaBits;
} Scales;

static const Scales f32Scales = {FLT_MIN, 0x1p-86, 0x1p96, 0x1p-42, 0x1p64, 23};
static const Scales f64Scales = {DBL_MIN, 0x1p-534, 0x1p573, 0x1p-340, 0x1p512, 52};

typedef struct Context {
  const Frame *f;
  Builder *b;
  const StatisticsRequest *request;
  const Scales *scales;
  MlirValue eps;  // A scalar, in f64 if the compute type might not hold it.
  bool mayVanish; // eps may be too small to hide squares that underflow.
} Context;

// One way's numbers for a row: normalized = (x * factor - shift) * scale - offset. A null one is
// left out.
typedef struct Numbers {
  MlirValue factor, shift, scale, offset;
  MlirValue mean, projection;
  Boosted rstd;
} Numbers;

static MlirValue timesNumber(const Context *c, MlirValue x, double number) {
  return number == 1 ? x : buildMul(c->b, x, frameConstant(c->f, number, x));
}

static MlirValue compareWith(const Context *c, FloatPredicate predicate, MlirValue x,
                             double number) {
  return buildCompareFloat(c->b, predicate, x, frameConstant(c->f, number, x));
}

static MlirValue isFinite(const Context *c, MlirValue x) {
  return compareWith(c, FLOAT_OLT, buildUnary(c->b, "math.absf", x), INFINITY);
}

static MlirValue finiteOr(const Context *c, MlirValue x, MlirValue otherwise) {
  return buildSelect(c->b, isFinite(c, x), x, otherwise);
}

static MlirValue clamp(const Context *c, MlirValue x, MlirValue low, MlirValue high) {
  return buildBinary(c->b, "arith.minimumf", buildBinary(c->b, "arith.maximumf", x, low), high);
}

static MlirValue meanOfProducts(const Context *c, MlirValue x, MlirValue y) {
  return frameReduce(c->f, REDUCE_MEAN, frameMul(c->f, x, y));
}

static MlirValue plusEps(const Context *c, MlirValue variance) {
  MlirValue eps = buildFloatCast(c->b, c->eps, c->f->compute);
  return buildAdd(c->b, variance, buildBroadcastLike(c->b, eps, 0, variance));
}

// For the variance of a row that was multiplied by `unit`. An eps above zero stays above zero.
static MlirValue plusScaledEps(const Context *c, MlirValue variance, MlirValue unit) {
  Builder *b = c->b;
  MlirValue eps = buildBroadcastLike(b, c->eps, 0, unit);
  MlirValue wideUnit = buildFloatCast(b, unit, valueElementType(eps));
  MlirValue scaled = buildMul(b, buildMul(b, eps, wideUnit), wideUnit);
  scaled = buildFloatCast(b, scaled, c->f->compute);
  if (c->mayVanish) {
    MlirValue least = frameConstant(c->f, c->scales->smallestNormal, unit);
    MlirValue raised = buildBinary(b, "arith.maximumf", scaled, least);
    scaled = buildSelect(b, compareWith(c, FLOAT_OGT, eps, 0), raised, scaled);
  }
  return buildAdd(b, variance, scaled);
}

static Boosted unscaleRstd(const Context *c, MlirValue scaledRstd, MlirValue unit) {
  Builder *b = c->b;
  MlirValue rstd = buildMul(b, scaledRstd, unit);
  if (!c->mayVanish)
    return (Boosted){rstd, noValue};
  MlirValue fits = isFinite(c, rstd);
  MlirValue lesser = buildMul(b, scaledRstd, timesNumber(c, unit, 1 / c->scales->boost));
  MlirValue one = frameConstant(c->f, 1, rstd);
  MlirValue boost = buildSelect(b, fits, one, frameConstant(c->f, c->scales->boost, rstd));
  return (Boosted){buildSelect(b, fits, rstd, lesser), boost};
}

// The quick way

static MlirValue both(const Context *c, MlirValue condition, MlirValue other) {
  return buildBinary(c->b, "arith.andi", condition, other);
}

static MlirValue offsetIsHarmless(const Context *c, MlirValue mean, MlirValue variance) {
  MlirValue part = timesNumber(c, mean, 1 / harmlessOffset(c->f));
  MlirValue isSmall = buildCompareFloat(c->b, FLOAT_OLT, buildMul(c->b, part, part), variance);
  // Padding is rows of zeros. Unlike the mean, the sum cannot vanish.
  MlirValue sum = frameReduce(c->f, REDUCE_SUM, c->f->x);
  return buildBinary(c->b, "arith.ori", isSmall, compareWith(c, FLOAT_OEQ, sum, 0));
}

static Numbers computeQuickly(const Context *c, MlirValue *out_isSound) {
  const Frame *f = c->f;
  Numbers quick = {0};
  MlirValue centered = f->x;
  if (c->request->centers) {
    quick.mean = quick.shift = frameReduce(f, REDUCE_MEAN, f->x);
    centered = frameSub(f, f->x, frameSpread(f, quick.mean));
  }
  MlirValue variance = meanOfProducts(c, centered, centered);
  MlirValue underRoot = plusEps(c, variance);
  // The verdict rests on rstd alone, which a kernel holds to the end in any case.
  if (c->request->centers) {
    MlirValue infinity = frameConstant(f, INFINITY, underRoot);
    underRoot = buildSelect(c->b, offsetIsHarmless(c, quick.mean, variance), underRoot, infinity);
  }
  quick.rstd.value = quick.scale = frameApproximate(f, "math.rsqrt", underRoot);
  MlirValue isSound = compareWith(c, FLOAT_OGT, quick.scale, 0);
  if (c->mayVanish)
    isSound = both(c, isSound, compareWith(c, FLOAT_OLE, quick.scale, 1 / sqrt(c->scales->least)));
  if (c->request->g.ptr) {
    quick.projection = buildMul(c->b, meanOfProducts(c, c->request->g, centered), quick.scale);
    isSound = both(c, isSound, isFinite(c, quick.projection));
  }
  *out_isSound = isSound;
  return quick;
}

// The careful way without a mean: the row is tried at fixed scales, and each sum is taken from the
// largest at which it is finite.

static Numbers computeAtFixedScales(const Context *c) {
  const Frame *f = c->f;
  Builder *b = c->b;
  const double units[] = {c->scales->down, 1, c->scales->up};
  size_t count = c->mayVanish ? 3 : 2;
  MlirValue rows[COUNT_OF(units)], unit = noValue, underRoot = noValue;
  for (size_t i = 0; i < count; i++) {
    rows[i] = timesNumber(c, f->x, units[i]);
    MlirValue variance = meanOfProducts(c, rows[i], rows[i]);
    MlirValue own = frameConstant(f, units[i], variance);
    MlirValue sum = plusScaledEps(c, variance, own);
    unit = i ? buildSelect(b, isFinite(c, sum), own, unit) : own;
    underRoot = i ? finiteOr(c, sum, underRoot) : sum;
  }
  MlirValue scaledRstd = frameApproximate(f, "math.rsqrt", underRoot);
  Numbers careful = {.rstd = unscaleRstd(c, scaledRstd, unit)};
  for (size_t i = 0; i < count && c->request->g.ptr; i++) {
    MlirValue own = buildMul(b, meanOfProducts(c, c->request->g, rows[i]), scaledRstd);
    own = buildMul(b, own, timesNumber(c, unit, 1 / units[i]));
    careful.projection = i ? finiteOr(c, own, careful.projection) : own;
  }
  return careful;
}

// The careful way with a mean. The first round finds the row's ends and a rough mean between them,
// which is exact if they are equal. The second works on the differences from that, scaled to about
// 1. Their mean is the rough mean's error.

// The power of two at or below `size`, and its reciprocal; both are normal.
static MlirValue powerOfTwoNear(const Context *c, MlirValue size, MlirValue *out_reciprocal) {
  Builder *b = c->b;
  MlirValue least = frameConstant(c->f, c->scales->smallestNormal, size);
  size = clamp(c, size, least, frameConstant(c->f, 1 / c->scales->smallestNormal, size));
  int width = typeBits(c->f->compute), mantissa = c->scales->mantissaBits;
  MlirType word = width == 64 ? b->i64 : b->i32;
  int64_t twiceOne = ((INT64_C(1) << (width - 1 - mantissa)) - 2) << mantissa;
  MlirValue mask = buildBroadcastLike(b, buildInt(b, word, -(INT64_C(1) << mantissa)), 0, size);
  MlirValue bits = buildBinary(b, "arith.andi", buildCast(b, "arith.bitcast", size, word), mask);
  MlirValue mirror = buildBroadcastLike(b, buildInt(b, word, twiceOne), 0, size);
  *out_reciprocal = buildCast(b, "arith.bitcast", buildSub(b, mirror, bits), c->f->compute);
  return buildCast(b, "arith.bitcast", bits, c->f->compute);
}

static MlirValue rootOfEps(const Context *c, MlirValue like) {
  MlirValue root = buildUnary(c->b, "math.sqrt", buildUnary(c->b, "math.absf", c->eps));
  return buildBroadcastLike(c->b, buildFloatCast(c->b, root, c->f->compute), 0, like);
}

static MlirValue shiftRow(const Frame *f, const Numbers *numbers) {
  MlirValue scaled = frameMul(f, f->x, frameSpread(f, numbers->factor));
  return frameSub(f, scaled, frameSpread(f, numbers->shift));
}

static Numbers computeFromEnds(const Context *c, MlirValue quickMean) {
  const Frame *f = c->f;
  Builder *b = c->b;
  MlirValue low = frameReduce(f, REDUCE_MIN, f->x);
  MlirValue high = frameReduce(f, REDUCE_MAX, f->x);
  MlirValue rough = frameReduce(f, REDUCE_MEAN, timesNumber(c, f->x, c->scales->down));
  rough = clamp(c, finiteOr(c, quickMean, timesNumber(c, rough, 1 / c->scales->down)), low, high);
  MlirValue range = buildSub(b, high, low), unit = noValue;
  MlirValue size = buildBinary(b, "arith.maximumf", range, rootOfEps(c, range));
  size = powerOfTwoNear(c, size, &unit);
  // A constant row may be too large to scale, and its differences are zero at any scale.
  MlirValue zero = frameConstant(f, 0, range);
  Numbers careful = {.factor = buildSelect(b, compareWith(c, FLOAT_OEQ, range, 0), zero, unit)};
  careful.shift = buildMul(b, rough, careful.factor);

  MlirValue differences = shiftRow(f, &careful);
  MlirValue error = frameReduce(f, REDUCE_MEAN, differences);
  MlirValue meanSquare = meanOfProducts(c, differences, differences);
  MlirValue variance = buildSub(b, meanSquare, buildMul(b, error, error));
  variance = buildBinary(b, "arith.maximumf", variance, zero);
  careful.scale = frameApproximate(f, "math.rsqrt", plusScaledEps(c, variance, unit));
  careful.offset = buildMul(b, error, careful.scale);
  careful.rstd = unscaleRstd(c, careful.scale, unit);
  MlirValue mean = buildAdd(b, rough, buildMul(b, error, size));
  careful.mean = buildSelect(b, isFinite(c, error), mean, rough);
  if (c->request->g.ptr) {
    MlirValue dot = meanOfProducts(c, c->request->g, differences);
    dot = buildSub(b, dot, buildMul(b, error, c->request->meanG));
    careful.projection = buildMul(b, dot, careful.scale);
  }
  return careful;
}

// Choosing between them

// `neutral` stands for a quick number that is null.
static MlirValue choose(const Context *c, MlirValue isSound, MlirValue quick, double neutral,
                        MlirValue careful) {
  if (!careful.ptr)
    return quick;
  quick = quick.ptr ? quick : frameConstant(c->f, neutral, careful);
  return buildShortcut(c->b, isSound, quick, careful);
}

static Numbers chooseAll(const Context *c, MlirValue isSound, Numbers quick, Numbers careful) {
  Numbers chosen = {0};
  chosen.factor = choose(c, isSound, quick.factor, 1, careful.factor);
  chosen.shift = choose(c, isSound, quick.shift, 0, careful.shift);
  chosen.scale = choose(c, isSound, quick.scale, 1, careful.scale);
  chosen.offset = choose(c, isSound, quick.offset, 0, careful.offset);
  chosen.mean = choose(c, isSound, quick.mean, 0, careful.mean);
  chosen.projection = choose(c, isSound, quick.projection, 0, careful.projection);
  chosen.rstd.value = choose(c, isSound, quick.rstd.value, 1, careful.rstd.value);
  chosen.rstd.boost = choose(c, isSound, quick.rstd.boost, 1, careful.rstd.boost);
  return chosen;
}

static Context contextOf(const Frame *f, const StatisticsRequest *request) {
  Builder *b = f->b;
  Context c = {f, b, request, mlirTypeIsAF64(f->compute) ? &f64Scales : &f32Scales, noValue, true};
  MlirAttribute attribute = opAttribute(f->op, "eps");
  double eps = attribute.ptr ? mlirFloatAttrGetValueDouble(attribute) : 0;
  if (attribute.ptr || matchFloat(request->eps, &eps)) {
    bool fitsF32 = eps == 0 || (fabs(eps) >= FLT_MIN && fabs(eps) <= FLT_MAX);
    c.eps = buildFloat(b, fitsF32 ? f->compute : b->f64, eps);
    c.mayVanish = eps < c.scales->least;
    return c;
  }
  c.eps = valueIsTensor(request->eps) ? buildTensorElement(b, request->eps) : request->eps;
  if (!mlirTypeIsAF64(valueElementType(c.eps)))
    c.eps = buildFloatCast(b, c.eps, f->compute);
  return c;
}

MlirValue statisticsTimes(const Frame *f, MlirValue whole, Boosted number) {
  if (number.boost.ptr)
    whole = frameMul(f, whole, frameSpread(f, number.boost));
  return frameMul(f, whole, frameSpread(f, number.value));
}

Statistics statisticsCompute(const Frame *f, const StatisticsRequest *request) {
  Context c = contextOf(f, request);
  MlirValue isSound = noValue;
  Numbers quick = computeQuickly(&c, &isSound);
  Numbers careful = request->centers ? computeFromEnds(&c, quick.mean) : computeAtFixedScales(&c);
  Numbers chosen = chooseAll(&c, isSound, quick, careful);
  Statistics stats = {.mean = chosen.mean, .rstd = chosen.rstd, .projection = chosen.projection};
  if (!request->centers) {
    stats.normalized = statisticsTimes(f, f->x, chosen.rstd);
    return stats;
  }
  MlirValue differences = shiftRow(f, &chosen);
  MlirValue scaled = frameMul(f, differences, frameSpread(f, chosen.scale));
  stats.normalized = frameSub(f, scaled, frameSpread(f, chosen.offset));
  return stats;
}
