// Choosing operands, and the steps made of elementwise ops, views and reductions.
#include "steps.h"

#include <math.h>

NormElementType drawType(Writer *w) {
  static const NormElementType types[] = {NORM_F32,  NORM_F32,  NORM_F32,
                                          NORM_BF16, NORM_BF16, NORM_F16};
  return chance(w, 50) ? w->favourite : RANDOM_OF(&w->random, types);
}

static Value take(Writer *w, int index) {
  w->used[index] = true;
  return w->listed[index];
}

// Mostly the newest value, so that steps depend on each other.
static int drawListed(Writer *w) {
  return chance(w, 65) ? w->listedCount - 1 : randomIn(&w->random, 0, w->listedCount - 1);
}

static Value takeAny(Writer *w) {
  return take(w, drawListed(w));
}

unsigned positionsOf(Value value, unsigned dims) {
  unsigned positions = 0;
  for (int i = 0; i < value.rank; i++)
    positions |= (dims >> value.dims[i] & 1) << i;
  return positions;
}

Value takeWide(Writer *w) {
  for (int attempt = 0; attempt < 4; attempt++) {
    int index = attempt ? randomIn(&w->random, 0, w->listedCount - 1) : drawListed(w);
    Value value = w->listed[index];
    if (positionsOf(value, w->mixesAxes ? ~0U : w->columns & ~value.units))
      return take(w, index);
  }
  return take(w, 0);
}

unsigned drawAxes(Writer *w, Value value) {
  unsigned axes = positionsOf(value, w->innerColumns);
  if (!axes || chance(w, 70))
    axes = positionsOf(value, w->columns);
  if (!axes || (w->mixesAxes && chance(w, 70)))
    axes = (unsigned)randomIn(&w->random, 1, (int)allPositions(value));
  return axes;
}

Value writeTamed(Writer *w, Value a, double limit) {
  if (a.magnitude <= limit)
    return a;
  Value low = writeConstant(w, -limit, a);
  Value high = writeConstant(w, limit, a);
  Value raised = writeBinary(w, "arith.maximumf", a, low);
  return withMagnitude(writeBinary(w, "arith.minimumf", raised, high), limit);
}

static Value writePositive(Writer *w, Value a) {
  Value magnitude = writeUnary(w, "math.absf", a);
  Value least = writeConstant(w, 0.25, a);
  return writeBinary(w, "arith.addf", magnitude, least);
}

static double roomFor(Value a) {
  return a.element == NORM_F16 ? 100 : 1e6;
}

static Value writeDenseConstant(Writer *w, Value like) {
  Value vector = valueReduced(like, allPositions(like) >> 1, false);
  Word numbers = {""};
  for (int64_t i = 0; i < valueSize(w, vector, 0); i++)
    wordAppend(&numbers, "%s%.2f", i ? ", " : "", randomIn(&w->random, -8, 8) / 4.0);
  return writeOp(w, withMagnitude(vector, 2), "arith.constant dense<[%s]> : %s", numbers.text,
                 typeOf(w, vector).text);
}

static Value writeSizeAsFloat(Writer *w, Value like) {
  int size = writeSize(w, like, like.rank - 1);
  Value integer = writeOp(w, like, "arith.index_cast %%v%d : index to i64", size);
  Value real = writeOp(w, like, "arith.sitofp %%v%d : i64 to %s", integer.id,
                       normElementTypeGetName(like.element));
  return withMagnitude(writeSplat(w, real.id, like), (double)valueSize(w, like, like.rank - 1));
}

static Value writeFreshOperand(Writer *w, Value like) {
  static const NormElementType narrow[] = {NORM_F8E4M3FN,  NORM_F8E5M2,   NORM_F8E4M3FNUZ,
                                           NORM_F8E8M0FNU, NORM_F4E2M1FN, NORM_F4E2M1FN};
  unsigned dropped = chance(w, 45) ? 0 : (unsigned)randomIn(&w->random, 0, (int)allPositions(like));
  Value shape = valueReduced(like, dropped, chance(w, 15));
  if (chance(w, 6)) {
    shape.element = chance(w, 60) ? NORM_I8 : NORM_I4;
    return withMagnitude(writeCast(w, "arith.sitofp", writeInput(w, shape), like.element), 128);
  }
  shape.element = chance(w, 8) ? RANDOM_OF(&w->random, narrow) : drawType(w);
  return writeInput(w, shape);
}

