// Verifiers of the ops that take or give indices.

#include "dialect/NormDialect.h"
#include "dialect/RowChecker.h"
#include "dialect/Types.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#define GET_OP_CLASSES
#include "dialect/IndexOps.h.inc"

using namespace mlir;
using namespace mlir::norm;

#define GET_OP_CLASSES
#include "dialect/IndexOps.cpp.inc"

void NormDialect::registerIndexOps() {
  addStrictOperations<
#define GET_OP_LIST
#include "dialect/IndexOps.cpp.inc"
      >();
}

namespace {

constexpr int64_t largestK = 32;

RowChecker &sameElements(RowChecker &check, StringRef name, Value value, Value model) {
  return check.require(!value || getElementTypeOrSelf(value) == getElementTypeOrSelf(model),
                       name + " must have the element type of the tensor");
}

// The shape of what is read from `tensor` or written to it. Aligned indices must have it too.
Shape indexedShape(ArrayRef<int64_t> tensor, ArrayRef<int64_t> indices, ArrayRef<int64_t> axes,
                   bool aligned) {
  Shape shape;
  for (auto [dim, size] : llvm::enumerate(tensor)) {
    if (!llvm::is_contained(axes, static_cast<int64_t>(dim)))
      shape.push_back(size);
    else if (aligned && indices.size() == tensor.size())
      shape.push_back(indices[dim]);
    else if (!aligned && axes.front() == static_cast<int64_t>(dim))
      llvm::append_range(shape, indices);
  }
  return shape;
}

template <typename Op> RowChecker checkIndexed(Op op, Value tensor, StringRef name, Value moved) {
  RowChecker check(op, tensor);
  check.overAxes(op.getAxes())
      .require(op.getIndices().size() == op.getAxes().size(),
               "needs one operand of indices for each of its " + Twine(op.getAxes().size()) +
                   " axes");
  if (failed(check))
    return check;
  Shape indices(shapeOf(op.getIndices().front()));
  Shape shape = indexedShape(shapeOf(tensor), indices, op.getAxes(), op.getAligned());
  for (Value operand : op.getIndices())
    check.shaped("an operand of indices", operand, {op.getAligned() ? shape : indices});
  check.shaped("the mask", op.getMask(), {indices}).shaped(name, moved, {shape});
  return sameElements(check, name, moved, tensor);
}

template <typename Op> LogicalResult verifyArg(Op op) {
  RowChecker check(op, op.getX());
  check.overAxes(op.getAxes())
      .notEmpty()
      .statistic("the result", op.getIndices())
      .statistic("values", op.getValues());
  return sameElements(check, "values", op.getValues(), op.getX());
}

} // namespace

LogicalResult GatherOp::verify() {
  RowChecker check = checkIndexed(*this, getSource(), "the result", getResult());
  return sameElements(check, "fill", getFill(), getSource());
}

LogicalResult ScatterOp::verify() {
  return checkIndexed(*this, getDest(), "values", getValues());
}

LogicalResult ReverseOp::verify() {
  return RowChecker(*this, getSource()).overAxes(getAxes());
}

LogicalResult ArgmaxOp::verify() {
  return verifyArg(*this);
}

LogicalResult ArgminOp::verify() {
  return verifyArg(*this);
}

LogicalResult TopKOp::verify() {
  RowChecker check(*this, getX());
  Shape shape(shapeOf(getX()));
  std::optional<ArrayRef<int64_t>> axes = getAxes();
  check.overAxes(axes)
      .require(!axes || axes->size() == 1, "needs a single axis")
      .require(shapeOf(getValues()).size() == shape.size(), "the results must have the rank of x");
  if (failed(check))
    return failure();
  size_t axis = axes ? axes->front() : shape.size() - 1;
  int64_t size = shape[axis], k = shape[axis] = shapeOf(getValues())[axis];
  check.require(!ShapedType::isDynamic(k), "k, the results' size along the axis, must be static")
      .require(k >= 1 && k <= largestK, "k must be from 1 to " + Twine(largestK) + ", not " +
                                            Twine(k) + "; a sort is not supported")
      .require(ShapedType::isDynamic(size) || k <= size,
               "cannot take " + Twine(k) + " of " + Twine(size) + " elements")
      .shaped("values", getValues(), {shape})
      .shaped("indices", getIndices(), {shape});
  return sameElements(check, "values", getValues(), getX());
}

LogicalResult RandomOp::verify() {
  RowChecker check(*this, getResult());
  for (Value word : {Value(getSeed()), Value(getOffset()), Value(getStream())})
    check.require(!word || llvm::all_of(shapeOf(word), [](int64_t size) { return size == 1; }),
                  "the seed, the offset and the stream must each have one element");
  return check.whole("like", getLike())
      .require(getLike() || getType().hasStaticShape(), "needs `like` for its dynamic sizes");
}
