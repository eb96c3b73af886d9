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

void stepQuantize(Writer *w) {
  static const NormElementType types[] = {NORM_F8E4M3FN, NORM_F8E4M3FN, NORM_F8E4M3FNUZ,
                                          NORM_F8E5M2, NORM_I8};
  Value x = takeWide(w);
  int position = valuePosition(x, w->groupedDim);
  bool grouped = position >= 0 && !x.units && !w->dynamic[DIM_MEMBER] && chance(w, 70);
  unsigned axes = grouped ? 1U << position : drawAxes(w, x);
  Value scale = valueWithElement(grouped ? x : valueReduced(x, axes, chance(w, 25)), NORM_F32);
  Word options = wordOf("axes %s", axesList(axes).text);
  if (grouped) {
    scale.dims[position] = DIM_GROUP;
    wordAppend(&options, " group(%" PRId64 ")", w->sizes[DIM_MEMBER]);
  }
  wordAppend(&options, "%s", chance(w, 20) ? " maximum(120.0)" : "");
  Word given = chance(w, 10) ? wordOf(" scale(0.125)") : optionalInputClause(w, 15, "scale", scale);
  Outputs outputs = {{""}, {""}};
  Value q = addOutput(w, &outputs, NULL, valueWithElement(x, RANDOM_OF(&w->random, types)));
  writerAddResult(w, q.id, typeOf(w, q));
  if (!*given.text) {
    wordAppend(&options, "%s", chance(w, 15) ? " floor(1.0e-3)" : "");
    wordAppend(&options, "%s", chance(w, 15) ? " upper_bound(3.0)" : "");
    wordAppend(&options, "%s", chance(w, 20) ? " power_of_two" : "");
    scale = addOutput(w, &outputs, "scale", scale);
    writerAddResult(w, scale.id, typeOf(w, scale));
  }
  wordAppend(&options, "%s", w->recipe->differentiates ? " {norm.straight_through}" : "");
  writeLine(w, "%s = norm.quantize %%v%d%s %s : %s ->%s", outputs.names.text, x.id, given.text,
            options.text, typeOf(w, x).text, outputs.types.text);
}
