// The steps that use the norm dialect's larger ops.
#include "steps.h"

#include <inttypes.h>
#include <math.h>

typedef struct Norm {
  const char *name;
  bool centres;
  Word place; // The clause that says where it normalizes.
  Value weight;
  Value statistic;
} Norm;

// Whether a weight along the axes may look written for the trailing dimensions.
static bool mayBeAmbiguous(const Writer *w, Value x, unsigned axes) {
  int trailing = x.rank - __builtin_popcount(axes);
  if (!(axes & ((1U << trailing) - 1)))
    return false;
  for (int position = 0; position < x.rank; position++) {
    if (!(axes >> position & 1))
      continue;
    int64_t size = valueSize(w, x, position);
    if (!valueIsDynamic(w, x, position) && (size == 1 || size == valueSize(w, x, trailing)))
      return true;
    trailing++;
  }
  return false;
}

static Value drawWeightShape(Writer *w, Value x, unsigned axes) {
  int count = __builtin_popcount(axes), rank = randomIn(&w->random, 1, x.rank);
  if (rank == count || chance(w, 70))
    return valueReduced(x, allPositions(x) & ~axes, mayBeAmbiguous(w, x, axes));
  Value trailing = valueReduced(x, allPositions(x) >> rank, false);
  return valueReduced(trailing, (unsigned)randomIn(&w->random, 0, (int)allPositions(trailing)) >> 1,
                      true);
}

// Groups are possible if their count is static, and they normalize what the program's columns are.
static bool drawGroupNorm(Writer *w, Value x, Norm *norm) {
  int axis = valuePosition(x, w->groupedDim);
  bool suits =
      w->mixesAxes || (w->columns >> DIM_GROUP == 2 && x.dims[0] == 0 && x.rank == w->rank);
  if (axis < 1 || x.units || w->dynamic[DIM_GROUP] || !suits)
    return false;
  *norm = (Norm){"group_norm", true,
                 wordOf("groups(%" PRId64 ") channel_axis(%d)", w->sizes[DIM_GROUP], axis),
                 .weight = {.rank = 1, .dims = {w->groupedDim}},
                 .statistic = {.rank = 2, .dims = {x.dims[0], DIM_GROUP}}};
  return true;
}

static Norm drawNorm(Writer *w, Value x) {
  Norm norm = {.centres = chance(w, 50)};
  if (!drawGroupNorm(w, x, &norm)) {
    unsigned axes = drawAxes(w, x);
    norm.name = norm.centres ? "layer_norm" : "rms_norm";
    norm.place = wordOf("axes %s", axesList(axes).text);
    norm.weight = drawWeightShape(w, x, axes);
    norm.statistic = valueReduced(x, axes, chance(w, 25));
  }
  norm.weight.element = drawType(w);
  norm.statistic.element = NORM_F32;
  norm.statistic.magnitude = fmax(x.magnitude, 1000);
  return norm;
}

static Word inputClause(Writer *w, const char *name, Value like) {
  Value input = writeInput(w, like);
  return wordOf(" %s(%%v%d : %s)", name, input.id, typeOf(w, input).text);
}

static Word optionalInputClause(Writer *w, int percent, const char *name, Value like) {
  return chance(w, percent) && writerHasRoom(w) ? inputClause(w, name, like) : (Word){""};
}

static Word epsClause(Writer *w) {
  if (chance(w, 25) && writerHasRoom(w))
    return wordOf(" eps(%%v%d : f32)", writeScalarInput(w, NORM_F32));
  return wordOf(" eps(1.0e-%d)", randomIn(&w->random, 3, 6));
}

// The names and the type clauses of an op's results.
typedef struct Outputs {
  Word names;
  Word types;
} Outputs;

static Value addOutput(Writer *w, Outputs *outputs, const char *clause, Value like) {
  Value value = writerNewValue(w, like);
  wordAppend(&outputs->names, "%s%%v%d", *outputs->names.text ? ", " : "", value.id);
  if (clause)
    wordAppend(&outputs->types, " %s(%s)", clause, typeOf(w, value).text);
  else
    wordAppend(&outputs->types, " %s", typeOf(w, value).text);
  return value;
}

static Value resultLike(Writer *w, Value x, double magnitude) {
  return withMagnitude(valueWithElement(x, chance(w, 70) ? x.element : drawType(w)), magnitude);
}

void stepNorm(Writer *w) {
  Value x = takeWide(w);
  Norm norm = drawNorm(w, x);
  Word weight = optionalInputClause(w, 70, "weight", norm.weight);
  Word bias = optionalInputClause(w, 35, "bias", norm.weight);
  Word eps = epsClause(w);
  Outputs outputs = {{""}, {""}};
  Value y = addOutput(w, &outputs, NULL, resultLike(w, x, 100));
  if (norm.centres && chance(w, 25))
    writerList(w, addOutput(w, &outputs, "mean", norm.statistic));
  if (chance(w, 25))
    writerList(w, addOutput(w, &outputs, "rstd", norm.statistic));
  writeLine(w, "%s = norm.%s %%v%d%s%s%s %s : %s ->%s", outputs.names.text, norm.name, x.id,
            weight.text, bias.text, eps.text, norm.place.text, typeOf(w, x).text,
            outputs.types.text);
  writerList(w, y);
}

