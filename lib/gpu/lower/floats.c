// Conversions between float types. Chips convert fp8 in one instruction where they can; elsewhere
// integer code gives the same bits.
#include "lib/gpu/lower/lowering.h"
#include "lib/support/invariant.h"

#include <float.h>
#include <math.h>

typedef struct Fp8Format {
  int fractionBits, bias;
  int largestCode; // The next code is what overflow gives: NaN, or infinity if there is one.
  int nanCode;
  double largest;
  double lastToRoundDown; // The largest f32 that does not overflow.
  bool hasNegativeZero;
  ChipFeature instruction;
} Fp8Format;

static const Fp8Format e4m3fn = {3, 7, 0x7e, 0x7f, 448, 464, true, ChipConvertE4M3FN};
static const Fp8Format e4m3fnuz = {3, 8, 0x7f, 0x80, 240, 0x1.effffep7, false, ChipConvertE4M3FNUZ};
static const Fp8Format e5m2 = {2, 15, 0x7b, 0x7f, 57344, 0x1.dffffep15, true, ChipConvertE5M2};

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127 };

/// NULL unless `type` is an fp8 type.
static const Fp8Format *fp8Format(MlirType type) {
  if (mlirTypeIsAFloat8E4M3FN(type))
    return &e4m3fn;
  if (mlirTypeIsAFloat8E4M3FNUZ(type))
    return &e4m3fnuz;
  return mlirTypeIsAFloat8E5M2(type) ? &e5m2 : NULL;
}

static MlirValue powerOfTwo(Code *c, int exponent) {
  return codeBitcast(c, codeI32(c, (int64_t)(F32_BIAS + exponent) << F32_FRACTION_BITS), c->b->f32);
}

static MlirValue widenHalf(Code *c, MlirValue word, int position) {
  MlirValue halves = codeBitcast(c, word, codeVectorType(c->b->f16, 2));
  return codeCast(c, "llvm.fpext", codeExtract(c, halves, position), c->b->f32);
}

/// Puts the exponent and fraction where an f32 has them, and then corrects the bias by a product,
/// which also normalizes denormals.
static MlirValue emulateWidenE4M3(Lowering *l, const Fp8Format *format, Element element) {
  Code *c = l->c;
  MlirValue top = elementWordAt(l, element, 24);
  MlirValue spread = codeBinaryWith(c, "llvm.ashr", top, 4);
  MlirValue tiny = codeBitcast(c, codeBinaryWith(c, "llvm.and", spread, 0x87f00000), l->b->f32);
  MlirValue value = codeBinary(c, "llvm.fmul", tiny, powerOfTwo(c, F32_BIAS - format->bias));
  MlirValue code =
      codeBinaryWith(c, "llvm.and", top, format->hasNegativeZero ? 0x7f000000 : 0xff000000);
  MlirValue isNan = codeCompareWith(c, INT_EQ, code, (int64_t)format->nanCode << 24);
  return codeSelect(c, isNan, codeFloat(c, l->b->f32, NAN), value);
}

MlirValue floatWiden(Lowering *l, MlirType type, Element element) {
  Code *c = l->c;
  if (!typeIsPacked(type))
    return element.value;
  if (mlirTypeIsABF16(type)) {
    MlirValue word = elementWordAt(l, element, 16);
    if (element.shift || element.repeats)
      word = codeBinaryWith(c, "llvm.and", word, 0xffff0000);
    return codeBitcast(c, word, l->b->f32);
  }
  if (mlirTypeIsAFloat8E8M0FNU(type))
    return floatWidenE8M0(l, element);
  if (mlirTypeIsAFloat4E2M1FN(type))
    return floatWidenE2M1(l, element);
  const Fp8Format *format = fp8Format(type);
  if (!format)
    return widenHalf(c, element.value, element.shift / 16);
  if (format == &e5m2) // The upper byte of an f16.
    return widenHalf(c, codeBinaryWith(c, "llvm.and", elementWordAt(l, element, 8), 0xff00), 0);
  if (chipHas(l->chip, format->instruction))
    return l->primitives->widenE4M3(c, element.value, element.shift / 8);
  return emulateWidenE4M3(l, format, element);
}

