// The two float types of block-scaled formats: f4E2M1FN for data, and f8E8M0FNU for scales.
#include "lib/gpu/lower/lowering.h"
#include "lib/support/invariant.h"

enum { F32_FRACTION_BITS = 23, LEAST_E8M0_BITS = 0x00400000 };

static MlirValue bitsOf(Code *c, MlirValue x) {
  return codeBitcast(c, x, c->b->i32);
}

static MlirValue multiplyAdd(Code *c, MlirValue x, double factor, MlirValue addend) {
  return codePure(c, "llvm.intr.fma", c->b->f32, VALUES(x, codeFloat(c, c->b->f32, factor), addend),
                  noAttributes);
}

// f8E8M0FNU is the exponent of an f32. The instructions that some chips have for it are no shorter.

/// Code 0 is a denormal, and code 255 is NaN, which infinity times zero is too.
MlirValue floatWidenE8M0(Lowering *l, Element element) {
  Code *c = l->c;
  MlirValue code = codeBinaryWith(c, "llvm.and", elementWordAt(l, element, 0), 0xff);
  MlirValue bits = codeBinaryWith(c, "llvm.shl", code, F32_FRACTION_BITS);
  MlirValue x =
      codeBitcast(c, codeBinaryWith(c, "llvm.intr.umax", bits, LEAST_E8M0_BITS), c->b->f32);
  return multiplyAdd(c, x, 0, x);
}

MlirValue floatNarrowToE8M0(Lowering *l, MlirValue x, bool saturate) {
  Code *c = l->c;
  if (!saturate)
    return codeBinaryWith(c, "llvm.and",
                          codeBinaryWith(c, "llvm.lshr", bitsOf(c, x), F32_FRACTION_BITS), 0xff);
  MlirValue bits = bitsOf(c, x);
  MlirValue carried =
      codeBinaryWith(c, "llvm.add", codeBinaryWith(c, "llvm.intr.smin", bits, 0x7f000000),
                     1 << (F32_FRACTION_BITS - 1));
  MlirValue code = codeBinaryWith(c, "llvm.lshr", carried, F32_FRACTION_BITS);
  MlirValue isLeast = codeCompareWith(c, INT_SLT, bits, LEAST_E8M0_BITS * 3 / 2);
  code = codeSelect(c, isLeast, codeI32(c, 0), code);
  return codeSelect(c, codeCompareFloat(c, FLOAT_UNO, x, x), codeI32(c, 0xff), code);
}

// f4E2M1FN

/// Puts the three fields where an f32 has them, and corrects the bias by a product, which also
/// normalizes the denormal.
MlirValue floatWidenE2M1(Lowering *l, Element element) {
  Code *c = l->c;
  if (chipHas(l->chip, ChipConvertE2M1))
    return l->primitives->widenE2M1(c, element.value, element.shift / 4);
  MlirValue spread = codeBinaryWith(c, "llvm.ashr", elementWordAt(l, element, 28), 6);
  MlirValue tiny = codeBitcast(c, codeBinaryWith(c, "llvm.and", spread, 0x81c00000), c->b->f32);
  return codeFloatWith(c, "llvm.fmul", tiny, 0x1p126);
}

/// The codes of the magnitudes m = 0, 0.5, 1, 1.5, 2, 3, 4 and 6 lie on three lines, and are the
/// least of 2m, m + 2 and m / 2 + 4. Adding 2^23 rounds each to an integer, ties to even, and
/// leaves that in the low bits. So an element takes about eight instructions with its packing.
static MlirValue emulateNarrowToE2M1(Code *c, const MlirValue *values, size_t count) {
  enum { ROUNDER_BITS = 0x4b000000, LARGEST_CODE = 7 };
  static const struct {
    double slope, start;
  } lines[] = {{2, 0}, {1, 2}, {0.5, 4}};
  MlirValue word = codeI32(c, 0);
  uint32_t excess = 0; // What the rounders have added to the word.
  for (size_t i = count; i-- > 0;) {
    MlirValue x = codeMinimumNumber(c, values[i], 6);
    MlirValue magnitude = codeUnary(c, "llvm.intr.fabs", x);
    MlirValue code = codeI32(c, ROUNDER_BITS + LARGEST_CODE);
    for (size_t j = 0; j < COUNT_OF(lines); j++) {
      MlirValue start = codeFloat(c, c->b->f32, 0x1p23 + lines[j].start);
      code = codeBinary(c, "llvm.intr.umin",
                        bitsOf(c, multiplyAdd(c, magnitude, lines[j].slope, start)), code);
    }
    MlirValue one = codeI32(c, 1);
    word = codePure(c, "llvm.intr.fshl", c->b->i32, VALUES(word, bitsOf(c, x), one), noAttributes);
    word = codeBinary(c, "llvm.add", codeBinaryWith(c, "llvm.shl", word, 3), code);
    excess = (excess << 4) + ROUNDER_BITS;
  }
  return codeBinaryWith(c, "llvm.sub", word, excess);
}

MlirValue floatNarrowToE2M1(Lowering *l, const MlirValue *values, size_t count) {
  INVARIANT(count >= 1 && count <= MOST_NARROWED);
  if (!chipHas(l->chip, ChipConvertE2M1))
    return emulateNarrowToE2M1(l->c, values, count);
  MlirValue word = codeI32(l->c, 0);
  for (size_t i = 0; i < count; i += 2)
    word =
        l->primitives->narrowToE2M1(l->c, word, (int)i / 2, values[i], values[i + (i + 1 < count)]);
  return word;
}
