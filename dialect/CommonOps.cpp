// Syntax and verifiers of the ops that row programs and tile kernels share.

#include "dialect/Bytecode.h"
#include "dialect/Types.h"

using namespace mlir;
using namespace mlir::norm;

static ParseResult parseKind(OpAsmParser &parser, StringAttr &kind) {
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  kind = parser.getBuilder().getStringAttr(name);
  return success();
}

static void printKind(OpAsmPrinter &printer, Operation *, StringAttr kind) {
  printer << ' ' << kind.getValue();
}

#define GET_OP_CLASSES
#include "dialect/CommonOps.h.inc"
#define GET_OP_CLASSES
#include "dialect/CommonOps.cpp.inc"

void NormDialect::registerCommonOps() {
  addStrictOperations<BroadcastOp, IotaOp, AssertOp, ConvertOp, ReduceOp, YieldOp, ScanOp>();
}

static ArrayRef<int64_t> shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

static Attribute encodingOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getEncoding() : Attribute();
}

static bool sizesAgree(int64_t a, int64_t b) {
  return a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b);
}

static LogicalResult verifyLike(Operation *op, Value like, RankedTensorType result) {
  if (!like && !result.hasStaticShape())
    return op->emitOpError("needs a 'like' operand for its result's dynamic sizes");
  if (like && failed(verifyCompatibleShape(like.getType(), result)))
    return op->emitOpError("must have the shape of its 'like' operand, ") << like.getType();
  return success();
}

LogicalResult BroadcastOp::verify() {
  Type source = getSource().getType();
  RankedTensorType result = getType();
  ArrayRef<int64_t> shape = shapeOf(source);
  int64_t rank = result.getRank(), added = rank - (int64_t)shape.size();
  if (getElementTypeOrSelf(source) != result.getElementType())
    return emitOpError("cannot change the element type");
  if (added < 0)
    return emitOpError("cannot lower the rank");
  auto trailing = llvm::to_vector(llvm::seq(added, rank));
  ArrayRef<int64_t> dims = getDims().value_or(trailing);
  if (dims.size() != shape.size())
    return emitOpError("needs one entry in 'dims' for each of its source's ")
           << shape.size() << " dimensions";
  for (auto [from, to] : llvm::enumerate(dims)) {
    if (to < 0 || to >= rank || llvm::count(dims, to) > 1)
      return emitOpError("needs distinct 'dims' from 0 to ") << rank - 1;
    if (shape[from] != 1 && !sizesAgree(shape[from], result.getDimSize(to)))
      return emitOpError("cannot stretch dimension ")
             << from << " from " << shape[from] << " to " << result.getDimSize(to);
  }
  if (isInKernel(*this) && isa<RankedTensorType>(source) &&
      (added || !llvm::is_sorted(dims) || encodingOf(source) != result.getEncoding()))
    return emitOpError("of a tile keeps its rank, the order of its dimensions and its layout");
  return verifyLike(*this, getLike(), result);
}

ParseResult IotaOp::parse(OpAsmParser &parser, OperationState &state) {
  int64_t dim = 0;
  OpAsmParser::UnresolvedOperand like;
  Type likeType;
  if (parser.parseInteger(dim))
    return failure();
  state.addAttribute("dim", parser.getBuilder().getI64IntegerAttr(dim));
  bool hasLike = succeeded(parser.parseOptionalKeyword("like"));
  return failure((hasLike && parser.parseOperand(like)) ||
                 parser.parseOptionalAttrDict(state.attributes) || parser.parseColon() ||
                 (hasLike && (parser.parseType(likeType) || parser.parseArrow() ||
                              parser.resolveOperand(like, likeType, state.operands))) ||
                 parser.parseType(state.types.emplace_back()));
}

void IotaOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getDim();
  if (getLike())
    printer << " like " << getLike();
  printer.printOptionalAttrDict((*this)->getAttrs(), {"dim"});
  printer << " : ";
  if (getLike())
    printer << Type(getLike().getType()) << " -> ";
  printer << Type(getType());
}

LogicalResult IotaOp::verify() {
  if (getDim() >= (uint64_t)getType().getRank())
    return emitOpError("counts along dimension ")
           << (int64_t)getDim() << ", but its result has rank " << getType().getRank();
  return verifyLike(*this, getLike(), getType());
}