/// f64 to f32, with an inexact result made odd, so that rounding it again to fewer bits gives what
/// rounding once would.
static MlirValue roundToOdd(Code *c, MlirValue x) {
  if (mlirTypeIsAF32(mlirValueGetType(x)))
    return x;
  MlirValue nearest = codeCast(c, "llvm.fptrunc", x, c->b->f32);
  MlirValue rounded = codeUnary(c, "llvm.intr.fabs", codeCast(c, "llvm.fpext", nearest, c->b->f64));
  MlirValue exact = codeUnary(c, "llvm.intr.fabs", x);
  MlirValue grew = codeResize(c, codeCompareFloat(c, FLOAT_OGT, rounded, exact), c->b->i32, false);
  MlirValue moved = codeResize(c, codeCompareFloat(c, FLOAT_ONE, rounded, exact), c->b->i32, false);
  MlirValue truncated = codeBinary(c, "llvm.sub", codeBitcast(c, nearest, c->b->i32), grew);
  return codeBitcast(c, codeBinary(c, "llvm.or", truncated, moved), c->b->f32);
}

/// The code of a magnitude, as if the format had no largest exponent.
static MlirValue roundMagnitude(Code *c, const Fp8Format *format, MlirValue magnitude) {
  int dropped = F32_FRACTION_BITS - format->fractionBits;
  MlirValue bits = codeBitcast(c, magnitude, c->b->i32);
  MlirValue isOdd = codeBinaryWith(c, "llvm.and", codeBinaryWith(c, "llvm.lshr", bits, dropped), 1);
  int64_t rebias = (int64_t)(F32_BIAS - format->bias) << F32_FRACTION_BITS;
  MlirValue sum = codeBinaryWith(c, "llvm.add", codeBinary(c, "llvm.add", bits, isOdd),
                                 (INT64_C(1) << (dropped - 1)) - 1 - rebias);
  MlirValue normal = codeBinaryWith(c, "llvm.lshr", sum, dropped);
  // Adding a number whose last bit is worth the least denormal makes the float unit round.
  MlirValue shifted =
      codeBinary(c, "llvm.fadd", magnitude, powerOfTwo(c, 1 - format->bias + dropped));
  MlirValue denormal = codeBinaryWith(c, "llvm.and", codeBitcast(c, shifted, c->b->i32), 0xff);
  MlirValue isDenormal = codeCompareFloat(c, FLOAT_OLT, magnitude, powerOfTwo(c, 1 - format->bias));
  return codeSelect(c, isDenormal, denormal, normal);
}

static MlirValue emulateNarrowToFp8(Code *c, const Fp8Format *format, MlirValue x, bool saturate) {
  MlirValue code = roundMagnitude(c, format, codeUnary(c, "llvm.intr.fabs", x));
  code = codeBinaryWith(c, "llvm.intr.umin", code, format->largestCode + !saturate);
  MlirValue top = codeBinaryWith(c, "llvm.lshr", codeBitcast(c, x, c->b->i32), 24);
  MlirValue result = codeBinary(c, "llvm.or", code, codeBinaryWith(c, "llvm.and", top, 0x80));
  if (!format->hasNegativeZero)
    result = codeSelect(c, codeCompareWith(c, INT_EQ, code, 0), code, result);
  MlirValue isNan = codeCompareFloat(c, FLOAT_UNO, x, x);
  return codeSelect(c, isNan, codeI32(c, format->nanCode), result);
}

static MlirValue overflowToNan(Code *c, const Fp8Format *format, MlirValue x) {
  MlirValue limit = codeFloat(c, c->b->f32, format->lastToRoundDown);
  MlirValue overflows = codeCompareFloat(c, FLOAT_OGT, codeUnary(c, "llvm.intr.fabs", x), limit);
  return codeSelect(c, overflows, codeFloat(c, c->b->f32, NAN), x);
}

/// Whether `*x` is the result of `name` with the constant `bound`. It then becomes the other
/// operand.
static bool takeBound(MlirValue *x, const char *name, double bound) {
  MlirOperation op = valueDefinition(*x);
  for (int i = 0; i < 2 && opIs(op, name); i++) {
    double constant = 0;
    if (codeMatchFloat(mlirOperationGetOperand(op, i), &constant) && constant == bound) {
      *x = mlirOperationGetOperand(op, 1 - i);
      return true;
    }
  }
  return false;
}

/// Whether `*x` was clamped to [-largest, largest]. It then becomes the value before the clamp.
static bool takeClamp(MlirValue *x, double largest) {
  MlirValue inner = *x;
  bool hasUpper = takeBound(&inner, "llvm.intr.minimum", largest);
  if (!takeBound(&inner, "llvm.intr.maximum", -largest) ||
      !(hasUpper || takeBound(&inner, "llvm.intr.minimum", largest)))
    return false;
  *x = inner;
  return true;
}