Value writeOperand(Writer *w, Value like) {
  int roll = randomIn(&w->random, 0, 99), last = like.rank - 1;
  int index = randomIn(&w->random, 0, w->listedCount - 1);
  Value operand;
  if (roll < 40 && valueFitsIn(w->listed[index], like))
    operand = take(w, index);
  else if (roll < 80 && writerHasRoom(w))
    operand = writeFreshOperand(w, like);
  else if (roll < 87 && writerHasRoom(w))
    return withMagnitude(writeSplat(w, writeScalarInput(w, like.element), like), 8);
  else if (roll < 89 && last >= 0 && like.element != NORM_F16)
    return writeSizeAsFloat(w, like);
  else if (roll < 94 && last >= 0 && !valueIsDynamic(w, like, last) &&
           valueSize(w, like, last) > 0 && valueSize(w, like, last) <= 24)
    operand = writeDenseConstant(w, like);
  else
    return writeConstant(w, randomIn(&w->random, -12, 12) / 4.0, like);
  if (chance(w, 50))
    return writeConversion(w, writeAligned(w, operand, like), like.element);
  return writeAligned(w, writeConversion(w, operand, like.element), like);
}

// Elementwise steps

static void stepUnary(Writer *w) {
  static const struct {
    const char *op;
    bool needsPositive;
    bool hasFastForm;
    double operandLimit; // 0 for none.
    double magnitude;    // 0 for the operand's.
  } ops[] = {
      {"arith.negf", .magnitude = 0},    {"math.absf", .magnitude = 0},
      {"math.floor", .magnitude = 0},    {"math.roundeven", .magnitude = 0},
      {"math.tanh", .magnitude = 1},     {"math.erf", .magnitude = 1},
      {"math.atan", .magnitude = 2},     {"math.exp", false, true, 4, 55},
      {"math.exp2", false, true, 6, 64}, {"math.expm1", false, false, 4, 55},
      {"math.log", true, true, 0, 20},   {"math.log1p", true, false, 0, 20},
      {"math.sqrt", true, true, 0, 0},   {"math.rsqrt", true, true, 0, 2},
  };
  int choice = randomIn(&w->random, 0, COUNT_OF(ops) - 1);
  Value a = takeAny(w);
  a = ops[choice].needsPositive ? writePositive(w, a) : a;
  a = ops[choice].operandLimit > 0 ? writeTamed(w, a, ops[choice].operandLimit) : a;
  Value result =
      writeOp(w, a, "%s %%v%d%s : %s", ops[choice].op, a.id,
              ops[choice].hasFastForm && chance(w, 25) ? " fastmath<afn>" : "", typeOf(w, a).text);
  writerList(w, ops[choice].magnitude > 0 ? withMagnitude(result, ops[choice].magnitude) : result);
}

static Value combine(Writer *w, Value a, Value b) {
  static const char *const ops[] = {"arith.addf",    "arith.addf",     "arith.subf",
                                    "arith.subf",    "arith.maximumf", "arith.minimumf",
                                    "arith.maxnumf", "arith.minnumf"};
  int roll = randomIn(&w->random, 0, 99);
  if (roll < 55)
    return withMagnitude(writeBinary(w, RANDOM_OF(&w->random, ops), a, b),
                         a.magnitude + b.magnitude);
  a = writeTamed(w, a, roomFor(a));
  if (roll < 67)
    return withMagnitude(writeBinary(w, "arith.divf", a, writePositive(w, b)), 4 * a.magnitude);
  if (roll < 70) {
    Value base = writePositive(w, a);
    return withMagnitude(writeBinary(w, "math.powf", base, writeTamed(w, b, 2)),
                         16 + a.magnitude * a.magnitude);
  }
  b = writeTamed(w, b, roomFor(b));
  Value product = roll < 75 ? writeOp(w, a, "math.fma %%v%d, %%v%d, %%v%d : %s", a.id, b.id, a.id,
                                      typeOf(w, a).text)
                            : writeBinary(w, "arith.mulf", a, b);
  return withMagnitude(product, a.magnitude * (b.magnitude + 1));
}

static void stepBinary(Writer *w) {
  Value a = takeAny(w);
  Value b = writeOperand(w, a);
  writerList(w, chance(w, 70) ? combine(w, a, b) : combine(w, b, a));
}

// Takes the newest value back to the shape of an older and larger one.
static void stepBroadcastBack(Writer *w) {
  Value small = w->listed[w->listedCount - 1];
  for (int i = w->listedCount - 2; i >= 0; i--) {
    Value large = w->listed[i];
    if (!valueFitsIn(small, large) || valueFitsIn(large, small))
      continue;
    small = writeAligned(w, take(w, w->listedCount - 1), take(w, i));
    writerList(w, combine(w, large, writeConversion(w, small, large.element)));
    return;
  }
  stepBinary(w);
}

