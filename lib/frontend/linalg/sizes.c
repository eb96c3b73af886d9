#include "lib/frontend/linalg/sizes.h"

#include "lib/frontend/linalg/formula.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/tensor_ops.h"
#include "lib/support/integer.h"

enum { MAX_FACTORS = TENSOR_MAX_RANK, MAX_DEPTH = 12 };

// A number that is not negative, times results of tensor.dim, some divided by a constant.
typedef struct SizeProduct {
  int64_t coefficient;
  int count;
  MlirOperation factors[MAX_FACTORS];
} SizeProduct;

static bool isWideScalar(MlirValue value) {
  return !valueIsTensor(value) && typeBits(mlirValueGetType(value)) == 64;
}

static bool isIndexCast(MlirOperation op) {
  return opIs(op, "arith.index_cast") || opIs(op, "arith.index_castui");
}

static bool isDivision(MlirOperation op) {
  return opIs(op, "arith.divui") || opIs(op, "arith.divsi") || opIs(op, "arith.floordivsi");
}

// Multiplies `product` by `value`, unless that is no product of sizes.
static bool multiplyBy(SizeProduct *product, MlirValue value, int depth) {
  MlirOperation op = valueDefinition(value);
  int64_t constant = 0;
  if (!isWideScalar(value) || depth > MAX_DEPTH)
    return false;
  if (matchInt(value, &constant))
    return constant >= 0 &&
           !__builtin_mul_overflow(product->coefficient, constant, &product->coefficient);
  if (isIndexCast(op))
    return multiplyBy(product, mlirOperationGetOperand(op, 0), depth + 1);
  if (opIs(op, "arith.muli"))
    return multiplyBy(product, mlirOperationGetOperand(op, 0), depth + 1) &&
           multiplyBy(product, mlirOperationGetOperand(op, 1), depth + 1);
  bool isShare = opIs(op, "arith.divui") && matchInt(mlirOperationGetOperand(op, 1), &constant) &&
                 opIs(valueDefinition(mlirOperationGetOperand(op, 0)), "tensor.dim");
  if ((!isShare && !opIs(op, "tensor.dim")) || product->count == MAX_FACTORS)
    return false;
  product->factors[product->count++] = op;
  return true;
}

static bool readProduct(MlirValue value, SizeProduct *out_product) {
  *out_product = (SizeProduct){.coefficient = 1};
  return multiplyBy(out_product, value, 0);
}

static bool isSameSize(MlirOperation a, MlirOperation b) {
  int64_t dimOfA = 0;
  int64_t dimOfB = 0;
  return opName(a) == opName(b) &&
         mlirValueEqual(mlirOperationGetOperand(a, 0), mlirOperationGetOperand(b, 0)) &&
         matchInt(mlirOperationGetOperand(a, 1), &dimOfA) &&
         matchInt(mlirOperationGetOperand(b, 1), &dimOfB) && dimOfA == dimOfB;
}

// The first operand of an op called `name` whose second is a constant; else a null value.
static MlirValue besideConstant(MlirOperation op, const char *name, int64_t *out_constant) {
  bool matches = opIs(op, name) && matchInt(mlirOperationGetOperand(op, 1), out_constant);
  return matches ? mlirOperationGetOperand(op, 0) : noValue;
}

// Whether `op` is cf.assert(size % (a multiple of `divisor`) == 0).
static bool assertsMultiple(MlirOperation op, MlirOperation size, int64_t divisor) {
  if (!opIs(op, "cf.assert"))
    return false;
  MlirOperation compare = valueDefinition(mlirOperationGetOperand(op, 0));
  int64_t constant = 0;
  MlirValue rest = besideConstant(compare, "arith.cmpi", &constant);
  if (!rest.ptr || constant || opInteger(compare, "predicate", 0) != INT_EQ)
    return false;
  MlirValue dividend = besideConstant(valueDefinition(rest), "arith.remsi", &constant);
  if (!dividend.ptr)
    dividend = besideConstant(valueDefinition(rest), "arith.remui", &constant);
  SizeProduct product;
  return dividend.ptr && constant % divisor == 0 && readProduct(dividend, &product) &&
         product.coefficient == 1 && product.count == 1 && isSameSize(product.factors[0], size);
}

// Divides the one factor that the block asserts to be a multiple, as channels are of groups.
static bool divideFactor(Builder *b, SizeProduct *product, int64_t divisor) {
  for (int i = 0; i < product->count; i++)
    FOR_EACH_OP (op, b->at.block)
      if (assertsMultiple(op, product->factors[i], divisor)) {
        MlirValue by = buildInt(b, b->index, divisor);
        MlirValue share = buildBinary(b, "arith.divui", opResult(product->factors[i]), by);
        product->factors[i] = valueDefinition(share);
        return true;
      }
  return false;
}

static bool divideExactly(Builder *b, SizeProduct *product, const SizeProduct *divisor) {
  if (!divisor->coefficient)
    return false;
  for (int i = 0; i < divisor->count; i++) {
    int at = 0;
    while (at < product->count && !isSameSize(product->factors[at], divisor->factors[i]))
      at++;
    if (at >= product->count)
      return false;
    product->factors[at] = product->factors[--product->count];
  }
  int64_t common = gcdInt(product->coefficient, divisor->coefficient);
  product->coefficient /= common;
  return common == divisor->coefficient || divideFactor(b, product, divisor->coefficient / common);
}