void stepNormBackward(Writer *w) {
  Value x = takeWide(w);
  Value dy = writeTamed(w, writeOperand(w, x), 20);
  Norm norm = drawNorm(w, x);
  bool saved = chance(w, 60) && writerHasRoom(w);
  Word mean = saved && norm.centres ? inputClause(w, "mean", norm.statistic) : (Word){""};
  Word rstd = saved ? inputClause(w, "rstd", norm.statistic) : epsClause(w);
  Word weight = optionalInputClause(w, 70, "weight", norm.weight);
  Value gradient =
      withMagnitude(valueWithElement(norm.weight, chance(w, 75) ? NORM_F32 : NORM_BF16), 1e6);
  int wanted = chance(w, 50) ? 3 : randomIn(&w->random, 1, 7);
  Outputs outputs = {{""}, {""}};
  Value dx = wanted & 1 ? addOutput(w, &outputs, "dx", resultLike(w, x, 1e4)) : x;
  if (wanted & 2)
    giveAcrossRows(w, addOutput(w, &outputs, "dw", gradient));
  if (wanted & 4)
    giveAcrossRows(w, addOutput(w, &outputs, "db", gradient));
  writeLine(w, "%s = norm.%s_backward %%v%d, %%v%d%s%s%s %s : %s, %s ->%s", outputs.names.text,
            norm.name, dy.id, x.id, weight.text, mean.text, rstd.text, norm.place.text,
            typeOf(w, dy).text, typeOf(w, x).text, outputs.types.text);
  writerList(w, dx);
}

void stepSoftmax(Writer *w) {
  Value x = takeWide(w);
  bool logarithm = chance(w, 30);
  const char *name = logarithm ? "log_softmax" : "softmax";
  Word axes = axesList(drawAxes(w, x));
  if (!logarithm && chance(w, 20)) {
    Value mask = writeCondition(w, x);
    Value zero = writeConstant(w, 0, x);
    Value lowest = writeBinary(w, "arith.divf", writeConstant(w, -1, x), zero);
    x = writeOp(w, x, "arith.select %%v%d, %%v%d, %%v%d : %s, %s", mask.id, x.id, lowest.id,
                typeOf(w, mask).text, typeOf(w, x).text);
  }
  Value y = resultLike(w, x, logarithm ? 2 * x.magnitude + 20 : 1);
  y = writeOp(w, y, "norm.%s %%v%d axes %s : %s -> %s", name, x.id, axes.text, typeOf(w, x).text,
              typeOf(w, y).text);
  if (chance(w, 25)) {
    Value dy = writeTamed(w, writeOperand(w, y), 20);
    y = writeOp(w, withMagnitude(y, 1e4), "norm.%s_backward %%v%d, %%v%d axes %s : %s, %s -> %s",
                name, dy.id, y.id, axes.text, typeOf(w, y).text, typeOf(w, y).text,
                typeOf(w, y).text);
  }
  writerList(w, y);
}

// What norm.quantize and norm.dequantize both say, and what only the first does.
typedef struct Quantizing {
  Word given, shared, options;
  Value scale;
} Quantizing;

static void drawBlocks(Writer *w, Value x, Quantizing *q) {
  int position = valuePosition(x, w->groupedDim);
  if (position < 0 || x.units || w->dynamic[DIM_MEMBER] || chance(w, 30)) {
    unsigned axes = drawAxes(w, x);
    q->scale = valueReduced(x, axes, chance(w, 25));
    q->shared = wordOf("axes %s", axesList(axes).text);
    return;
  }
  q->scale = x;
  q->scale.dims[position] = DIM_GROUP;
  int64_t length = w->sizes[DIM_MEMBER], height = position ? valueSize(w, x, position - 1) : 0;
  if (height > 0 && !valueIsDynamic(w, x, position - 1) && chance(w, w->mixesAxes ? 70 : 30)) {
    q->scale = valueReduced(q->scale, 1U << (position - 1), true);
    q->shared = wordOf("axes [%d, %d] block [%" PRId64 ", %" PRId64 "]", position - 1, position,
                       height, length);
  } else {
    q->shared = wordOf("axes [%d] group(%" PRId64 ")", position, length);
  }
}

static void drawTwoLevels(Writer *w, Quantizing *q) {
  bool divides = chance(w, 35);
  Value global = writeOp(w, q->scale, "arith.constant %s : f32", divides ? "0.03" : "37.0");
  wordAppend(&q->shared, " global_%s(%%v%d : f32)", divides ? "scale" : "multiplier", global.id);
  wordAppend(&q->options, "%s", !divides && chance(w, 50) ? " order(transformer_engine)" : "");
  q->scale.element = NORM_F8E4M3FN;
}