static void stepConvert(Writer *w) {
  Value a = takeAny(w);
  writerList(w, writeConversion(w, a, chance(w, 4) ? NORM_F64 : drawType(w)));
}

static Value writeIota(Writer *w, Value like, NormElementType element) {
  Value iota = valueWithElement(like, element);
  return writeOp(w, iota, "norm.iota %d like %%v%d : %s -> %s",
                 randomIn(&w->random, 0, like.rank - 1), like.id, typeOf(w, like).text,
                 typeOf(w, iota).text);
}

Value writeCondition(Writer *w, Value a) {
  static const char *const ofFloats[] = {"ogt", "oge", "olt", "ule", "une"};
  static const char *const ofIntegers[] = {"slt", "sge", "ne", "ule"};
  Value mask = valueWithElement(a, NORM_I1);
  if (chance(w, 12) && writerHasRoom(w))
    return writeInput(w, mask);
  if (a.rank == 0 || chance(w, 60)) {
    Value b = writeOperand(w, a);
    return writeOp(w, mask, "arith.cmpf %s, %%v%d, %%v%d : %s", RANDOM_OF(&w->random, ofFloats),
                   a.id, b.id, typeOf(w, a).text);
  }
  Value index = writeIota(w, a, chance(w, 50) ? NORM_I32 : NORM_I64);
  Value limit = chance(w, 50) ? writeIota(w, a, index.element)
                              : writeConstant(w, randomIn(&w->random, 0, 9), index);
  return writeOp(w, mask, "arith.cmpi %s, %%v%d, %%v%d : %s", RANDOM_OF(&w->random, ofIntegers),
                 index.id, limit.id, typeOf(w, index).text);
}

static void stepSelect(Writer *w) {
  Value a = takeAny(w);
  Value mask = writeCondition(w, a);
  Value b = writeOperand(w, a);
  writerList(w, writeOp(w, withMagnitude(a, fmax(a.magnitude, b.magnitude)),
                        "arith.select %%v%d, %%v%d, %%v%d : %s, %s", mask.id, a.id, b.id,
                        typeOf(w, mask).text, typeOf(w, a).text));
  if (chance(w, 8))
    writerAddResult(w, mask.id, typeOf(w, mask));
}

static void stepView(Writer *w) {
  Value a = takeAny(w);
  Value viewed = valuePosition(a, DIM_GROUP) >= 0 ? writeCollapse(w, a) : writeExpansion(w, a);
  if (viewed.id == a.id && a.rank > 1) {
    int i = randomIn(&w->random, 1, a.rank - 1);
    viewed.dims[i] = a.dims[i - 1];
    viewed.dims[i - 1] = a.dims[i];
    viewed = writeTranspose(w, a, viewed.dims);
  }
  writerList(w, viewed);
}

// Reductions

double countAlong(const Writer *w, Value a, unsigned axes) {
  double count = 1;
  for (int i = 0; i < a.rank; i++)
    count *= axes >> i & 1 ? (double)valueSize(w, a, i) : 1;
  return count;
}

Value writeReduction(Writer *w, const char *kind, Value a, unsigned axes) {
  Value result = valueReduced(a, axes, chance(w, 30));
  return writeOp(w, result, "norm.reduce %s(%%v%d) axes %s : (%s) -> %s", kind, a.id,
                 axesList(axes).text, typeOf(w, a).text, typeOf(w, result).text);
}

Value writeFactors(Writer *w, Value a, double count) {
  Value small = writeUnary(w, "math.tanh", writeConversion(w, a, NORM_F32));
  Value scale = writeConstant(w, 2 / (4 + count), small);
  Value one = writeConstant(w, 1, small);
  return writeBinary(w, "arith.addf", writeBinary(w, "arith.mulf", small, scale), one);
}

static Value writeProduct(Writer *w, Value a, unsigned axes) {
  Value factors = writeFactors(w, a, countAlong(w, a, axes));
  return withMagnitude(writeReduction(w, "product", factors, axes), 8);
}

static Value writeIntegerReduction(Writer *w, Value a, unsigned axes) {
  static const char *const kinds[] = {"sum", "sum", "max", "min", "or", "and"};
  bool logical = chance(w, 30);
  Value integers = logical ? writeCondition(w, a)
                           : writeCast(w, "norm.convert", writeTamed(w, a, 100), NORM_I32);
  Value total = writeReduction(w, kinds[randomIn(&w->random, logical ? 4 : 0, 5)], integers, axes);
  if (chance(w, 40))
    writerAddResult(w, total.id, typeOf(w, total));
  return withMagnitude(writeCast(w, logical ? "arith.uitofp" : "arith.sitofp", total, NORM_F32),
                       100 * countAlong(w, a, axes));
}