LogicalResult ConvertOp::verify() {
  Type source = getSource().getType();
  for (Type element : {getElementTypeOrSelf(source), getElementTypeOrSelf(getType())})
    if (!isa<FloatType>(element) && !element.isInteger(4) && !element.isInteger(8) &&
        !element.isInteger(32))
      return emitOpError("converts among floats, i4, i8 and i32, not ") << element;
  if (maskFor(source) != maskFor(getType()))
    return emitOpError("cannot change the shape or the layout");
  return success();
}

// Reductions

constexpr StringLiteral combinerKind = "combine";
constexpr size_t mostCombinedValues = 8;

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> inputs, masks;
  SmallVector<StringRef> kinds;
  SmallVector<int32_t> pieces;
  SmallVector<bool> masked;
  auto parsePiece = [&]() -> ParseResult {
    pieces.back()++;
    if (parser.parseOperand(inputs.emplace_back()))
      return failure();
    masked.push_back(succeeded(parser.parseOptionalKeyword("mask")));
    return failure(masked.back() && parser.parseOperand(masks.emplace_back()));
  };
  auto parseGroup = [&]() -> ParseResult {
    pieces.push_back(0);
    return failure(parser.parseKeyword(&kinds.emplace_back()) ||
                   parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parsePiece));
  };
  DenseI64ArrayAttr axes;
  FunctionType type;
  if (parser.parseCommaSeparatedList(parseGroup))
    return failure();
  bool hasCombiner = llvm::is_contained(kinds, combinerKind);
  if (hasCombiner) {
    ArrayAttr identity;
    if (kinds.size() > 1 || !masks.empty())
      return parser.emitError(parser.getNameLoc(), "a combiner takes no masks and no other groups");
    if (parser.parseKeyword("identity") ||
        parser.parseAttribute(identity, "identity", state.attributes))
      return failure();
    kinds.assign(inputs.size(), combinerKind);
    pieces.assign(inputs.size(), 1);
  }
  if (parser.parseKeyword("axes") || parser.parseCustomAttributeWithFallback(axes) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type) ||
      parser.resolveOperands(inputs, type.getInputs(), parser.getNameLoc(), state.operands))
    return failure();
  auto *mask = masks.begin();
  for (auto [input, isMasked] : llvm::zip(type.getInputs(), masked))
    if (isMasked && parser.resolveOperand(*mask++, maskFor(input), state.operands))
      return failure();
  Builder &builder = parser.getBuilder();
  state.addAttribute("kinds", builder.getStrArrayAttr(kinds));
  state.addAttribute("pieces", builder.getDenseI32ArrayAttr(pieces));
  state.addAttribute("masked", builder.getDenseBoolArrayAttr(masked));
  state.addAttribute("axes", axes);
  state.addTypes(type.getResults());
  return failure(hasCombiner && parser.parseRegion(*state.addRegion()));
}

static void printGroups(OpAsmPrinter &printer, ReduceOp op) {
  size_t piece = 0, mask = op.getMasked().size();
  for (auto [group, kind] : llvm::enumerate(op.getKinds().getAsValueRange<StringAttr>())) {
    printer << (group ? ", " : " ") << kind << '(';
    for (int32_t i = 0; i < op.getPieces()[group]; i++, piece++) {
      printer << (i ? ", " : "") << op.getOperand(piece);
      if (op.getMasked()[piece])
        printer << " mask " << op.getOperand(mask++);
    }
    printer << ')';
  }
}

void ReduceOp::print(OpAsmPrinter &printer) {
  if (getCombiner().empty())
    printGroups(printer, *this);
  else
    printer << ' ' << combinerKind << '(' << getInputs() << ") identity " << getIdentityAttr();
  printer << " axes [" << getAxes() << ']';
  printer.printOptionalAttrDict((*this)->getAttrs(), getAttributeNames());
  printer << " : ";
  printer.printFunctionalType(getInputs().take_front(getMasked().size()).getTypes(),
                              getResultTypes());
  for (Region &region : getCombiner()) {
    printer << ' ';
    printer.printRegion(region);
  }
}

