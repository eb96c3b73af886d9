// arith's ops give exact results on each type.
#include "test/properties/numbers.h"

#include <math.h>
#include <string.h>

typedef struct Operation {
  const char *code;
  int symbol;
} Operation;

static const Operation floatOperations[] = {
    {"%r = arith.addf %a, %b : A", '+'},
    {"%r = arith.mulf %a, %b : A", '*'},
    {"%r = arith.divf %a, %b : A", '/'},
    {"%r = arith.remf %a, %b : A", '%'},
    {"%r = arith.maximumf %a, %b : A", 'M'},
    {"%n = arith.negf %b : A %m = math.absf %a : A %r = arith.subf %n, %m : A", '-'},
    {"%p = arith.cmpf ult, %a, %b : A %r = arith.select %p, %a, %b : M, A", '<'},
};

static long double maximum(double x, double y) {
  if (isnan(x) || isnan(y))
    return NAN;
  return x > y || (x == y && signbit(y)) ? x : y;
}

// Rounding twice is harmless here: f64 has more than twice the bits of any narrower type.
static bool defineFloat(const Mapping *mapping, const uint64_t *operands, long double *out_exact) {
  double x = (double)typeDecode(mapping->result, operands[0]);
  double y = (double)typeDecode(mapping->result, operands[1]);
  switch (((const Operation *)mapping->subject)->symbol) {
  case '+':
    *out_exact = x + y;
    break;
  case '*':
    *out_exact = x * y;
    break;
  case '/':
    *out_exact = x / y;
    break;
  case '%':
    *out_exact = fmod(x, y);
    break;
  case 'M':
    *out_exact = maximum(x, y);
    break;
  case '-':
    *out_exact = -y - fabs(x);
    break;
  default:
    *out_exact = x >= y ? y : x;
  }
  return true;
}

static const Operation integerOperations[] = {
    {"%s = arith.muli %a, %b : A %r = arith.subi %s, %a : A", '*'},
    {"%r = arith.ceildivsi %a, %b : A", 'c'},
    {"%r = arith.floordivsi %a, %b : A", 'f'},
    {"%r = arith.ceildivui %a, %b : A", 'u'},
    {"%r = arith.remsi %a, %b : A", '%'},
    {"%low, %r = arith.mulsi_extended %a, %b : A", 'H'},
    {"%low, %r = arith.mului_extended %a, %b : A", 'h'},
    {"%s, %c = arith.addui_extended %a, %b : A, M %r = arith.select %c, %s, %a : M, A", '+'},
    {"%s = math.ctlz %a : A %t = math.ctpop %b : A %r = arith.maxui %s, %t : A", 'z'},
    {"%r = math.ipowi %a, %b : A", '^'},
};

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

static uint64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1;
  for (int bit = 63; bit >= 0; bit--)
    result *= result * ((uint64_t)exponent >> bit & 1 ? (uint64_t)base : 1);
  return result;
}

static uint64_t applyInteger(int symbol, const Type *type, uint64_t a, uint64_t b) {
  Wide x = typeSigned(type, a);
  Wide y = typeSigned(type, b);
  int zeros = a ? __builtin_clzll(a) - (64 - type->bits) : type->bits;
  switch (symbol) {
  case '*':
    return a * b - a;
  case 'c':
    return (uint64_t)(x / y + (x % y && (x < 0) == (y < 0)));
  case 'f':
    return (uint64_t)(x / y - (x % y && (x < 0) != (y < 0)));
  case 'u':
    return a / b + (a % b != 0);
  case '%':
    return (uint64_t)(x % y);
  case 'H':
    return (uint64_t)(x * y >> type->bits);
  case 'h':
    return (uint64_t)((UnsignedWide)a * b >> type->bits);
  case '+':
    return typeWrap(type, a + b) < a ? a + b : a;
  case 'z':
    return (uint64_t)(zeros > __builtin_popcountll(b) ? zeros : __builtin_popcountll(b));
  default:
    return power((int64_t)x, (int64_t)y);
  }
}

static bool defineInteger(const Mapping *mapping, const uint64_t *operands,
                          long double *out_exact) {
  int symbol = ((const Operation *)mapping->subject)->symbol;
  if (!operands[1] && (symbol == 'c' || symbol == 'f' || symbol == 'u' || symbol == '%'))
    return false; // It is still run, and must not fault.
  *out_exact =
      typeDecode(mapping->result, applyInteger(symbol, mapping->result, operands[0], operands[1]));
  return true;
}

static void sampleSmallSecond(Harness *harness, const Mapping *mapping, uint64_t *operands) {
  const Type *type = mapping->result;
  operands[1] = typeWrap(
      type, (uint64_t)(typeSigned(type, operands[1]) >> harnessBelow(harness, type->bits)));
}

static void sampleCloseSecond(Harness *harness, const Mapping *mapping, uint64_t *operands) {
  long double ratio = (long double)(int64_t)harnessRandom(harness) * 0x1p-61L;
  operands[1] = typeEncode(mapping->result, typeDecode(mapping->result, operands[0]) * ratio, true);
}

static void tryOperation(Harness *harness, const Operation *operation, const Type *type) {
  bool isInteger = type->encoding == INTEGER;
  tryMapping(harness, toolFormat("'%s' on %s", operation->code, type->name),
             (Mapping){{type, type},
                       type,
                       operation->code,
                       isInteger ? sampleSmallSecond : sampleCloseSecond,
                       isInteger ? defineInteger : defineFloat,
                       operation,
                       0,
                       false});
}

/// The second is the first plus 5, or differs from that in one bit.
static void sampleNearby(Harness *harness, const Mapping *mapping, uint64_t *operands) {
  (void)mapping;
  uint64_t flip = harnessBelow(harness, 2) ? UINT64_C(1) << harnessBelow(harness, 64) : 0;
  operands[1] = (operands[0] + 5) ^ flip;
}

static bool defineNearby(const Mapping *mapping, const uint64_t *operands, long double *out_exact) {
  (void)mapping;
  *out_exact = operands[0] + 5 == operands[1];
  return true;
}

/// The lowering does this comparison in 32 bits.
static void tryNearbyComparison(Harness *harness) {
  const char *code = "%k = arith.constant dense<5> : A %s = arith.addi %a, %k : A "
                     "%p = arith.cmpi eq, %s, %b : A %r = arith.extui %p : M to R";
  tryMapping(harness, toolFormat("a + 5 == b on i64"),
             (Mapping){{&i64, &i64}, &i8, code, sampleNearby, defineNearby, NULL, 0, false});
}

void tryArithmetic(Harness *harness) {
  tryNearbyComparison(harness);
  static const Type *const floats[] = {&f64, &f32, &f16, &bf16, &e4m3fn};
  static const Type *const integers[] = {&i8, &i16, &i32, &i64};
  for (size_t t = 0; t < COUNT_OF(floats); t++)
    for (size_t i = 0; i < COUNT_OF(floatOperations); i++)
      tryOperation(harness, &floatOperations[i], floats[t]);
  for (size_t t = 0; t < COUNT_OF(integers); t++)
    for (size_t i = 0; i < COUNT_OF(integerOperations); i++)
      tryOperation(harness, &integerOperations[i], integers[t]);
}