static void drawComputedScale(Writer *w, Value x, Quantizing *q) {
  static const char *const rules[] = {"floor", "ceil", "even", "rceil"};
  static const char *const orders[] = {"", "", " floor(1.0e-3)", " order(reciprocal)",
                                       " order(multiplier)"};
  wordAppend(&q->options, "%s", chance(w, 15) ? " upper_bound(3.0)" : "");
  wordAppend(&q->options, "%s", chance(w, 15) ? " lower_bound(0.01)" : "");
  wordAppend(&q->options, "%s", chance(w, 20) ? " skip_nan" : "");
  if (x.element != NORM_F64 && chance(w, 35)) {
    wordAppend(&q->options, " rule(%s)", RANDOM_OF(&w->random, rules));
    q->scale.element = chance(w, 80) ? NORM_F8E8M0FNU : NORM_F32;
    return;
  }
  wordAppend(&q->options, "%s", chance(w, 20) ? " maximum(5.0)" : "");
  if (chance(w, 30)) {
    drawTwoLevels(w, q);
    return;
  }
  wordAppend(&q->options, "%s", RANDOM_OF(&w->random, orders));
  if (chance(w, 25)) {
    wordAppend(&q->options, " power_of_two");
    q->scale.element = chance(w, 50) ? NORM_F8E8M0FNU : NORM_F32;
  }
}

static NormElementType drawQuantizedType(Writer *w, Value x) {
  static const NormElementType bytes[] = {NORM_F8E4M3FN, NORM_F8E4M3FN, NORM_F8E4M3FNUZ,
                                          NORM_F8E5M2, NORM_I8};
  if (valueSize(w, x, x.rank - 1) % 2 || chance(w, 60))
    return RANDOM_OF(&w->random, bytes);
  w->evenDims |= 1U << x.dims[x.rank - 1];
  return chance(w, 75) ? NORM_F4E2M1FN : NORM_I4;
}

// Tiles along the last two dimensions, laid out flat in any order.
static void giveSwizzled(Writer *w, Value scale) {
  static const char *const tilings[] = {"", "4", "3", "2, 8"};
  Word tiles = {""}, order = {""};
  int count = 0, dims[MAX_VALUE_RANK + 4] = {0};
  for (int position = 0; position < scale.rank; position++) {
    int choice = position + 2 < scale.rank ? 0 : randomIn(&w->random, 0, 3);
    wordAppend(&tiles, "%s[%s]", position ? ", " : "", tilings[choice]);
    count += 1 + (choice + 1) / 2;
  }
  for (int i = 0; i < count; i++) {
    int j = randomIn(&w->random, 0, i);
    dims[i] = dims[j];
    dims[j] = i;
  }
  for (int i = 0; i < count; i++)
    wordAppend(&order, "%s%d", i ? ", " : "", dims[i]);
  Word type = wordOf("tensor<?x%s>", normElementTypeGetName(scale.element));
  Value flat = writeOp(w, scale, "norm.swizzle %%v%d tiles [%s] order [[%s]] : %s -> %s", scale.id,
                       tiles.text, order.text, typeOf(w, scale).text, type.text);
  writerAddResult(w, flat.id, type);
}

void stepQuantize(Writer *w) {
  Value x = takeWide(w);
  Quantizing q = {0};
  drawBlocks(w, x, &q);
  q.scale.element = NORM_F32;
  q.given = chance(w, 8)
                ? wordOf(" scale(0.125)")
                : optionalInputClause(w, 18, chance(w, 50) ? "scale" : "multiplier", q.scale);
  bool computes = !*q.given.text;
  if (computes)
    drawComputedScale(w, x, &q);
  if (chance(w, 15) && writerHasRoom(w))
    wordAppend(&q.options, " seed(%%v%d : i64)", writeScalarInput(w, NORM_I64));
  Outputs outputs = {{""}, {""}};
  Value data = addOutput(w, &outputs, NULL, valueWithElement(x, drawQuantizedType(w, x)));
  writerAddResult(w, data.id, typeOf(w, data));
  Value scale = computes ? addOutput(w, &outputs, "scale", q.scale) : q.scale;
  if (chance(w, 15)) {
    Value amax = addOutput(w, &outputs, "amax", (Value){.element = NORM_F32});
    writerAddResult(w, amax.id, typeOf(w, amax));
  }
  const char *mark = w->recipe->differentiates ? " {norm.straight_through}" : "";
  writeLine(w, "%s = norm.quantize %%v%d%s %s%s%s : %s ->%s", outputs.names.text, x.id,
            q.given.text, q.shared.text, q.options.text, mark, typeOf(w, x).text,
            outputs.types.text);
  if (!computes)
    return;
  if (scale.rank > 0 && chance(w, 30))
    giveSwizzled(w, scale);
  else
    writerAddResult(w, scale.id, typeOf(w, scale));
  if (chance(w, 30))
    writerList(w, writeOp(w, withMagnitude(x, 2 * x.magnitude),
                          "norm.dequantize %%v%d scale(%%v%d : %s) %s : %s -> %s", data.id,
                          scale.id, typeOf(w, scale).text, q.shared.text, typeOf(w, data).text,
                          typeOf(w, x).text));
}