LogicalResult ReduceOp::readProperties(DialectBytecodeReader &reader, OperationState &state) {
  Properties &stored = state.getOrAddProperties<Properties>();
  return failure(
      failed(reader.readAttribute(stored.axes)) || failed(reader.readAttribute(stored.kinds)) ||
      failed(reader.readAttribute(stored.masked)) || failed(reader.readAttribute(stored.pieces)) ||
      (bytecodeVersion(reader) >= 1 && failed(reader.readOptionalAttribute(stored.identity))));
}

void ReduceOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeAttribute(getAxesAttr());
  writer.writeAttribute(getKindsAttr());
  writer.writeAttribute(getMaskedAttr());
  writer.writeAttribute(getPiecesAttr());
  writer.writeOptionalAttribute(getIdentityAttr());
}

// The kinds of the groups that must come right before one of this kind.
static SmallVector<StringRef> anchorsOf(StringRef kind) {
  if (kind == "exponentials" || kind == "first")
    return {"max"};
  if (kind == "deviations")
    return {"sum", "sum"};
  return {};
}

static bool anchorFits(ReduceOp op, StringRef kind, Type anchor, Type piece) {
  if ((kind != "first" && getElementTypeOrSelf(anchor) != getElementTypeOrSelf(piece)) ||
      encodingOf(anchor) != encodingOf(piece) || shapeOf(anchor).size() != shapeOf(piece).size())
    return false;
  for (auto [dim, size] : llvm::enumerate(shapeOf(anchor)))
    if (size != shapeOf(piece)[dim] &&
        (size != 1 || llvm::is_contained(op.getAxes(), (int64_t)dim)))
      return false;
  return true;
}

// `first` is the position of the group's first piece among the operands.
static LogicalResult verifyAnchors(ReduceOp op, size_t group, size_t first) {
  auto kinds = llvm::to_vector(op.getKinds().getAsValueRange<StringAttr>());
  SmallVector<StringRef> anchors = anchorsOf(kinds[group]);
  if (!ArrayRef(kinds).take_front(group).take_back(anchors.size()).equals(anchors))
    return op.emitOpError("needs groups of the kinds [")
           << anchors << "] right before '" << kinds[group] << "'";
  size_t count = op.getPieces()[group];
  for (size_t back = 1; back <= anchors.size(); back++) {
    bool fits = op.getPieces()[group - back] == (int32_t)count;
    for (size_t at = first; fits && at < first + count; at++)
      fits = anchorFits(op, kinds[group], op.getOperand(at - back * count).getType(),
                        op.getOperand(at).getType());
    if (!fits)
      return op.emitOpError("needs the same pieces in '")
             << kinds[group] << "' as in the groups before it";
  }
  return success();
}

static bool kindTakes(StringRef kind, Type element) {
  if (kind == "or" || kind == "and")
    return !isa<FloatType>(element);
  if (kind == "first")
    return element.isInteger(32) || element.isInteger(64);
  bool takesIntegers = llvm::is_contained({"sum", "max", "min", "product"}, kind);
  return isa<FloatType>(element) ? !isTinyFloat(element) : takesIntegers && !element.isInteger(1);
}

static LogicalResult verifyKind(ReduceOp op, StringRef kind, Type element) {
  if (kind == combinerKind)
    return success();
  bool needsKernel = !anchorsOf(kind).empty() || kind == "logsumexp";
  if (needsKernel && !isInKernel(op))
    return op.emitOpError("has '") << kind << "' only in a kernel";
  if (!needsKernel &&
      !llvm::is_contained({"sum", "mean", "max", "min", "product", "or", "and"}, kind))
    return op.emitOpError("has the unknown kind '")
           << kind << "'; the kinds are sum, mean, max, min, product, or, and";
  if (!kindTakes(kind, element))
    return op.emitOpError("cannot take the '") << kind << "' of " << element << " elements";
  if (kind == "mean" && isInKernel(op))
    return op.emitOpError("has no 'mean' in a kernel; divide a sum");
  return success();
}

