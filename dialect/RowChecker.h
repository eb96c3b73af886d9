// What the verifiers of row-level ops share.
#ifndef NORM_DIALECT_ROW_CHECKER_H
#define NORM_DIALECT_ROW_CHECKER_H

#include <cmath>
#include <llvm/ADT/StringExtras.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Operation.h>

namespace mlir::norm {

using Shape = SmallVector<int64_t>;

// A scalar has rank 0.
inline ArrayRef<int64_t> shapeOf(Value value) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  return shaped ? shaped.getShape() : ArrayRef<int64_t>();
}

inline std::string shapeText(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_range(
      shape, [](int64_t size) { return ShapedType::isDynamic(size) ? "?" : std::to_string(size); });
  return "[" + llvm::join(sizes, ", ") + "]";
}

inline bool sizeFits(int64_t size, int64_t wanted, bool stretch) {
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

  // After overAxes.
  RowChecker &notEmpty() {
    return require(!llvm::is_contained(columns, 0), "has no element to choose along its axes");
  }

  // After overAxes: one statistic covers `lengths` elements along the axes. `name` is the clause.
  RowChecker &inBlocksOf(StringRef name, ArrayRef<int64_t> lengths) {
    require(llvm::all_of(lengths, [](int64_t length) { return length > 0; }),
            name + " must be positive");
    require(axes.size() == lengths.size(),
            name + (name == "group" ? " needs a single axis" : " needs one size for each axis"));
    if (!valid)
      return *this;
    statistics = {Shape(x)};
    for (auto [axis, length] : llvm::zip(axes, lengths)) {
      int64_t &size = statistics[0][axis];
      if (ShapedType::isDynamic(size))
        continue;
      require(size % length == 0,
              "size " + Twine(size) + " is no multiple of " + name + " " + Twine(length));
      size /= length;
    }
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

} // namespace mlir::norm

#endif
