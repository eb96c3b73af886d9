// Verifiers of the ops that quantize and lay out scales, and the stored forms of norm.quantize.

#include "dialect/Bytecode.h"
#include "dialect/NormDialect.h"
#include "dialect/RowChecker.h"

#include <llvm/Support/CheckedArithmetic.h>
#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#define GET_OP_CLASSES
#include "dialect/RowOps.h.inc"

using namespace mlir;
using namespace mlir::norm;

namespace {

constexpr size_t mostBlockAxes = 4, mostTiledDimensions = 12;
constexpr int64_t largestTile = int64_t{1} << 30;

double largestValue(Type type) {
  if (auto floatType = dyn_cast<FloatType>(type))
    return APFloat::getLargest(floatType.getFloatSemantics()).convertToDouble();
  return static_cast<double>(llvm::maxIntN(type.getIntOrFloatBitWidth()));
}

bool hasOneElement(Value value) {
  return llvm::all_of(shapeOf(value), [](int64_t size) { return size == 1; });
}

void checkGiven(RowChecker &check, StringRef name, Value value) {
  if (value && !hasOneElement(value))
    check.statistic(name, value, /*stretch=*/true);
}

// The clauses that quantize and dequantize share.
template <typename Op> RowChecker checkBlocks(Op op) {
  RowChecker check(op, op.getX());
  if (std::optional<ArrayRef<int64_t>> block = op.getBlock()) {
    size_t rank = shapeOf(op.getX()).size(), most = std::min(rank, mostBlockAxes);
    Shape last;
    for (size_t axis = rank - std::min(rank, block->size()); axis < rank; axis++)
      last.push_back(static_cast<int64_t>(axis));
    check.require(!op.getGroupAttr(), "has both group and block")
        .require(!block->empty() && block->size() <= most,
                 "block must have from 1 to " + Twine(most) + " sizes")
        .overAxes(op.getAxes().value_or(last))
        .inBlocksOf("block", *block);
  } else {
    check.overAxes(op.getAxes());
    if (op.getGroupAttr())
      check.inBlocksOf("group", op.getGroupAttr().getInt());
  }
  check.whole("the result", op->getResult(0))
      .numberOrValue("scale", op.getScaleAttr(), op.getScaleValue())
      .positive("scale", op.getScaleAttr())
      .require(!op.getMultiplier() || !(op.getScaleAttr() || op.getScaleValue()),
               "has both a scale and a multiplier")
      .require(!op.getGlobalScale() || !op.getGlobalMultiplier(),
               "has both a global_scale and a global_multiplier");
  checkGiven(check, "the scale", op.getScaleValue());
  checkGiven(check, "the multiplier", op.getMultiplier());
  checkGiven(check, "global_scale", op.getGlobalScale());
  checkGiven(check, "global_multiplier", op.getGlobalMultiplier());
  return check;
}

void checkChoice(RowChecker &check, const Twine &what, StringAttr word,
                 ArrayRef<StringRef> choices) {
  if (word)
    check.require(llvm::is_contained(choices, word.getValue()),
                  what + " must be " + (choices.size() > 1 ? "one of " : "") +
                      llvm::join(choices, ", ") + ", not " + word.getValue());
}

void checkRule(QuantizeOp op, RowChecker &check, Type scale) {
  checkChoice(check, "rule", op.getRuleAttr(), {"floor", "ceil", "even", "rceil"});
  check
      .require(!op.getOrderAttr() && !op.getMaximumAttr() && !op.getFloorAttr() &&
                   !op.getPowerOfTwo() && !op.getGlobalScale() && !op.getGlobalMultiplier(),
               "a rule takes no order, maximum, floor, power_of_two or global factor")
      .require(isa<Float8E8M0FNUType, BFloat16Type, Float32Type>(scale),
               "a rule's scale must be f8E8M0FNU, bf16 or f32")
      .require(!getElementTypeOrSelf(op.getX()).isF64(), "a rule needs x in f32 or narrower");
}

void checkOrder(QuantizeOp op, RowChecker &check, Type scale) {
  StringAttr order = op.getOrderAttr();
  if (op.getGlobalScale())
    checkChoice(check, "with a global_scale, order", order, {"torchao"});
  else if (op.getGlobalMultiplier())
    checkChoice(check, "with a global_multiplier, order", order, {"vllm", "transformer_engine"});
  else
    checkChoice(check, "with no global factor, order", order,
                {"divide", "reciprocal", "multiplier"});
  bool global = op.getGlobalScale() || op.getGlobalMultiplier();
  check
      .require(!global || !(op.getFloorAttr() || op.getPowerOfTwo()),
               "a global factor takes no floor or power_of_two")
      .require(op.getOrder() != "multiplier" || !op.getFloorAttr(),
               "order(multiplier) takes a lower_bound, not a floor")
      .require(!isa<Float8E8M0FNUType>(scale) || op.getPowerOfTwo(),
               "an f8E8M0FNU scale needs a rule or power_of_two");
}

void checkNothingComputed(QuantizeOp op, RowChecker &check) {
  check
      .require(!op.getUpperBoundAttr() && !op.getUpperBoundValue() && !op.getFloorAttr() &&
                   !op.getPowerOfTwo(),
               "upper_bound, floor and power_of_two need a computed scale")
      .require(!op.getRuleAttr() && !op.getOrderAttr() && !op.getLowerBoundAttr() &&
                   !op.getGlobalScale() && !op.getGlobalMultiplier(),
               "rule, order, lower_bound and a global factor need a computed scale")
      .require(!op.getSkipNan() || op.getAmax(), "skip_nan needs a computed scale or an amax");
}

Shape integersOf(Attribute list) {
  return llvm::map_to_vector(cast<ArrayAttr>(list).getAsRange<IntegerAttr>(),
                             [](IntegerAttr number) { return number.getInt(); });
}

// Dynamic if one of the sizes is, or if it overflows.
int64_t productOf(ArrayRef<int64_t> sizes) {
  int64_t product = 1;
  for (int64_t size : sizes)
    product = ShapedType::isDynamic(size) || ShapedType::isDynamic(product)
                  ? ShapedType::kDynamic
                  : llvm::checkedMul(product, size).value_or(ShapedType::kDynamic);
  return product;
}

template <typename Op> LogicalResult verifySwizzle(Op op, Value plain, Value swizzled) {
  if (op.getTiles().size() != shapeOf(plain).size())
    return op.emitOpError("tiles needs a list for each of the ")
           << shapeOf(plain).size() << " dimensions";
  Shape tiled;
  for (auto [list, size] : llvm::zip(op.getTiles(), shapeOf(plain))) {
    Shape tiles = integersOf(list);
    int64_t length = productOf(tiles);
    if (llvm::any_of(tiles, [](int64_t tile) { return tile <= 0; }) || length <= 0 ||
        length > largestTile)
      return op.emitOpError("a dimension's tiles must be positive, with a product up to 2^30");
    tiled.push_back(ShapedType::isDynamic(size) ? size : llvm::divideCeilSigned(size, length));
    tiled.append(tiles);
  }
  if (tiled.size() > mostTiledDimensions)
    return op.emitOpError("the tiles give more than ") << mostTiledDimensions << " dimensions";
  Shape named, dims = llvm::to_vector(llvm::seq<int64_t>(static_cast<int64_t>(tiled.size())));
  for (Attribute list : op.getOrder())
    named.append(integersOf(list));
  if (!std::is_permutation(dims.begin(), dims.end(), named.begin(), named.end()) ||
      llvm::any_of(op.getOrder(), [](Attribute list) { return cast<ArrayAttr>(list).empty(); }))
    return op.emitOpError("order must name each of the ")
           << tiled.size() << " tiled dimensions once, in lists that are not empty";
  Shape merged = llvm::map_to_vector(op.getOrder(), [&](Attribute list) {
    return productOf(llvm::map_to_vector(integersOf(list), [&](int64_t d) { return tiled[d]; }));
  });
  return RowChecker(op, plain)
      .require(getElementTypeOrSelf(plain) == getElementTypeOrSelf(swizzled),
               "cannot change the element type")
      .shaped("the swizzled tensor", swizzled, {merged});
}

} // namespace