template <typename Op>
static LogicalResult verifyPiece(Op op, RankedTensorType piece, Type result) {
  ArrayRef<int64_t> axes = op.getAxes();
  if (axes.back() >= piece.getRank())
    return op.emitOpError("reduces axis ")
           << axes.back() << " of an operand of rank " << piece.getRank();
  if (piece.getElementType() != getElementTypeOrSelf(result))
    return op.emitOpError("cannot reduce ")
           << piece.getElementType() << " elements to " << getElementTypeOrSelf(result);
  SmallVector<int64_t> kept, dropped;
  for (auto [dim, size] : llvm::enumerate(piece.getShape())) {
    bool isReduced = llvm::is_contained(axes, (int64_t)dim);
    kept.push_back(isReduced ? 1 : size);
    if (!isReduced)
      dropped.push_back(size);
  }
  auto isOne = [](int64_t size) { return size == 1; };
  bool fits = shapeOf(result) == ArrayRef(kept) ||
              (isInKernel(op) ? !isa<RankedTensorType>(result) && llvm::all_of(kept, isOne)
                              : shapeOf(result) == ArrayRef(dropped));
  if (!fits)
    return op.emitOpError("cannot reduce ") << piece << " to " << result << " along these axes";
  return success();
}

// A thread combines its part of each piece before it talks to others, so all pieces must give it
// the same rows as the result, and span the cluster alike.
static LogicalResult verifyRows(ReduceOp op, Type piece, Type first, Type result) {
  Type reference = isa<RankedTensorType>(result) ? result : first;
  if (!encodingOf(piece) != !encodingOf(reference))
    return op.emitOpError("needs layouts on all of a group's tiles, or on none");
  if (shapeOf(piece).size() != shapeOf(reference).size())
    return op.emitOpError("needs pieces of one rank");
  std::optional<Distribution> a = distributionOf(piece), b = distributionOf(reference);
  for (int dim = 0; a && b && dim < a->shape.rank; dim++) {
    if (a->layout.blocks[dim] != b->layout.blocks[dim] ||
        (a->layout.blocks[dim] > 1 && a->dims[dim].blockStride != b->dims[dim].blockStride))
      return op.emitOpError("needs the same blocks in all of a group's layouts");
    if (!llvm::is_contained(op.getAxes(), dim) && !layoutSameAlong(&*a, &*b, dim))
      return op.emitOpError("needs layouts that give each thread the same rows, but they differ "
                            "along dimension ")
             << dim << "; use norm.convert_layout";
  }
  return success();
}

static LogicalResult verifyCounts(ReduceOp op) {
  ArrayRef<bool> masked = op.getMasked();
  size_t groups = op.getKinds().size(), pieces = 0;
  if (op.getNumResults() != groups || !groups)
    return op.emitOpError("needs one result for each of its ") << groups << " groups";
  for (int32_t count : op.getPieces()) {
    if (count < 1)
      return op.emitOpError("needs an operand in each group");
    pieces += count;
  }
  if (op.getPieces().size() != groups || masked.size() != pieces ||
      op.getNumOperands() != pieces + llvm::count(masked, true))
    return op.emitOpError("has 'pieces' and 'masked' lists that do not describe its operands");
  if (!isInKernel(op) && op.getNumOperands() != groups)
    return op.emitOpError("has pieces and masks only in a kernel");
  for (size_t piece = 0, mask = pieces; piece < pieces; piece++)
    if (masked[piece] && op.getOperand(mask++).getType() != maskFor(op.getOperand(piece).getType()))
      return op.emitOpError("needs masks with the shape and layout of their pieces");
  return success();
}

static LogicalResult verifyCombinerBody(ReduceOp op, ArrayRef<Type> state) {
  Block &body = op.getCombiner().front().front();
  if (!llvm::equal(body.getArgumentTypes(), llvm::concat<const Type>(state, state)))
    return op.emitOpError("needs a combiner that takes two states, each of the types ") << state;
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), state))
    return op.emitOpError("needs a combiner that ends with a norm.yield of the types ") << state;
  for (Operation &step : body.without_terminator())
    if (!llvm::is_contained({"arith", "math"}, step.getName().getDialectNamespace()) ||
        !llvm::all_of(step.getResultTypes(), isElementType))
      return step.emitOpError("cannot be used in a combiner, which holds only arith and math ops "
                              "on scalars");
  return success();
}

