#include "lib/gpu/tile/state_words.h"

#include "lib/ir/arith_ops.h"

static MlirType memberType(MlirOperation reduce, intptr_t member) {
  return valueElementType(mlirOperationGetResult(reduce, member));
}

static MlirType bitsOf(Builder *b, MlirType type) {
  return mlirIntegerTypeGet(b->context, (unsigned)typeBits(type));
}

int64_t stateWordCount(MlirOperation reduce) {
  int64_t count = 0;
  for (intptr_t m = 0; m < mlirOperationGetNumResults(reduce); m++)
    count += typeBits(memberType(reduce, m)) > 32 ? 2 : 1;
  return count;
}

// Between a number and the integer of its width.
static MlirValue reinterpret(Builder *b, MlirValue x, MlirType type) {
  bool hasFloat = mlirTypeIsAFloat(type) || mlirTypeIsAFloat(mlirValueGetType(x));
  return hasFloat ? buildCast(b, "arith.bitcast", x, type) : buildIntCast(b, x, type);
}

void stateToWords(Builder *b, MlirOperation reduce, const MlirValue *members,
                  MlirValue *out_words) {
  for (intptr_t m = 0; m < mlirOperationGetNumResults(reduce); m++) {
    MlirType type = memberType(reduce, m);
    MlirValue bits = reinterpret(b, members[m], bitsOf(b, type));
    *out_words++ = buildCast(b, typeBits(type) > 32 ? "arith.trunci" : "arith.extui", bits, b->i32);
    if (typeBits(type) > 32) {
      MlirValue high = buildBinary(b, "arith.shrui", bits, buildInt(b, b->i64, 32));
      *out_words++ = buildCast(b, "arith.trunci", high, b->i32);
    }
  }
}

void stateFromWords(Builder *b, MlirOperation reduce, const MlirValue *words,
                    MlirValue *out_members) {
  for (intptr_t m = 0; m < mlirOperationGetNumResults(reduce); m++) {
    MlirType type = memberType(reduce, m);
    MlirValue bits = buildCast(b, typeBits(type) > 32 ? "arith.extui" : "arith.trunci", *words++,
                               bitsOf(b, type));
    if (typeBits(type) > 32) {
      MlirValue high = buildCast(b, "arith.extui", *words++, b->i64);
      high = buildBinary(b, "arith.shli", high, buildInt(b, b->i64, 32));
      bits = buildBinary(b, "arith.ori", bits, high);
    }
    out_members[m] = reinterpret(b, bits, type);
  }
}

void stateIdentity(Builder *b, MlirOperation reduce, MlirValue *out_words) {
  MlirValue members[MAX_COMBINED_VALUES] = {0};
  for (intptr_t m = 0; m < mlirOperationGetNumResults(reduce); m++)
    members[m] = buildConstant(b, memberType(reduce, m), combinerIdentity(reduce, (size_t)m));
  stateToWords(b, reduce, members, out_words);
}

void stateCombine(Builder *b, MlirOperation reduce, const MlirValue *left, const MlirValue *right,
                  MlirValue *out_words) {
  MlirValue first[MAX_COMBINED_VALUES] = {0}, second[MAX_COMBINED_VALUES] = {0};
  stateFromWords(b, reduce, left, first);
  stateFromWords(b, reduce, right, second);
  buildCombiner(b, reduce, first, second, first);
  stateToWords(b, reduce, first, out_words);
}
