// The generated code and the custom syntax of the tile ops.

#include "dialect/TileOps.h"

#include "dialect/Bytecode.h"

#include <mlir/Interfaces/ViewLikeInterface.h>

using namespace mlir;
using namespace mlir::norm;

int64_t norm::registerCountOf(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() <= LAYOUT_MAX_REGISTERS ? vector.getNumElements() : 0;
  std::optional<Distribution> tile = distributionOf(type);
  return tile ? tile->registerCount : 0;
}

Type norm::indicesFor(Type values) {
  Type i32 = IntegerType::get(values.getContext(), 32);
  auto tile = dyn_cast<RankedTensorType>(values);
  return tile ? tile.clone(i32) : i32;
}

// The scalars' types follow from that of the whole, and are not written.
static ParseResult parseRegisterTypes(OpAsmParser &parser, Type whole,
                                      SmallVectorImpl<Type> &types) {
  types.assign(registerCountOf(whole), getElementTypeOrSelf(whole));
  if (types.empty())
    return parser.emitError(parser.getNameLoc(), "needs a vector, or a layout that fits its tile");
  return success();
}

static void printRegisterTypes(OpAsmPrinter &, Operation *, Type, TypeRange) {}

static ParseResult parseDirection(OpAsmParser &parser, StringAttr &direction) {
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  if (name != "from")
    direction = parser.getBuilder().getStringAttr(name);
  return success();
}

static void printDirection(OpAsmPrinter &printer, Operation *, StringAttr direction) {
  printer << (direction ? direction.getValue() : "from");
}

#define GET_OP_CLASSES
#include "dialect/TileOps.cpp.inc"

void NormDialect::registerTileOps() {
  addStrictOperations<
#define GET_OP_LIST
#include "dialect/TileOps.cpp.inc"
      >();
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  StringAttr name;
  IntegerAttr count;
  Type i64 = parser.getBuilder().getI64Type();
  SmallVector<OpAsmParser::Argument> arguments;
  Region *body = state.addRegion();
  if (parser.parseSymbolName(name, "sym_name", state.attributes) ||
      parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren, /*allowType=*/true) ||
      parser.parseKeyword("threads") ||
      parser.parseAttribute(count, i64, "threads", state.attributes) ||
      (succeeded(parser.parseOptionalKeyword("cluster")) &&
       parser.parseAttribute(count, i64, "cluster", state.attributes)) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*body, arguments))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  printer << '(';
  llvm::interleaveComma(getBody().getArguments(), printer,
                        [&](BlockArgument argument) { printer.printRegionArgument(argument); });
  printer << ") threads " << getThreads();
  if (auto cluster = getCluster())
    printer << " cluster " << *cluster;
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(), {"sym_name", "threads", "cluster"});
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

LogicalResult StoreOp::readProperties(DialectBytecodeReader &reader, OperationState &state) {
  Properties &stored = state.getOrAddProperties<Properties>();
  return failure(
      failed(reader.readOptionalAttribute(stored.alignment)) ||
      failed(reader.readOptionalAttribute(stored.contiguity)) ||
      failed(reader.readOptionalAttribute(stored.streaming)) ||
      (bytecodeVersion(reader) >= 1 && failed(reader.readOptionalAttribute(stored.collides))));
}

void StoreOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeOptionalAttribute(getAlignmentAttr());
  writer.writeOptionalAttribute(getContiguityAttr());
  writer.writeOptionalAttribute(getStreamingAttr());
  writer.writeOptionalAttribute(getCollidesAttr());
}