static MlirValue buildProduct(Builder *b, const SizeProduct *product, MlirType type) {
  bool bare = product->coefficient == 1 && product->count;
  MlirValue value =
      bare ? opResult(product->factors[0]) : buildInt(b, b->index, product->coefficient);
  for (int i = bare; i < product->count; i++)
    value = buildMul(b, value, opResult(product->factors[i]));
  return buildIntCast(b, value, type);
}

// What a comparison of a size with a constant gives, if the size's sign decides it.
static MlirValue foldComparison(Builder *b, MlirOperation op) {
  SizeProduct size;
  int64_t bound = 0;
  if (!readProduct(mlirOperationGetOperand(op, 0), &size) ||
      !matchInt(mlirOperationGetOperand(op, 1), &bound))
    return noValue;
  int64_t predicate = opInteger(op, "predicate", 0);
  if (bound <= 0 && (predicate == INT_SLT || predicate == INT_SGE))
    return buildInt(b, b->i1, predicate == INT_SGE);
  if (bound < 0 && (predicate == INT_EQ || predicate == INT_NE))
    return buildInt(b, b->i1, predicate == INT_NE);
  return noValue;
}

static MlirValue simplified(Builder *b, MlirOperation op) {
  SizeProduct product;
  SizeProduct divisor;
  int64_t condition = 0;
  if (opIs(op, "tensor.extract") && mlirOperationGetNumOperands(op) == 1) {
    MlirOperation source = valueDefinition(mlirOperationGetOperand(op, 0));
    bool wraps = opIs(source, "tensor.splat") || opIs(source, "tensor.from_elements");
    return wraps ? mlirOperationGetOperand(source, 0) : noValue;
  }
  if (opIs(op, "arith.cmpi"))
    return foldComparison(b, op);
  if (opIs(op, "arith.select") && matchInt(mlirOperationGetOperand(op, 0), &condition))
    return mlirOperationGetOperand(op, condition ? 1 : 2);
  if (opIs(op, "arith.extui") && typeBits(valueElementType(mlirOperationGetOperand(op, 0))) == 1 &&
      isWideScalar(opResult(op)) && matchInt(mlirOperationGetOperand(op, 0), &condition))
    return buildInt(b, b->i64, condition != 0);
  if (isIndexCast(op) && mlirTypeIsAIndex(mlirValueGetType(opResult(op))) &&
      readProduct(opResult(op), &product))
    return buildProduct(b, &product, b->index);
  if (isDivision(op) && readProduct(mlirOperationGetOperand(op, 0), &product) &&
      readProduct(mlirOperationGetOperand(op, 1), &divisor) && divideExactly(b, &product, &divisor))
    return buildProduct(b, &product, mlirValueGetType(opResult(op)));
  return noValue;
}

// Ops on anything but constants are passed over at once, so that no chain is walked many times.
static MlirValue folded(Arena *arena, Builder *b, MlirOperation op) {
  int64_t operand = 0;
  for (intptr_t i = 0; opInDialect(op, "arith") && i < mlirOperationGetNumOperands(op); i++)
    if (!matchInt(mlirOperationGetOperand(op, i), &operand))
      return noValue;
  MlirType type = mlirValueGetType(opResult(op));
  Number number = {0};
  bool folds = (mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type)) &&
               formulaFindConstant(arena, opResult(op), &number);
  return folds ? buildInt(b, type, number.integer) : noValue;
}

void sizesSimplify(Arena *arena, Builder *b, MlirOperation op) {
  if ((!opInDialect(op, "arith") && !opIs(op, "tensor.extract")) || opIs(op, "arith.constant"))
    return;
  builderSetBefore(b, op);
  MlirValue replacement = folded(arena, b, op);
  if (!replacement.ptr)
    replacement = simplified(b, op);
  if (replacement.ptr)
    mlirValueReplaceAllUsesOfWith(opResult(op), replacement);
}

bool reshapeHasKnownSizes(MlirOperation op) {
  return opHasRowTypes(op) &&
         (mlirShapedTypeHasStaticShape(mlirValueGetType(opResult(op))) ||
          opIs(valueDefinition(mlirOperationGetOperand(op, 1)), "tensor.from_elements"));
}

static MlirValue buildAsIndex(Builder *b, MlirValue size) {
  SizeProduct product;
  return readProduct(size, &product) ? buildProduct(b, &product, b->index)
                                     : buildIntCast(b, size, b->index);
}

void reshapeConvert(Builder *b, MlirOperation op) {
  builderSetBefore(b, op);
  MlirValue source = mlirOperationGetOperand(op, 0);
  MlirOperation list = valueDefinition(mlirOperationGetOperand(op, 1));
  TensorShape shape = tensorShapeOf(opResult(op));
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] == DYNAMIC_SIZE)
      sizes[dim] = buildAsIndex(b, mlirOperationGetOperand(list, dim));
  MlirValue flat = tensorShapeOf(source).rank ? buildCollapseShape(b, source, dimBit(0))
                                              : buildInsertUnitDims(b, source, dimBit(0));
  MlirValue result = shape.rank ? buildExpandShape(b, flat, dimBit(0), shape, sizes)
                                : buildDropUnitDims(b, flat, dimBit(0));
  mlirValueReplaceAllUsesOfWith(opResult(op), result);
}
