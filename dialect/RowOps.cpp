// Verifiers and custom syntax of the row-level ops.

#include "dialect/NormDialect.h"

#include <cmath>
#include <llvm/ADT/StringExtras.h>
#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#define GET_OP_CLASSES
#include "dialect/RowOps.h.inc"

using namespace mlir;
using namespace mlir::norm;

// `(1.0e-5)` or `(%value : type)`.
static ParseResult parseNumberOrValue(OpAsmParser &parser, FloatAttr &number,
                                      std::optional<OpAsmParser::UnresolvedOperand> &value,
                                      Type &type) {
  if (parser.parseLParen())
    return failure();
  OpAsmParser::UnresolvedOperand operand;
  OptionalParseResult parsed = parser.parseOptionalOperand(operand);
  if (!parsed.has_value())
    return failure(parser.parseAttribute(number, parser.getBuilder().getF64Type()) ||
                   parser.parseRParen());
  value = operand;
  return failure(failed(*parsed) || parser.parseColonType(type) || parser.parseRParen());
}

static void printNumberOrValue(OpAsmPrinter &printer, Operation *, FloatAttr number, Value value,
                               Type type) {
  printer << '(';
  if (value)
    printer << value << " : " << type;
  else
    printer.printAttributeWithoutType(number);
  printer << ')';
}

#define GET_OP_CLASSES
#include "dialect/RowOps.cpp.inc"

void NormDialect::registerRowOps() {
  addStrictOperations<
#define GET_OP_LIST
#include "dialect/RowOps.cpp.inc"
      >();
}

namespace {

using Shape = SmallVector<int64_t>;

ArrayRef<int64_t> shapeOf(Value value) {
  return cast<ShapedType>(value.getType()).getShape();
}

std::string shapeText(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_range(
      shape, [](int64_t size) { return ShapedType::isDynamic(size) ? "?" : std::to_string(size); });
  return "[" + llvm::join(sizes, ", ") + "]";
}

bool sizeFits(int64_t size, int64_t wanted, bool stretch) {
  return size == wanted || ShapedType::isDynamic(size) || ShapedType::isDynamic(wanted) ||
         (stretch && size == 1);
}

// Checks the operands and results of one op against its first tensor, and reports the first fault.
class RowChecker {
public:
  RowChecker(Operation *op, Value x) : op(op), x(shapeOf(x)) {
    for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
      if (auto tensor = dyn_cast<RankedTensorType>(type))
        require(!tensor.getEncoding(), "works on row-level tensors, not on tiles with a layout");
  }
  operator LogicalResult() const { return success(valid); }

  RowChecker &require(bool condition, const Twine &message) {
    if (valid && !condition) {
      op->emitOpError(message);
      valid = false;
    }
    return *this;
  }

  // Sets the shapes of statistics and parameters.
  RowChecker &overAxes(std::optional<ArrayRef<int64_t>> given) {
    auto rank = static_cast<int64_t>(x.size());
    axes = given ? Shape(*given) : Shape{rank - 1};
    require(rank > 0, "needs a tensor of rank 1 or more");
    require(!axes.empty(), "needs at least one axis");
    for (auto [i, axis] : llvm::enumerate(axes)) {
      require(axis >= 0 && axis < rank,
              "axis " + Twine(axis) + " is out of range for rank " + Twine(rank));
      require(i == 0 || axes[i - 1] < axis, "axes must be strictly increasing");
    }
    statistics.resize(2);
    for (auto [dim, size] : llvm::enumerate(x)) {
      bool reduced = llvm::is_contained(axes, static_cast<int64_t>(dim));
      (reduced ? columns : statistics[0]).push_back(size);
      statistics[1].push_back(reduced ? 1 : size);
    }
    return *this;
  }

  RowChecker &overChannelGroups(int64_t groups, IntegerAttr channelAxis) {
    int64_t axis = channelAxis ? channelAxis.getInt() : 1;
    require(x.size() >= 2, "needs a tensor of rank 2 or more");
    require(axis >= 1 && axis < static_cast<int64_t>(x.size()),
            "channel_axis must be from 1 to " + Twine(x.size() - 1) + ", not " + Twine(axis));
    if (!require(groups > 0, "groups must be positive").valid)
      return *this;
    columns = {x[axis]};
    statistics = {{x[0], groups}};
    return require(ShapedType::isDynamic(x[axis]) || x[axis] % groups == 0,
                   Twine(x[axis]) + " channels do not divide into " + Twine(groups) + " groups");
  }

  // After overAxes: one statistic covers `length` elements of the axis.
  RowChecker &inRunsOf(int64_t length) {
    require(length > 0, "group must be positive");
    if (!require(axes.size() == 1, "group needs a single axis").valid)
      return *this;
    statistics = {Shape(x)};
    int64_t &size = statistics[0][axes[0]];
    if (ShapedType::isDynamic(size))
      return *this;
    require(size % length == 0,
            "size " + Twine(size) + " is no multiple of group " + Twine(length));
    size /= length;
    return *this;
  }