static Value writeAnyReduction(Writer *w, Value a, unsigned axes) {
  static const char *const kinds[] = {"mean", "mean", "max", "min"};
  int roll = randomIn(&w->random, 0, 99);
  double sum = a.magnitude * countAlong(w, a, axes);
  if (roll < 6)
    return writeProduct(w, a, axes);
  if (roll < 14)
    return writeIntegerReduction(w, a, axes);
  if (roll < 55)
    return writeReduction(w, RANDOM_OF(&w->random, kinds), a, axes);
  if (a.element == NORM_F16 && sum > 6e4)
    a = writeConversion(w, a, NORM_F32);
  return withMagnitude(writeReduction(w, "sum", a, axes), sum);
}

static void stepReduce(Writer *w) {
  Value a = takeWide(w);
  writerList(w, writeAnyReduction(w, a, drawAxes(w, a)));
  if (chance(w, 65))
    stepBroadcastBack(w);
}

static void stepReduceTwice(Writer *w) {
  Value a = takeWide(w);
  Value b = writeTamed(w, writeOperand(w, a), roomFor(a));
  unsigned axes = drawAxes(w, a);
  Value top = writerNewValue(w, valueReduced(a, axes, false));
  Value mean = writerNewValue(w, valueReduced(b, axes, chance(w, 30)));
  writeLine(w, "%%v%d, %%v%d = norm.reduce max(%%v%d), mean(%%v%d) axes %s : (%s, %s) -> (%s, %s)",
            top.id, mean.id, a.id, b.id, axesList(axes).text, typeOf(w, a).text, typeOf(w, b).text,
            typeOf(w, top).text, typeOf(w, mean).text);
  writerList(w, top);
  writerList(w, mean);
}

void giveAcrossRows(Writer *w, Value value) {
  if (w->mixesAxes)
    writerList(w, value);
  else
    writerAddResult(w, value.id, typeOf(w, value));
}

static void stepReduceRows(Writer *w) {
  Value a = takeAny(w);
  unsigned rows = allPositions(a) & ~positionsOf(a, w->columns);
  unsigned some = rows & (unsigned)randomIn(&w->random, 0, (int)allPositions(a));
  unsigned axes = chance(w, 15) ? allPositions(a) : (some && chance(w, 30) ? some : rows);
  if (!axes)
    return;
  Value total = writeAnyReduction(w, a, axes);
  giveAcrossRows(w, chance(w, 40) ? writeConversion(w, total, drawType(w)) : total);
  writerList(w, a);
}

static void stepLinalg(Writer *w) {
  Value a = writeConversion(w, takeWide(w), NORM_F32);
  Value b = writeOperand(w, a);
  Word type = typeOf(w, a);
  Value sum = writeOp(w, withMagnitude(a, a.magnitude + b.magnitude),
                      "linalg.map { arith.addf } ins(%%v%d, %%v%d : %s, %s) outs(%%v%d : %s)", a.id,
                      b.id, type.text, type.text, a.id, type.text);
  writerList(w, sum);
  if (!writerHasRoom(w))
    return;
  unsigned axes = drawAxes(w, a);
  Value start = writeInput(w, valueReduced(a, axes, false));
  writerList(w, writeOp(w, withMagnitude(start, 20 + sum.magnitude * countAlong(w, a, axes)),
                        "linalg.reduce { %s } ins(%%v%d : %s) outs(%%v%d : %s) dimensions = %s",
                        chance(w, 60) ? "arith.addf" : "arith.maximumf", sum.id, type.text,
                        start.id, typeOf(w, start).text, axesList(axes).text));
}

void writeStep(Writer *w) {
  static const struct {
    int weight;
    void (*write)(Writer *w);
  } steps[] = {
      {12, stepUnary},     {20, stepBinary},  {4, stepBroadcastBack}, {6, stepConvert},
      {5, stepSelect},     {5, stepView},     {14, stepReduce},       {2, stepReduceTwice},
      {6, stepReduceRows}, {2, stepLinalg},   {10, stepNorm},         {5, stepNormBackward},
      {6, stepSoftmax},    {6, stepQuantize}, {25, stepWithIndices},
  };
  int total = 0;
  for (int i = 0; i < COUNT_OF(steps); i++)
    total += steps[i].weight;
  int roll = randomIn(&w->random, 0, total - 1), choice = 0;
  while (roll >= steps[choice].weight)
    roll -= steps[choice++].weight;
  steps[choice].write(w);
}