static MlirValue narrowToFp8(Lowering *l, const Fp8Format *format, MlirValue first,
                             MlirValue second, bool saturate) {
  Code *c = l->c;
  // A clamp to the format's range is what a saturating conversion does anyway.
  MlirValue unclamped[] = {first, second};
  if (takeClamp(&unclamped[0], format->largest) && takeClamp(&unclamped[1], format->largest)) {
    first = unclamped[0];
    second = unclamped[1];
    saturate = true;
  }
  if (!chipHas(l->chip, format->instruction) || (!saturate && format == &e5m2)) {
    first = emulateNarrowToFp8(c, format, first, saturate);
    second = emulateNarrowToFp8(c, format, second, saturate);
    return codeBinary(c, "llvm.or", first, codeBinaryWith(c, "llvm.shl", second, 8));
  }
  if (!saturate) {
    first = overflowToNan(c, format, first);
    second = overflowToNan(c, format, second);
  }
  return l->primitives->narrowToFp8(c, first, second, format == &e5m2, format->largest);
}

int64_t floatNarrowingWidth(MlirType type) {
  return mlirTypeIsAFloat4E2M1FN(type) ? MOST_NARROWED : mlirTypeIsAFloat8E8M0FNU(type) ? 1 : 2;
}

MlirValue floatNarrow(Lowering *l, MlirType type, ValueList values, bool saturate) {
  INVARIANT(values.count >= 1 && (int64_t)values.count <= floatNarrowingWidth(type));
  MlirValue singles[MOST_NARROWED];
  for (size_t i = 0; i < values.count; i++)
    singles[i] = roundToOdd(l->c, values.items[i]);
  if (mlirTypeIsAFloat4E2M1FN(type))
    return floatNarrowToE2M1(l, singles, values.count);
  MlirValue first = singles[0], second = singles[values.count - 1];
  if (mlirTypeIsAFloat8E8M0FNU(type))
    return floatNarrowToE8M0(l, first, saturate);
  if (fp8Format(type))
    return narrowToFp8(l, fp8Format(type), first, second, saturate);
  if (saturate) {
    first = floatClamp(l, first, type);
    second = floatClamp(l, second, type);
  }
  MlirValue pair = codeVector(l->c, VALUES(first, second));
  return codeBitcast(l->c, codeCast(l->c, "llvm.fptrunc", pair, codeVectorType(type, 2)),
                     l->b->i32);
}

bool floatHasShortRange(MlirType type) {
  return fp8Format(type) || mlirTypeIsAF16(type) || mlirTypeIsAFloat4E2M1FN(type);
}

static double largestFinite(MlirType type) {
  if (mlirTypeIsAF16(type))
    return 0x1.ffcp15;
  if (mlirTypeIsABF16(type))
    return 0x1.fep127;
  return mlirTypeIsAF32(type) ? FLT_MAX : DBL_MAX;
}

MlirValue floatClamp(Lowering *l, MlirValue x, MlirType type) {
  x = codeFloatWith(l->c, "llvm.intr.minimum", x, largestFinite(type));
  return codeFloatWith(l->c, "llvm.intr.maximum", x, -largestFinite(type));
}

/// An i64 that f64 holds exactly. Bits that would not fit leave a trace in the last one that does.
static MlirValue withStickyBit(Code *c, MlirValue x, bool isSigned) {
  enum { SPARE = 0x7ff };
  MlirValue carry = codeBinaryWith(c, "llvm.add", codeBinaryWith(c, "llvm.and", x, SPARE), SPARE);
  MlirValue sticky = codeBinaryWith(c, "llvm.and", codeBinary(c, "llvm.or", x, carry), ~SPARE);
  MlirValue fromLeast = codeBinaryWith(c, "llvm.add", x, isSigned ? INT64_C(1) << 52 : 0);
  return codeSelect(c, codeCompareWith(c, INT_ULT, fromLeast, INT64_C(1) << 53), x, sticky);
}

MlirValue floatOfInteger(Lowering *l, MlirValue x, bool isSigned, MlirType type) {
  int bits = typeBits(mlirValueGetType(x));
  if (typeIsPacked(type)) {
    type = bits <= FLT_MANT_DIG ? l->b->f32 : l->b->f64;
    if (bits > DBL_MANT_DIG)
      x = withStickyBit(l->c, codeResize(l->c, x, l->b->i64, isSigned), isSigned);
  }
  return codeCast(l->c, isSigned ? "llvm.sitofp" : "llvm.uitofp", x, type);
}

MlirValue floatToNearestInteger(Lowering *l, MlirValue x) {
  bool isSingle = mlirTypeIsAF32(mlirValueGetType(x));
  if (isSingle && l->primitives->roundToInteger)
    return codeIntrinsic(l->c, l->primitives->roundToInteger, l->b->i32, VALUES(x));
  return codeIntrinsic(l->c, isSingle ? "llvm.fptosi.sat.i32.f32" : "llvm.fptosi.sat.i32.f64",
                       l->b->i32, VALUES(codeUnary(l->c, "llvm.intr.roundeven", x)));
}