  RowChecker &shaped(StringRef name, Value value, ArrayRef<Shape> choices, bool stretch = false) {
    if (!valid || !value)
      return *this;
    auto fits = [&](const Shape &wanted) {
      return shapeOf(value).size() == wanted.size() &&
             std::equal(wanted.begin(), wanted.end(), shapeOf(value).begin(),
                        [&](int64_t want, int64_t size) { return sizeFits(size, want, stretch); });
    };
    return require(llvm::any_of(choices, fits),
                   name + " has shape " + shapeText(shapeOf(value)) + ", expected " +
                       llvm::join(llvm::map_range(choices, shapeText), " or "));
  }
  RowChecker &whole(StringRef name, Value value) { return shaped(name, value, {Shape(x)}); }
  RowChecker &statistic(StringRef name, Value value, bool stretch = false) {
    return shaped(name, value, statistics, stretch);
  }
  RowChecker &parameter(StringRef name, Value value) {
    if (!valid || !value || axes.empty())
      return shaped(name, value, {columns});
    if (shapeOf(value).size() == axes.size())
      return unambiguous(name, shapeOf(value)).shaped(name, value, {columns}, true);
    return shaped(name, value, {Shape(x.take_back(shapeOf(value).size()))}, true);
  }

  RowChecker &numberOrValue(StringRef name, FloatAttr number, Value value) {
    return require(!number || !value, "has " + name + " both as a number and as a value");
  }
  RowChecker &positive(StringRef name, FloatAttr number) {
    auto single = static_cast<float>(number ? number.getValueAsDouble() : 1);
    return require(std::isnormal(single) && single > 0,
                   name + " must be positive and in the normal range of f32");
  }
  RowChecker &epsilon(FloatAttr number, Value value) {
    double eps = number ? number.getValueAsDouble() : 0;
    return numberOrValue("eps", number, value)
        .require(std::isfinite(eps) && eps >= 0, "eps must be finite and not negative");
  }

private:
  // Whether a parameter that runs along the axes looks written for the trailing dimensions, as
  // NumPy would line it up: it fits those, and has a size of 1, or a static size that only they
  // have, or one that they share with the samples.
  bool suggestsTrailing(ArrayRef<int64_t> shape) const {
    size_t first = x.size() - shape.size();
    bool differs = false, suggests = llvm::is_contained(shape, 1);
    for (auto [i, size] : llvm::enumerate(shape)) {
      int64_t trailing = x[first + i];
      if (!sizeFits(size, trailing, true))
        return false;
      if (size == 1 || axes[i] == static_cast<int64_t>(first + i))
        continue;
      differs = true;
      suggests |=
          !ShapedType::isDynamic(size) && size == trailing && (size != columns[i] || axes[i] == 0);
    }
    return differs && suggests;
  }

  RowChecker &unambiguous(StringRef name, ArrayRef<int64_t> shape) {
    if (!suggestsTrailing(shape))
      return *this;
    Shape alongAxes(x.size(), 1), trailing(x.size() - shape.size(), 1);
    trailing.append(shape.begin(), shape.end());
    for (auto [axis, size] : llvm::zip(axes, shape))
      alongAxes[axis] = size;
    return require(false, name + " of shape " + shapeText(shape) + " is ambiguous with axes " +
                              shapeText(axes) + "; give it the shape " + shapeText(trailing) +
                              " to line it up with the trailing dimensions of x, or " +
                              shapeText(alongAxes) + " to run it along the axes");
  }

  Operation *op;
  ArrayRef<int64_t> x;
  Shape axes, columns;
  SmallVector<Shape, 2> statistics;
  bool valid = true;
};

template <typename Op> LogicalResult verifyForward(Op op, RowChecker &check, Value mean) {
  return check.require(op.getEpsAttr() || op.getEpsValue(), "needs eps")
      .epsilon(op.getEpsAttr(), op.getEpsValue())
      .whole("the result", op.getY())
      .parameter("weight", op.getWeight())
      .parameter("bias", op.getBias())
      .statistic("mean", mean)
      .statistic("rstd", op.getRstd());
}

template <typename Op> LogicalResult verifyBackward(Op op, RowChecker &check, Value mean) {
  bool recomputes = op.getEpsAttr() || op.getEpsValue();
  check.require(op->getNumResults() > 0, "needs at least one of dx, dw and db")
      .require(recomputes != static_cast<bool>(op.getRstd()), "needs exactly one of rstd and eps")
      .require(isa<RmsNormBackwardOp>(op) || !mean == !op.getRstd(),
               "needs mean and rstd both saved or both recomputed")
      .epsilon(op.getEpsAttr(), op.getEpsValue())
      .whole("dy", op.getDy())
      .parameter("weight", op.getWeight())
      .statistic("mean", mean)
      .statistic("rstd", op.getRstd())
      .whole("dx", op.getDx())
      .parameter("dw", op.getDw())
      .parameter("db", op.getDb());
  return op.getWeight() ? check.shaped("dw", op.getDw(), {Shape(shapeOf(op.getWeight()))}) : check;
}

template <typename Op> LogicalResult verifySoftmax(Op op) {
  return RowChecker(op, op.getX()).overAxes(op.getAxes()).whole("the result", op.getY());
}

template <typename Op> LogicalResult verifySoftmaxBackward(Op op) {
  RowChecker check(op, op.getY());
  return check.overAxes(op.getAxes()).whole("dy", op.getDy()).whole("the result", op.getDx());
}

double largestValue(Type type) {
  if (auto floatType = dyn_cast<FloatType>(type))
    return APFloat::getLargest(floatType.getFloatSemantics()).convertToDouble();
  return INT8_MAX;
}

} // namespace