LogicalResult QuantizeOp::verify() {
  RowChecker check = checkBlocks(*this);
  bool given = getScaleAttr() || getScaleValue() || getMultiplier();
  check.require(given != static_cast<bool>(getComputedScale()),
                "needs either a given scale or a scale result");
  if (!getComputedScale())
    checkNothingComputed(*this, check);
  else if (getRuleAttr())
    checkRule(*this, check, getElementTypeOrSelf(getComputedScale()));
  else
    checkOrder(*this, check, getElementTypeOrSelf(getComputedScale()));
  double largest = largestValue(getElementTypeOrSelf(getQ()));
  return check.numberOrValue("upper_bound", getUpperBoundAttr(), getUpperBoundValue())
      .positive("upper_bound", getUpperBoundAttr())
      .positive("lower_bound", getLowerBoundAttr())
      .positive("maximum", getMaximumAttr())
      .positive("floor", getFloorAttr())
      .require(!getMaximumAttr() || getMaximumAttr().getValueAsDouble() <= largest,
               "maximum exceeds " + Twine(static_cast<int>(largest)) +
                   ", the largest value of the result's type")
      .require(!getSeed() || hasOneElement(getSeed()), "the seed must have one element")
      .require(getSeed() || !getStreamAttr(), "stream needs a seed")
      .require(!getAmax() || hasOneElement(getAmax()), "amax must have one element")
      .statistic("the scale", getComputedScale());
}

