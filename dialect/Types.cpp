// Layout attributes, pointers and local buffers: syntax, verifiers and C shims.

#include "dialect/Types.h"

#include "dialect/tile_types.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/CAPI/IR.h>
#include <mlir/IR/DialectImplementation.h>

#define GET_ATTRDEF_CLASSES
#include "dialect/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.cpp.inc"

using namespace mlir;
using namespace mlir::norm;

void NormDialect::registerTypes() {
  // NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): MLIR's lambdas here capture nothing.
  addAttributes<LayoutAttr, PlainAttr, PaddedAttr, SwizzledAttr>();
  addTypes<PointerType, LocalType>();
  // NOLINTEND(clang-analyzer-core.StackAddressEscape)
}

bool norm::isTinyFloat(Type type) {
  return isa<Float8E4M3FNType, Float8E4M3FNUZType, Float8E5M2Type, Float8E8M0FNUType,
             Float4E2M1FNType>(type);
}

bool norm::isElementType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 4U, 8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth());
  return isTinyFloat(type) ||
         isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

int64_t norm::elementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIndex() ? 8 : (element.getIntOrFloatBitWidth() + 7) / 8;
}

Type norm::pointerTo(Type values) {
  auto local = dyn_cast<LocalType>(values);
  Type element = local ? local.getElementType() : getElementTypeOrSelf(values);
  return isElementType(element) ? PointerType::get(values.getContext(), element) : values;
}

Type norm::maskFor(Type values) {
  Type bit = IntegerType::get(values.getContext(), 1);
  auto tile = dyn_cast<RankedTensorType>(values);
  return tile ? Type(tile.clone(bit)) : bit;
}

Type norm::oneBufferOf(Type buffers) {
  auto local = dyn_cast<LocalType>(buffers);
  if (!local)
    return buffers;
  return LocalType::get(local.getContext(), local.getShape(), local.getElementType(),
                        local.getLayout(), 0);
}

// Layouts

// A longer list is cut short, and then refused for its rank.
static void copyDims(ArrayRef<int64_t> from, int64_t *to) {
  llvm::copy(from.take_front(LAYOUT_MAX_RANK), to);
}

TileShape norm::toTileShape(ArrayRef<int64_t> shape) {
  TileShape result = {(int)shape.size(), {}};
  copyDims(shape, result.extents);
  return result;
}

static Layout makeLayout(ArrayRef<int64_t> elements, ArrayRef<int64_t> threads,
                         ArrayRef<int64_t> blocks, ArrayRef<int64_t> order) {
  Layout layout = {(int)order.size(), {}, {}, {}, {}};
  copyDims(elements, layout.elements);
  copyDims(threads, layout.threads);
  copyDims(blocks, layout.blocks);
  copyDims(order, layout.order);
  return layout;
}

Layout norm::toLayout(LayoutAttr layout) {
  return makeLayout(layout.getElements(), layout.getThreads(), layout.getBlocks(),
                    layout.getOrder());
}

LogicalResult LayoutAttr::verify(EmitError emitError, ArrayRef<int64_t> elements,
                                 ArrayRef<int64_t> threads, ArrayRef<int64_t> blocks,
                                 ArrayRef<int64_t> order) {
  if (!llvm::all_equal({elements.size(), threads.size(), blocks.size(), order.size()}))
    return emitError() << "a layout's lists must all have the same length";
  Layout layout = makeLayout(elements, threads, blocks, order);
  LayoutError error;
  return layoutCheck(&layout, &error) ? success() : emitError() << Twine(error.text);
}

static ParseResult parseDims(AsmParser &parser, SmallVectorImpl<int64_t> &dims) {
  return failure(parser.parseEqual() ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
                   return parser.parseInteger(dims.emplace_back());
                 }));
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t> elements, threads, blocks, order;
  if (parser.parseLess() || parser.parseKeyword("elements") || parseDims(parser, elements) ||
      parser.parseComma() || parser.parseKeyword("threads") || parseDims(parser, threads) ||
      parser.parseComma())
    return {};
  if (failed(parser.parseOptionalKeyword("blocks")))
    blocks.assign(threads.size(), 1);
  else if (parseDims(parser, blocks) || parser.parseComma())
    return {};
  if (parser.parseKeyword("order") || parseDims(parser, order) || parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(start, parser.getContext(), elements, threads, blocks,
                                       order);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << "<elements = [" << getElements() << "], threads = [" << getThreads() << "], ";
  if (llvm::any_of(getBlocks(), [](int64_t count) { return count != 1; }))
    printer << "blocks = [" << getBlocks() << "], ";
  printer << "order = [" << getOrder() << "]>";
}