LogicalResult RmsNormOp::verify() {
  return verifyForward(*this, RowChecker(*this, getX()).overAxes(getAxes()), {});
}
LogicalResult LayerNormOp::verify() {
  return verifyForward(*this, RowChecker(*this, getX()).overAxes(getAxes()), getMean());
}
LogicalResult GroupNormOp::verify() {
  RowChecker check(*this, getX());
  check.overChannelGroups(getGroupsAttr().getInt(), getChannelAxisAttr());
  return verifyForward(*this, check, getMean());
}
LogicalResult RmsNormBackwardOp::verify() {
  return verifyBackward(*this, RowChecker(*this, getX()).overAxes(getAxes()), {});
}
LogicalResult LayerNormBackwardOp::verify() {
  return verifyBackward(*this, RowChecker(*this, getX()).overAxes(getAxes()), getMean());
}
LogicalResult GroupNormBackwardOp::verify() {
  RowChecker check(*this, getX());
  check.overChannelGroups(getGroupsAttr().getInt(), getChannelAxisAttr());
  return verifyBackward(*this, check, getMean());
}
LogicalResult SoftmaxOp::verify() {
  return verifySoftmax(*this);
}
LogicalResult LogSoftmaxOp::verify() {
  return verifySoftmax(*this);
}
LogicalResult SoftmaxBackwardOp::verify() {
  return verifySoftmaxBackward(*this);
}
LogicalResult LogSoftmaxBackwardOp::verify() {
  return verifySoftmaxBackward(*this);
}

LogicalResult QuantizeOp::verify() {
  RowChecker check(*this, getX());
  check.overAxes(getAxes()).whole("the result", getQ());
  if (getGroupAttr())
    check.inRunsOf(getGroupAttr().getInt());
  bool given = getScaleAttr() || getScaleValue();
  bool shapesScale =
      getUpperBoundAttr() || getUpperBoundValue() || getFloorAttr() || getPowerOfTwo();
  double largest = largestValue(getElementTypeOrSelf(getQ()));
  check
      .require(given != static_cast<bool>(getComputedScale()),
               "needs either a given scale or a scale result")
      .require(!given || !shapesScale, "upper_bound, floor and power_of_two need a computed scale")
      .numberOrValue("scale", getScaleAttr(), getScaleValue())
      .numberOrValue("upper_bound", getUpperBoundAttr(), getUpperBoundValue())
      .positive("scale", getScaleAttr())
      .positive("upper_bound", getUpperBoundAttr())
      .positive("maximum", getMaximumAttr())
      .positive("floor", getFloorAttr())
      .require(!getMaximumAttr() || getMaximumAttr().getValueAsDouble() <= largest,
               "maximum exceeds " + Twine(static_cast<int>(largest)) +
                   ", the largest value of the result's type")
      .statistic("the scale", getComputedScale());
  if (getScaleValue() && isa<ShapedType>(getScaleValue().getType()) &&
      !shapeOf(getScaleValue()).empty())
    check.statistic("the scale", getScaleValue(), /*stretch=*/true);
  return check;
}

LogicalResult TransposeOp::verify() {
  ArrayRef<int64_t> source = shapeOf(getSource());
  Shape dims = llvm::to_vector(llvm::seq<int64_t>(static_cast<int64_t>(source.size())));
  ArrayRef<int64_t> permutation = getPermutation();
  if (!std::is_permutation(dims.begin(), dims.end(), permutation.begin(), permutation.end()))
    return emitOpError("permutation must name each of the ") << source.size() << " dimensions once";
  Shape permuted = llvm::map_to_vector(permutation, [&](int64_t dim) { return source[dim]; });
  return RowChecker(*this, getSource())
      .require(getElementTypeOrSelf(getSource()) == getElementTypeOrSelf(getResult()),
               "cannot change the element type")
      .shaped("the result", getResult(), {permuted});
}
