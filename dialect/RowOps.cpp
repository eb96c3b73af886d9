// Verifiers and custom syntax of the row-level ops. Those of quantization are in Quantization.cpp.

#include "dialect/NormDialect.h"
#include "dialect/RowChecker.h"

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

// `(word)`.
static ParseResult parseKeyword(OpAsmParser &parser, StringAttr &word) {
  StringRef text;
  if (parser.parseLParen() || parser.parseKeyword(&text) || parser.parseRParen())
    return failure();
  word = parser.getBuilder().getStringAttr(text);
  return success();
}

static void printKeyword(OpAsmPrinter &printer, Operation *, StringAttr word) {
  printer << '(' << word.getValue() << ')';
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