static LocalLayout makeLocalLayout(LocalKind kind, ArrayRef<int64_t> order, int64_t interval = 0,
                                   int64_t pad = 0, int64_t vec = 0, int64_t perPhase = 0,
                                   int64_t maxPhase = 0) {
  LocalLayout layout = {kind, (int)order.size(), {}, interval, pad, vec, perPhase, maxPhase};
  copyDims(order, layout.order);
  return layout;
}

std::optional<LocalLayout> norm::toLocalLayout(Attribute attribute) {
  if (auto plain = dyn_cast_if_present<PlainAttr>(attribute))
    return makeLocalLayout(LOCAL_PLAIN, plain.getOrder());
  if (auto padded = dyn_cast_if_present<PaddedAttr>(attribute))
    return makeLocalLayout(LOCAL_PADDED, padded.getOrder(), padded.getInterval(), padded.getPad());
  if (auto swizzled = dyn_cast_if_present<SwizzledAttr>(attribute))
    return makeLocalLayout(LOCAL_SWIZZLED, swizzled.getOrder(), 0, 0, swizzled.getVec(),
                           swizzled.getPerPhase(), swizzled.getMaxPhase());
  return std::nullopt;
}

static LogicalResult verifyLocalLayout(EmitError emitError, const LocalLayout &layout) {
  LayoutError error;
  return localLayoutCheck(&layout, &error) ? success() : emitError() << Twine(error.text);
}

LogicalResult PlainAttr::verify(EmitError emitError, ArrayRef<int64_t> order) {
  return verifyLocalLayout(emitError, makeLocalLayout(LOCAL_PLAIN, order));
}

LogicalResult PaddedAttr::verify(EmitError emitError, int64_t interval, int64_t pad,
                                 ArrayRef<int64_t> order) {
  return verifyLocalLayout(emitError, makeLocalLayout(LOCAL_PADDED, order, interval, pad));
}

LogicalResult SwizzledAttr::verify(EmitError emitError, int64_t vec, int64_t perPhase,
                                   int64_t maxPhase, ArrayRef<int64_t> order) {
  return verifyLocalLayout(emitError,
                           makeLocalLayout(LOCAL_SWIZZLED, order, 0, 0, vec, perPhase, maxPhase));
}

// Tiles

std::optional<Distribution> norm::distributionOf(Type type) {
  Layout layout;
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile || !layoutFromAttribute(wrap(tile.getEncoding()), &layout))
    return std::nullopt;
  TileShape shape = toTileShape(tile.getShape());
  LayoutError error;
  if (!layoutCheckShape(&layout, &shape, &error))
    return std::nullopt;
  return layoutDistribute(&layout, &shape);
}

static bool isTileShape(ArrayRef<int64_t> shape) {
  return !shape.empty() && shape.size() <= LAYOUT_MAX_RANK &&
         llvm::all_of(shape, [](int64_t extent) { return extent > 0; });
}

LogicalResult norm::verifyTile(RankedTensorType tile, EmitError emitError) {
  if (!isTileShape(tile.getShape()))
    return emitError() << "a tile has 1 to 8 static, positive extents, unlike " << tile;
  if (!tile.getEncoding())
    return success();
  Layout layout;
  if (!layoutFromAttribute(wrap(tile.getEncoding()), &layout))
    return emitError() << "a tile's encoding must be a #norm.layout, not " << tile.getEncoding();
  TileShape shape = toTileShape(tile.getShape());
  LayoutError error;
  return layoutCheckShape(&layout, &shape, &error) ? success() : emitError() << Twine(error.text);
}

// Pointers and buffers

