// The error bounds of docs/math.md, against the C library's long double functions.
#include "test/properties/numbers.h"

#include <math.h>
#include <stdlib.h>

typedef struct Function {
  const char *op;
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
  double ulps;
  double reach; // Half of the samples lie this close to 0.
  bool singleOnly;
} Function;

static long double reciprocalRoot(long double x) {
  return 1 / sqrtl(x);
}

static const Function functions[] = {
    {"exp", expl, NULL, 4, 110, false},      {"exp2", exp2l, NULL, 4, 160, false},
    {"expm1", expm1l, NULL, 8, 3, false},    {"log", logl, NULL, 4, 3, false},
    {"log2", log2l, NULL, 4, 3, false},      {"log10", log10l, NULL, 4, 3, false},
    {"log1p", log1pl, NULL, 4, 2, false},    {"rsqrt", reciprocalRoot, NULL, 4, 4, false},
    {"cbrt", cbrtl, NULL, 4, 10, false},     {"tanh", tanhl, NULL, 4, 3, false},
    {"erf", erfl, NULL, 4, 5, false},        {"erfc", erfcl, NULL, 8, 11, false},
    {"sin", sinl, NULL, 4, 20, true},        {"cos", cosl, NULL, 4, 20, true},
    {"tan", tanl, NULL, 8, 20, true},        {"asin", asinl, NULL, 8, 1, false},
    {"acos", acosl, NULL, 8, 1, false},      {"atan", atanl, NULL, 4, 4, false},
    {"sinh", sinhl, NULL, 4, 4, false},      {"cosh", coshl, NULL, 4, 91, false},
    {"asinh", asinhl, NULL, 8, 4, false},    {"acosh", acoshl, NULL, 8, 4, false},
    {"atanh", atanhl, NULL, 8, 1, false},    {"atan2", NULL, atan2l, 8, 4, false},
    {"powf", NULL, powl, 8, 3, false},       {"round", roundl, NULL, 0, 9, false},
    {"roundeven", rintl, NULL, 0, 9, false}, {"floor", floorl, NULL, 0, 9, false},
    {"ceil", ceill, NULL, 0, 9, false},      {"trunc", truncl, NULL, 0, 9, false},
};

static const Function integerPower = {"fpowi", NULL, powl, 8, 3, false};

/// Between -1 and 1.
static long double uniform(Harness *harness) {
  return (long double)(int64_t)harnessRandom(harness) * 0x1p-63L;
}

static void sample(Harness *harness, const Mapping *mapping, uint64_t *operands) {
  const Function *function = mapping->subject;
  const Type *type = mapping->operands[0];
  // The others lie at any scale up to where f64's exponentials overflow, around 0 or 1.
  bool isScaled = harnessBelow(harness, 3) == 0;
  long double reach = isScaled ? ldexpl(1100, -harnessBelow(harness, 40)) : function->reach;
  long double x = uniform(harness) * reach;
  x += isScaled ? harnessBelow(harness, 2) : 0;
  operands[0] = typeEncode(type, x, false);
  if (!mapping->operands[1])
    return;
  long double y = uniform(harness) * function->reach;
  if (function->binary == powl) // Powers of every size, from underflow to overflow.
    y = uniform(harness) * 1.2L * type->bias / log2l(fabsl(x));
  operands[1] =
      typeEncode(mapping->operands[1], x < 0 && function->binary == powl ? rintl(y) : y, false);
}

static bool define(const Mapping *mapping, const uint64_t *operands, long double *out_exact) {
  const Function *function = mapping->subject;
  long double x = typeDecode(mapping->operands[0], operands[0]);
  *out_exact = function->unary ? function->unary(x)
                               : function->binary(x, typeDecode(mapping->operands[1], operands[1]));
  return true;
}

static void tryFunction(Harness *harness, const Function *function, const Type *type) {
  const Type *second = function == &integerPower ? &i32 : type;
  char *code = toolFormat("%%r = math.%s %%a%s : A%s", function->op, function->unary ? "" : ", %b",
                          second == type ? "" : ", B");
  double ulps = type == &f64 && function->binary == powl ? 32 : function->ulps;
  if (type->bits < 32 && ulps > 0)
    ulps = 0.51;
  tryMapping(harness, toolFormat("%s on %s", function->op, type->name),
             (Mapping){{type, function->unary ? NULL : second},
                       type,
                       code,
                       sample,
                       define,
                       function,
                       ulps,
                       false});
  free(code);
}

static bool defineSmallPower(const Mapping *mapping, const uint64_t *operands,
                             long double *out_exact) {
  *out_exact = powl(typeDecode(&f32, operands[0]), *(const int *)mapping->subject);
  return true;
}

/// Constant exponents become products.
static void trySmallPowers(Harness *harness) {
  static const int exponents[] = {-4, -1, 0, 2, 3};
  for (size_t i = 0; i < COUNT_OF(exponents); i++) {
    char *code = toolFormat("%%n = arith.constant dense<%d.0> : A\n  %%r = math.powf %%a, %%n : A",
                            exponents[i]);
    tryMapping(harness, toolFormat("powf by %d on f32", exponents[i]),
               (Mapping){{&f32}, &f32, code, NULL, defineSmallPower, &exponents[i], 8, false});
    free(code);
  }
}

void tryMath(Harness *harness) {
  for (size_t i = 0; i < COUNT_OF(functions); i++) {
    tryFunction(harness, &functions[i], &f32);
    if (!functions[i].singleOnly)
      tryFunction(harness, &functions[i], &f64);
  }
  tryFunction(harness, &integerPower, &f32);
  tryFunction(harness, &integerPower, &f64);
  tryFunction(harness, &functions[0], &bf16);
  tryFunction(harness, &functions[0], &f16);
  trySmallPowers(harness);
}
