// Casts and norm.convert give the correctly rounded bits, natively or emulated.
#include "test/properties/numbers.h"

#include <math.h>

static const Type *const floats[] = {&f64, &f32, &f16, &bf16, &e4m3fn, &e4m3fnuz, &e5m2};

/// The subject of a mapping whose integer is unsigned, and of one that drops the fraction.
static const char isUnsigned, truncates;

/// At or next to a point halfway between two values of the result's type.
static void sampleNearTie(Harness *harness, const Mapping *mapping, uint64_t *operands) {
  const Type *to = mapping->result;
  long double value = typeDecode(to, typeWrap(to, harnessRandom(harness)));
  value += copysignl(to->encoding == INTEGER ? 1 : typeSpacing(to, value), value) / 2;
  uint64_t step = (uint64_t)harnessBelow(harness, 3) - 1;
  operands[0] =
      typeWrap(mapping->operands[0], typeEncode(mapping->operands[0], value, true) + step);
}

static bool define(const Mapping *mapping, const uint64_t *operands, long double *out_exact) {
  *out_exact = mapping->subject == &isUnsigned ? (long double)operands[0]
                                               : typeDecode(mapping->operands[0], operands[0]);
  if (mapping->subject != &truncates)
    return true;
  *out_exact = truncl(*out_exact);
  return fabsl(*out_exact) < ldexpl(1, mapping->result->bits - 1);
}

static void tryCast(Harness *harness, const char *op, const Type *from, const Type *to,
                    const char *subject) {
  bool saturates = !op;
  char code[64];
  snprintf(code, sizeof code, "%%r = %s %%a : A %s R", op ? op : "norm.convert", op ? "to" : "->");
  tryMapping(harness,
             toolFormat("%s from %s to %s", op ? op : "norm.convert", from->name, to->name),
             (Mapping){{from}, to, code, sampleNearTie, define, subject, 0, saturates});
}

void tryConversions(Harness *harness) {
  for (size_t i = 1; i < COUNT_OF(floats); i++) {
    const Type *wide = i == 1 ? &f64 : &f32;
    tryCast(harness, "arith.extf", floats[i], wide, NULL);
    tryCast(harness, "arith.truncf", wide, floats[i], NULL);
    tryCast(harness, NULL, wide, floats[i], NULL);
    if (i > 1)
      tryCast(harness, "arith.truncf", &f64, floats[i], NULL);
    tryCast(harness, "arith.sitofp", &i64, floats[i], NULL);
    tryCast(harness, NULL, &i32, floats[i], NULL);
    tryCast(harness, NULL, floats[i], &i8, NULL);
  }
  tryCast(harness, "arith.uitofp", &i64, &bf16, &isUnsigned);
  tryCast(harness, "arith.uitofp", &i8, &f16, &isUnsigned);
  tryCast(harness, "arith.fptosi", &f32, &i16, &truncates);
  tryCast(harness, "arith.fptosi", &bf16, &i64, &truncates);
  tryCast(harness, NULL, &f32, &i32, NULL);
  tryCast(harness, NULL, &f64, &i32, NULL);
  tryCast(harness, NULL, &i32, &i8, NULL);
  tryCast(harness, NULL, &bf16, &f16, NULL);
  tryCast(harness, NULL, &e5m2, &f64, NULL);
}