LogicalResult PointerType::verify(EmitError emitError, Type element) {
  return isElementType(element) ? success() : emitError() << "memory cannot hold " << element;
}

LogicalResult LocalType::verify(EmitError emitError, ArrayRef<int64_t> shape, Type element,
                                Attribute layout, int64_t buffers) {
  if (!isTileShape(shape))
    return emitError() << "a buffer has 1 to 8 positive extents";
  if (buffers < 0 || buffers > 64)
    return emitError() << "buffers must be from 1 to 64, but is " << buffers;
  std::optional<LocalLayout> local = toLocalLayout(layout);
  if (layout && !local)
    return emitError() << "a buffer's layout must be plain, padded or swizzled, not " << layout;
  if (local && local->rank != (int)shape.size())
    return emitError() << "the layout has rank " << local->rank << ", but the shape has "
                       << shape.size();
  return PointerType::verify(emitError, element);
}

Type LocalType::parse(AsmParser &parser) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  Attribute layout;
  int64_t buffers = 0;
  if (parser.parseLess() || parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element))
    return {};
  while (!buffers && succeeded(parser.parseOptionalComma())) {
    if (!layout && failed(parser.parseOptionalKeyword("buffers"))) {
      if (parser.parseAttribute(layout))
        return {};
      continue;
    }
    if ((layout && parser.parseKeyword("buffers")) || parser.parseEqual() ||
        parser.parseInteger(buffers))
      return {};
    if (!buffers)
      return parser.emitError(start, "buffers must be from 1 to 64, but is 0"), Type();
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<LocalType>(start, parser.getContext(), shape, element, layout, buffers);
}

void LocalType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << 'x' << getElementType();
  if (getLayout())
    printer << ", " << getLayout();
  if (getBuffers())
    printer << ", buffers = " << getBuffers();
  printer << '>';
}

// C shims

MlirAttribute layoutToAttribute(MlirContext context, const Layout *layout) {
  auto dims = [&](const int64_t *list) { return ArrayRef(list, layout->rank); };
  return wrap(LayoutAttr::get(unwrap(context), dims(layout->elements), dims(layout->threads),
                              dims(layout->blocks), dims(layout->order)));
}

bool layoutFromAttribute(MlirAttribute attribute, Layout *out_layout) {
  auto layout = dyn_cast_if_present<LayoutAttr>(unwrap(attribute));
  if (layout)
    *out_layout = toLayout(layout);
  return bool(layout);
}

MlirAttribute localLayoutToAttribute(MlirContext context, const LocalLayout *layout) {
  ArrayRef order(layout->order, layout->rank);
  if (layout->kind == LOCAL_PLAIN)
    return wrap(PlainAttr::get(unwrap(context), order));
  if (layout->kind == LOCAL_PADDED)
    return wrap(PaddedAttr::get(unwrap(context), layout->interval, layout->pad, order));
  return wrap(
      SwizzledAttr::get(unwrap(context), layout->vec, layout->perPhase, layout->maxPhase, order));
}

bool localLayoutFromAttribute(MlirAttribute attribute, LocalLayout *out_layout) {
  std::optional<LocalLayout> layout = toLocalLayout(unwrap(attribute));
  if (layout)
    *out_layout = *layout;
  return layout.has_value();
}

MlirType pointerTypeGet(MlirType element) {
  return wrap(pointerTo(unwrap(element)));
}

MlirType pointerTypeElement(MlirType type) {
  auto pointer = dyn_cast<PointerType>(unwrap(type));
  return wrap(pointer ? pointer.getElementType() : Type());
}

MlirType localTypeGet(const LocalTypeParts *parts) {
  Type element = unwrap(parts->element);
  return wrap(LocalType::get(element.getContext(),
                             ArrayRef(parts->shape.extents, parts->shape.rank), element,
                             unwrap(parts->layout), parts->buffers));
}

bool localTypeParts(MlirType type, LocalTypeParts *out_parts) {
  auto local = dyn_cast<LocalType>(unwrap(type));
  if (local)
    *out_parts = {toTileShape(local.getShape()), wrap(local.getElementType()),
                  wrap(local.getLayout()), local.getBuffers()};
  return bool(local);
}