LogicalResult DequantizeOp::verify() {
  return checkBlocks(*this)
      .require(getScaleAttr() || getScaleValue() || getMultiplier(),
               "needs a scale or a multiplier")
      .require(!getMultiplier() || !(getGlobalScale() || getGlobalMultiplier()),
               "a global factor needs a scale, not a multiplier");
}

LogicalResult SwizzleOp::verify() {
  return verifySwizzle(*this, getSource(), getResult());
}

LogicalResult UnswizzleOp::verify() {
  size_t dynamic = getType().getNumDynamicDims();
  if (getSizes().size() != dynamic)
    return emitOpError("needs ") << dynamic << " sizes, one for each dynamic size of the result";
  return verifySwizzle(*this, getResult(), getSource());
}

// Before version 2, norm.quantize had three groups of operands, and a second result unless its
// scale was given.

static constexpr size_t earlyOperandGroups = 3;

static std::array<int32_t, 3> earlyResultGroups(bool hasNumber, ArrayRef<int32_t> operands) {
  return {1, !hasNumber && !operands[1], 0};
}

Attribute QuantizeOp::upgradeProperties(Attribute properties) {
  auto stored = dyn_cast<DictionaryAttr>(properties);
  auto early = stored ? stored.getAs<DenseI32ArrayAttr>("operandSegmentSizes") : nullptr;
  if (!early || early.size() != earlyOperandGroups)
    return properties;
  decltype(Properties::operandSegmentSizes) operands = {};
  llvm::copy(early.asArrayRef(), operands.begin());
  Builder builder(properties.getContext());
  NamedAttrList upgraded(stored);
  upgraded.set("operandSegmentSizes", builder.getDenseI32ArrayAttr(operands));
  upgraded.set("resultSegmentSizes",
               builder.getDenseI32ArrayAttr(earlyResultGroups(stored.contains("scale"), operands)));
  return upgraded.getDictionary(builder.getContext());
}

// Attributes arrive in the order of their names, so a scale that is a number comes after the sizes.
void QuantizeOp::upgradeAttribute(Properties &stored, StringRef name, Attribute value) {
  auto early = dyn_cast_if_present<DenseI32ArrayAttr>(value);
  if (name == "operandSegmentSizes" && early && early.size() == earlyOperandGroups) {
    llvm::copy(early.asArrayRef(), stored.operandSegmentSizes.begin());
    stored.resultSegmentSizes = earlyResultGroups(/*hasNumber=*/false, early);
  } else if (name == "scale" && value) {
    stored.resultSegmentSizes[1] = 0;
  }
}

// MLIR's own format keeps segment sizes in an attribute before this version of it.
static constexpr uint64_t nativeSegmentsVersion = 6;

static LogicalResult readEarlyProperties(DialectBytecodeReader &reader,
                                         QuantizeOp::Properties &stored) {
  bool native = reader.getBytecodeVersion() >= nativeSegmentsVersion;
  MutableArrayRef<int32_t> operands(stored.operandSegmentSizes.data(), earlyOperandGroups);
  DenseI32ArrayAttr sizes;
  auto read = [&](auto &...each) { return (succeeded(reader.readOptionalAttribute(each)) && ...); };
  if (!read(stored.axes, stored.floor, stored.group, stored.maximum) ||
      (!native && (failed(reader.readAttribute(sizes)) || sizes.size() != earlyOperandGroups)) ||
      !read(stored.power_of_two, stored.scale, stored.upper_bound) ||
      (native && failed(reader.readSparseArray(operands))))
    return failure();
  if (sizes)
    llvm::copy(sizes.asArrayRef(), operands.begin());
  stored.resultSegmentSizes = earlyResultGroups(static_cast<bool>(stored.scale), operands);
  return success();
}

// From version 2 on the properties are one dictionary, so a new attribute needs no new version.
LogicalResult QuantizeOp::readProperties(DialectBytecodeReader &reader, OperationState &state) {
  Properties &stored = state.getOrAddProperties<Properties>();
  if (bytecodeVersion(reader) < 2)
    return readEarlyProperties(reader, stored);
  DictionaryAttr all;
  if (failed(reader.readAttribute(all)))
    return failure();
  return StrictOp<QuantizeOp>::setPropertiesFromAttr(stored, all,
                                                     [&] { return reader.emitError(); });
}

void QuantizeOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeAttribute(getPropertiesAsAttr(getContext(), getProperties()));
}
