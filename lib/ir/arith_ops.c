#include "lib/ir/arith_ops.h"

#include "dialect/dialect.h"
#include "lib/support/integer.h"

#include <stdio.h>

MlirValue buildConstant(Builder *b, MlirType type, MlirAttribute element) {
  MlirAttribute value =
      mlirTypeIsAShaped(type) ? mlirDenseElementsAttrSplatGet(type, element) : element;
  return buildValue(b, "arith.constant", type, noValues, ATTRIBUTES({"value", value}));
}

MlirValue buildInt(Builder *b, MlirType type, int64_t value) {
  return buildConstant(b, type, mlirIntegerAttrGet(typeElement(type), value));
}

MlirValue buildFloat(Builder *b, MlirType type, double value) {
  return buildConstant(b, type, mlirFloatAttrDoubleGet(b->context, typeElement(type), value));
}

MlirValue buildUnary(Builder *b, const char *name, MlirValue x) {
  return buildValue(b, name, mlirValueGetType(x), VALUES(x), noAttributes);
}

MlirValue buildBinary(Builder *b, const char *name, MlirValue x, MlirValue y) {
  return buildValue(b, name, mlirValueGetType(x), VALUES(x, y), noAttributes);
}

MlirValue buildCast(Builder *b, const char *name, MlirValue x, MlirType element) {
  if (mlirTypeEqual(valueElementType(x), element))
    return x;
  return buildValue(b, name, typeWithElement(mlirValueGetType(x), element), VALUES(x),
                    noAttributes);
}

static bool isFloat(MlirValue x) {
  return mlirTypeIsAFloat(valueElementType(x));
}

MlirValue buildAdd(Builder *b, MlirValue x, MlirValue y) {
  return buildBinary(b, isFloat(x) ? "arith.addf" : "arith.addi", x, y);
}

MlirValue buildSub(Builder *b, MlirValue x, MlirValue y) {
  return buildBinary(b, isFloat(x) ? "arith.subf" : "arith.subi", x, y);
}

MlirValue buildMul(Builder *b, MlirValue x, MlirValue y) {
  return buildBinary(b, isFloat(x) ? "arith.mulf" : "arith.muli", x, y);
}

static MlirValue buildCompare(Builder *b, const char *name, int predicate, MlirValue x,
                              MlirValue y) {
  return buildValue(b, name, typeWithElement(mlirValueGetType(x), b->i1), VALUES(x, y),
                    ATTRIBUTES({"predicate", attributeI64(b, predicate)}));
}

MlirValue buildCompareInt(Builder *b, IntPredicate predicate, MlirValue x, MlirValue y) {
  return buildCompare(b, "arith.cmpi", (int)predicate, x, y);
}

MlirValue buildCompareFloat(Builder *b, FloatPredicate predicate, MlirValue x, MlirValue y) {
  return buildCompare(b, "arith.cmpf", (int)predicate, x, y);
}

MlirValue buildSelect(Builder *b, MlirValue condition, MlirValue x, MlirValue y) {
  return buildValue(b, "arith.select", mlirValueGetType(x), VALUES(condition, x, y), noAttributes);
}

MlirValue buildFloatCast(Builder *b, MlirValue x, MlirType element) {
  MlirType from = valueElementType(x);
  if (!mlirTypeEqual(from, element) && typeBits(from) == typeBits(element))
    return buildCast(b, "arith.truncf", buildCast(b, "arith.extf", x, b->f32), element);
  return buildCast(b, typeBits(from) < typeBits(element) ? "arith.extf" : "arith.truncf", x,
                   element);
}

MlirValue buildIntCast(Builder *b, MlirValue x, MlirType element) {
  MlirType from = valueElementType(x);
  if (mlirTypeIsAIndex(from) || mlirTypeIsAIndex(element))
    return buildCast(b, "arith.index_cast", x, element);
  return buildCast(b, typeBits(from) < typeBits(element) ? "arith.extsi" : "arith.trunci", x,
                   element);
}

MlirValue withFastMath(Builder *b, MlirValue x, const char *flags) {
  char text[96];
  (void)snprintf(text, sizeof text, "#arith.fastmath<%s>", flags);
  opSetAttribute(valueDefinition(x), "fastmath", attributeParse(b, text));
  return x;
}

/// The element of a scalar or splat arith.constant, or a null attribute.
static MlirAttribute constantElement(MlirValue value) {
  MlirOperation op = valueDefinition(value);
  if (!opIs(op, "arith.constant"))
    return noAttribute;
  MlirAttribute constant = opAttribute(op, "value");
  if (mlirAttributeIsADenseElements(constant) && mlirDenseElementsAttrIsSplat(constant))
    return mlirDenseElementsAttrGetSplatValue(constant);
  return constant;
}

bool matchInt(MlirValue value, int64_t *out_value) {
  MlirAttribute constant = constantElement(value);
  if (!constant.ptr || !mlirAttributeIsAInteger(constant))
    return false;
  *out_value = mlirIntegerAttrGetValueInt(constant);
  return true;
}

bool matchFloat(MlirValue value, double *out_value) {
  MlirAttribute constant = constantElement(value);
  if (!constant.ptr || !mlirAttributeIsAFloat(constant))
    return false;
  *out_value = mlirFloatAttrGetValueDouble(constant);
  return true;
}

const char *fastMathName(FastMathFlag flag) {
  static const char *const names[] = {"reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"};
  return names[floorLog2(flag)];
}

unsigned opFastMath(MlirOperation op) {
  return shimFastMathFlags(opAttribute(op, "fastmath"));
}
