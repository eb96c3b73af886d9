// Element types, and their values as long double, which holds every one of them exactly.
#ifndef NORM_TEST_PROPERTIES_NUMBERS_H
#define NORM_TEST_PROPERTIES_NUMBERS_H

#include "test/properties/harness.h"

typedef enum Encoding { INTEGER, IEEE, FINITE, FINITE_UNSIGNED_ZERO } Encoding;

typedef struct Type {
  const char *name;
  int bits;
  Encoding encoding;
  int fractionBits, bias;
} Type;

extern const Type i1, i8, i16, i32, i64, f64, f32, f16, bf16, e4m3fn, e4m3fnuz, e5m2;

size_t typeBytes(const Type *type);
/// The lowest bits of `bits`, as many as `type` has.
uint64_t typeWrap(const Type *type, uint64_t bits);
int64_t typeSigned(const Type *type, uint64_t bits);
/// Integers are signed.
long double typeDecode(const Type *type, uint64_t bits);
/// Rounds to nearest even. Integers always saturate.
uint64_t typeEncode(const Type *type, long double value, bool saturate);
/// The distance between neighbouring floats at `value`.
long double typeSpacing(const Type *type, long double value);

/// An op on one or two operands, applied to arrays of them.
typedef struct Mapping {
  const Type *operands[2];
  const Type *result;
  /// Gives %r from %a and %b. A, B and R stand for their types, and M for that of a mask.
  const char *code;
  /// Replaces random operands by ones that are more telling; optional.
  void (*sample)(Harness *harness, const struct Mapping *mapping, uint64_t *operands);
  /// Writes the exact result, or returns false where it is undefined.
  bool (*define)(const struct Mapping *mapping, const uint64_t *operands, long double *out_exact);
  const void *subject; // For those two.
  double ulps;         // 0 asks for the correctly rounded result.
  bool saturates;
} Mapping;

/// Takes `name`. Each pair of special values is among the operands.
void tryMapping(Harness *harness, char *name, Mapping mapping);

#endif
