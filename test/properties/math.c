// The error bounds of docs/reference/math.md, against the C library's long double functions.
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
  *out_exact = powl(typeDecode(&f32, operands[0]), *(const double *)mapping->subject);
  return true;
}

/// Constant exponents become products and roots.
static void trySmallPowers(Harness *harness) {
  static const double exponents[] = {-4, -1.5, -1, -0.5, 0, 0.5, 1.5, 2, 3};
  for (size_t i = 0; i < COUNT_OF(exponents); i++) {
    char *code = toolFormat("%%n = arith.constant dense<%.1f> : A\n  %%r = math.powf %%a, %%n : A",
                            exponents[i]);
    tryMapping(harness, toolFormat("powf by %g on f32", exponents[i]),
               (Mapping){{&f32}, &f32, code, NULL, defineSmallPower, &exponents[i], 8, false});
    free(code);
  }
}

/// Ops that do not fit the table's form, and the fast forms within their ranges.
typedef struct Special {
  const char *code;
  long double (*exact)(long double x, long double y);
  const Type *result;
  double ulps;
} Special;

/// The result of a function below where the docs promise nothing.
static const long double unspecified = 0x1p9999L;

static long double root(long double x, long double y) {
  (void)y;
  return sqrt((double)x);
}
static long double fused(long double x, long double y) {
  return fmaf((float)x, (float)y, (float)x);
}
static long double clamped(long double x, long double y) {
  return isnan(x) || isnan(y) ? NAN
         : x == 0 || y == 0   ? unspecified
                              : fmaxl(fminl(x, fabsl(y)), -fabsl(y));
}
static long double cosine(long double x, long double y) {
  (void)y;
  return cosl(x);
}
static long double kinds(long double x, long double y) {
  return -(isnormal((float)x) ? isinf(y) != 0 : isnan(y) != 0);
}
static long double fastExp(long double x, long double y) {
  (void)y;
  return fabsl(x) < 8 ? expl(x) : unspecified;
}
static long double fastRoot(long double x, long double y) {
  (void)y;
  return isnormal((float)x) ? sqrtl(x) : unspecified;
}
static long double fastQuotient(long double x, long double y) {
  return fabsl(y) >= 0x1p-126L && fabsl(y) <= 0x1p126L ? x / y : unspecified;
}

static const Special specials[] = {
    {"%r = math.sqrt %a : A", root, &f32, 0},
    {"%r = math.fma %a, %b, %a : A", fused, &f32, 0},
    {"%h = math.absf %b : A %l = arith.negf %h : A %r = math.clampf %a to [%l, %h] : A", clamped,
     &f32, 0},
    {"%s, %r = math.sincos %a : A", cosine, &f32, 4},
    {"%p = math.isnormal %a : A %q = math.isinf %b : A %n = math.isnan %b : A "
     "%k = arith.select %p, %q, %n : M, M %r = arith.extsi %k : M to R",
     kinds, &i8, 0},
    {"%r = math.exp %a fastmath<afn> : A", fastExp, &f32, 4 + 1.5 * 8},
    {"%r = math.sqrt %a fastmath<afn> : A", fastRoot, &f32, 4},
    {"%r = arith.divf %a, %b fastmath<afn> : A", fastQuotient, &f32, 4},
    {"%r = arith.divf %a, %b fastmath<arcp> : A", fastQuotient, &f32, 2},
};

static bool defineSpecial(const Mapping *mapping, const uint64_t *operands,
                          long double *out_exact) {
  const Special *special = mapping->subject;
  *out_exact = special->exact(typeDecode(&f32, operands[0]), typeDecode(&f32, operands[1]));
  return *out_exact != unspecified;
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
  for (const Special *special = specials; special < specials + COUNT_OF(specials); special++)
    tryMapping(harness, toolFormat("'%s' on f32", special->code),
               (Mapping){{&f32, &f32},
                         special->result,
                         special->code,
                         NULL,
                         defineSpecial,
                         special,
                         special->ulps,
                         false});
}