static LogicalResult verifyCombiner(ReduceOp op) {
  size_t count = llvm::count(op.getKinds().getAsValueRange<StringAttr>(), combinerKind);
  if (!count && op.getCombiner().empty() && !op.getIdentity())
    return success();
  if (count != op.getNumOperands() || count != op.getNumResults() || op.getCombiner().size() != 1 ||
      !op.getIdentity())
    return op.emitOpError("with a combiner needs one region and an identity, and takes no pieces, "
                          "masks or other groups");
  if (count > mostCombinedValues)
    return op.emitOpError("combines at most ") << mostCombinedValues << " values, not " << count;
  if (!llvm::all_equal(llvm::map_range(op.getOperandTypes(), maskFor)) ||
      !llvm::all_equal(llvm::map_range(op.getResultTypes(), maskFor)))
    return op.emitOpError("needs one shape and layout for the values that it combines, and one for "
                          "its results");
  SmallVector<Type> state, given;
  for (Type type : op.getOperandTypes())
    state.push_back(getElementTypeOrSelf(type));
  for (Attribute value : op.getIdentityAttr())
    given.push_back(isa<IntegerAttr, FloatAttr>(value) ? cast<TypedAttr>(value).getType() : Type());
  if (given != state)
    return op.emitOpError("needs an identity with a number of each of the types ") << state;
  return verifyCombinerBody(op, state);
}

static LogicalResult verifyAxes(Operation *op, ArrayRef<int64_t> axes) {
  if (axes.empty() || axes.front() < 0 ||
      std::adjacent_find(axes.begin(), axes.end(), std::greater_equal<>()) != axes.end())
    return op->emitOpError("needs a list of increasing axes");
  return success();
}

LogicalResult ReduceOp::verify() {
  if (failed(verifyAxes(*this, getAxes())) || failed(verifyCounts(*this)) ||
      failed(verifyCombiner(*this)))
    return failure();
  ValueRange rest = getInputs();
  for (auto [group, kind, count, result] :
       llvm::enumerate(getKinds().getAsValueRange<StringAttr>(), getPieces(), getResultTypes())) {
    if (failed(verifyKind(*this, kind, getElementTypeOrSelf(result))) ||
        failed(verifyAnchors(*this, group, getNumOperands() - rest.size())))
      return failure();
    for (Value piece : rest.take_front(count))
      if (failed(verifyPiece(*this, cast<RankedTensorType>(piece.getType()), result)) ||
          (isInKernel(*this) &&
           failed(verifyRows(*this, piece.getType(), rest.front().getType(), result))))
        return failure();
    rest = rest.drop_front(count);
  }
  return success();
}

// Scans

static LogicalResult verifyScanElements(ScanOp op) {
  StringRef kind = op.getKind();
  if (!llvm::is_contained({"sum", "product", "max", "min", "logsumexp"}, kind))
    return op.emitOpError("has the unknown kind '")
           << kind << "'; the kinds are sum, product, max, min, logsumexp";
  Type from = getElementTypeOrSelf(op.getSource()), to = getElementTypeOrSelf(op.getResult());
  for (Type element : {from, to})
    if (!kindTakes(kind, element))
      return op.emitOpError("cannot take the '") << kind << "' of " << element << " elements";
  if (isa<FloatType>(from) != isa<FloatType>(to))
    return op.emitOpError("cannot scan ")
           << from << " elements to " << to << "; convert them first";
  return success();
}

LogicalResult ScanOp::verify() {
  RankedTensorType result = getResult().getType();
  if (failed(verifyAxes(*this, getAxes())) || failed(verifyScanElements(*this)))
    return failure();
  if (maskFor(getSource().getType()) != maskFor(result))
    return emitOpError("cannot change the shape or the layout");
  if (getAxes().back() >= result.getRank())
    return emitOpError("scans axis ")
           << getAxes().back() << " of an operand of rank " << result.getRank();
  if (!isInKernel(*this) && (getAxes().size() > 1 || getTotal()))
    return emitOpError("has several axes and a total only in a kernel");
  if (!getTotal())
    return success();
  Type total = getTotal().getType();
  if (isa<RankedTensorType>(total) && encodingOf(total) != result.getEncoding())
    return emitOpError("needs a total with the layout of its result");
  return verifyPiece(*this, result, total);
}
