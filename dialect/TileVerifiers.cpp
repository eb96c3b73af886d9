// Verifiers of the tile ops. A tile's layout may be left out; what depends on it is checked once
// norm-assign-layouts has chosen one.

#include "dialect/TileOps.h"
#include "dialect/expression_shims.h"

extern "C" {
#include "lib/abi/expr_table.h"
#include "lib/abi/signature.h"
}

#include <llvm/ADT/ScopeExit.h>
#include <mlir/CAPI/IR.h>

using namespace mlir;
using namespace mlir::norm;

// Kernels and launches

LogicalResult KernelOp::verify() {
  int64_t threads = getThreads(), cluster = getCluster().value_or(1);
  if (threads < 1 || threads > LAYOUT_MAX_THREADS)
    return emitOpError("needs 1 to 1024 threads, not ") << threads;
  if (cluster < 1 || cluster > LAYOUT_MAX_BLOCKS)
    return emitOpError("needs 1 to 16 blocks in a cluster, not ") << cluster;
  for (BlockArgument argument : getBody().getArguments())
    if (!isElementType(argument.getType()) && !isa<PointerType>(argument.getType()))
      return emitOpError("takes pointers and scalars, but argument ")
             << argument.getArgNumber() << " is " << argument.getType();
  return success();
}

static LogicalResult verifyTileInKernel(KernelOp kernel, Operation *op, RankedTensorType type) {
  if (failed(verifyTile(type, [&] { return op->emitError(); })))
    return failure();
  std::optional<Distribution> tile = distributionOf(type);
  int64_t threads = kernel.getThreads(), cluster = kernel.getCluster().value_or(1);
  if (tile && tile->threadCount != threads)
    return op->emitError("the layout has ")
           << tile->threadCount << " threads, but the kernel has " << threads;
  if (tile && tile->blockCount != 1 && tile->blockCount != cluster)
    return op->emitError("the layout has ")
           << tile->blockCount << " blocks, but the kernel's cluster has " << cluster;
  return success();
}

static LogicalResult verifyTypeInKernel(KernelOp kernel, Operation *op, Type type) {
  if (isa<LocalType>(type) && !isa<LocalAllocOp, LocalViewOp, LocalSliceOp, LocalTransOp>(op))
    return op->emitOpError("cannot pass on a local buffer; pass an index for norm.local_view");
  if (isa<LocalType, PointerType>(type) || isElementType(type) ||
      (isa<VectorType>(type) && isa<PackOp, LocalLoadOp>(op)))
    return success();
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile || !isElementType(tile.getElementType()))
    return op->emitError("a kernel cannot hold a value of type ") << type;
  return verifyTileInKernel(kernel, op, tile);
}

static LogicalResult verifyOpInKernel(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace(), name = op->getName().stripDialect();
  if (dialect == "tensor")
    return op->emitOpError("ignores layouts, so it cannot be used in a kernel");
  bool isRowOp = name.contains("norm") || name.contains("softmax") || name == "quantize";
  bool isAllowed =
      dialect == "arith" || dialect == "math" || (dialect == "ub" && name == "poison") ||
      (dialect == "cf" && name == "assert") || (dialect == "func" && name == "call") ||
      (dialect == "norm" && !isRowOp && !isa<KernelOp, EntryOp>(op)) ||
      (dialect == "scf" && llvm::is_contained({"if", "for", "while", "yield", "condition"}, name));
  return isAllowed ? success() : op->emitOpError("cannot be used in a kernel");
}

LogicalResult KernelOp::verifyRegions() {
  DenseSet<Type> goodTiles;
  WalkResult walk = getBody().walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
    if (failed(verifyOpInKernel(op)))
      return failure();
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      llvm::append_range(types, region.getArgumentTypes());
    for (Type type : types)
      if ((!isa<RankedTensorType>(type) || goodTiles.insert(type).second) &&
          failed(verifyTypeInKernel(*this, op, type)))
        return failure();
    return success();
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult verifyExpression(Operation *op, StringRef text) {
  Arena arena = {};
  const Expr *expr = nullptr;
  NormStatus status = text.contains('\0') ? exprParse(&arena, text.data(), text.size(), &expr)
                                          : exprTableRead(shimExpressions(wrap(op->getContext())),
                                                          &arena, text.str().c_str(), &expr);
  arenaDestroy(&arena);
  if (normStatusIsOk(status))
    return success();
  std::string message = normStatusGetMessage(status);
  normStatusDestroy(status);
  return op->emitOpError("has a bad expression: ") << Twine(message);
}

static LogicalResult verifyExpressions(Operation *op, std::initializer_list<ArrayAttr> lists) {
  for (ArrayAttr list : lists)
    for (Attribute text : list ? list.getValue() : ArrayRef<Attribute>())
      if (failed(verifyExpression(op, cast<StringAttr>(text))))
        return failure();
  return success();
}

LogicalResult EntryOp::verify() {
  for (Operation &op : getBody().front())
    if (!isa<LaunchOp>(op))
      return op.emitOpError("cannot be used in an entry, which holds only launches");
  if (getWorkspaceAttr() && failed(verifyExpression(*this, getWorkspaceAttr())))
    return failure();
  return verifyExpressions(*this, {getRequiresAttr(), getGuardAttr()});
}

LogicalResult LaunchOp::verify() {
  if (getGrid().empty() || getGrid().size() > 3)
    return emitOpError("needs 1 to 3 grid sizes, not ") << getGrid().size();
  return verifyExpressions(*this, {getGrid(), getArguments()});
}

static bool isElement(Type type, NormElementType element) {
  std::string name;
  llvm::raw_string_ostream(name) << type;
  return name == normElementTypeGetName(element) || (type.isIndex() && element == NORM_I64) ||
         (type.isInteger(8) && element == NORM_I1);
}

// Every argument travels as 64 bits, so a wrong type would be misread without a trace.
static bool canPass(const Signature &signature, const std::string &text, Type type) {
  int index = signatureFindParameter(&signature, text.c_str()), dimension = 0;
  const SignatureParameter *named = index < 0 ? nullptr : &signature.parameters[index];
  bool isTensor = named && named->rank != SIGNATURE_SCALAR;
  if (isa<FloatType>(type))
    return named && !isTensor && isElement(type, named->element);
  auto pointer = dyn_cast<PointerType>(type);
  if (pointer && named)
    return isTensor ? isElement(pointer.getElementType(), named->element)
                    : named->element == NORM_I64;
  if (pointer)
    return signatureFindSymbol(&signature, text.c_str(), &dimension) < 0;
  return !named || isTensor || !normElementTypeIsFloat(named->element);
}

static LogicalResult verifyArgumentTypes(LaunchOp launch, KernelOp kernel) {
  Arena arena = {};
  llvm::scope_exit release([&] { arenaDestroy(&arena); });
  Signature signature;
  StringRef text = launch->getParentOfType<EntryOp>().getSignature();
  NormStatus status = signatureParse(&arena, text.data(), text.size(), &signature);
  if (!normStatusIsOk(status)) {
    llvm::scope_exit destroy([&] { normStatusDestroy(status); });
    return emitError(launch->getParentOfType<EntryOp>().getLoc(), normStatusGetMessage(status));
  }
  for (auto [argument, type] : llvm::zip(launch.getArguments().getAsValueRange<StringAttr>(),
                                         kernel.getBody().getArgumentTypes()))
    if (!canPass(signature, argument.trim().str(), type))
      return launch.emitOpError("cannot pass \"") << argument << "\" to a kernel argument of type "
                                                  << type << "; see its type in the signature";
  return success();
}

static bool servesGridBarrier(Value argument) {
  return llvm::any_of(argument.getUsers(), llvm::IsaPred<GridBarrierOp>);
}

// Only the runtime's counters are sure to be zero, and to be no other stream's.
static LogicalResult verifyCounters(LaunchOp launch, KernelOp kernel) {
  for (auto [text, argument] : llvm::zip(launch.getArguments().getAsValueRange<StringAttr>(),
                                         kernel.getBody().getArguments()))
    if (servesGridBarrier(argument) && text != SIGNATURE_COUNTERS)
      return launch.emitOpError("must pass \"" SIGNATURE_COUNTERS
                                "\" for the kernel's grid barrier, not \"")
             << text << "\"";
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *target = symbols.lookupNearestSymbolFrom(*this, getKernelAttr());
  if (!target || !(isa<KernelOp>(target) || target->getName().getStringRef() == "llvm.func"))
    return emitOpError("names ") << getKernelAttr() << ", which is not a kernel";
  size_t count = target->getRegion(0).getNumArguments();
  if (count != getArguments().size())
    return emitOpError("passes ") << getArguments().size() << " arguments, but " << getKernelAttr()
                                  << " takes " << count;
  auto kernel = dyn_cast<KernelOp>(target);
  return failure(kernel && (failed(verifyArgumentTypes(*this, kernel)) ||
                            failed(verifyCounters(*this, kernel))));
}

// Global memory

template <typename Op> static LogicalResult verifyGlobalAccess(Op op, Type values) {
  Type offsets = op.getOffsets().getType();
  if (maskFor(offsets) != maskFor(values))
    return op.emitOpError("needs offsets with the shape and layout of its values");
  int64_t contiguity = op.getContiguity().value_or(1), bytes = elementBytes(values);
  int64_t alignment = op.getAlignment().value_or(bytes);
  if (alignment < bytes || !llvm::isPowerOf2_64(alignment) || alignment > (1 << 30))
    return op.emitOpError("needs an alignment that is a power of two from ")
           << bytes << " to 2^30, not " << alignment;
  if (contiguity < 1)
    return op.emitOpError("needs a positive contiguity, not ") << contiguity;
  std::optional<Distribution> tile = distributionOf(offsets);
  int64_t extent = tile ? tile->shape.extents[tile->layout.order[0]] : 1;
  if ((tile || !isa<RankedTensorType>(offsets)) && extent % contiguity != 0)
    return op.emitOpError("has contiguity ")
           << contiguity << ", which does not divide the fastest dimension's extent, " << extent;
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyGlobalAccess(*this, getType());
}

LogicalResult StoreOp::verify() {
  return verifyGlobalAccess(*this, getValue().getType());
}

static LogicalResult verifyChoice(Operation *op, StringRef what, std::optional<StringRef> given,
                                  ArrayRef<StringRef> known) {
  if (!given || llvm::is_contained(known, *given))
    return success();
  return op->emitOpError("has no ") << what << " '" << *given << "'; the known ones are " << known;
}

template <typename Op> static LogicalResult verifyAtomic(Op op, ArrayRef<StringRef> orderings) {
  return failure(failed(verifyChoice(op, "ordering", op.getOrdering(), orderings)) ||
                 failed(verifyChoice(op, "scope", op.getScope(), {"block", "cluster", "device"})));
}

static bool hasCopies(const Distribution &tile) {
  for (int d = 0; d < tile.shape.rank; d++)
    if (tile.dims[d].threadCopies > 1 || tile.dims[d].blockCopies > 1)
      return true;
  return false;
}

template <typename Op> static LogicalResult verifyUpdate(Op op) {
  if (failed(verifyChoice(op, "kind", op.getKind(),
                          {"add", "and", "or", "xor", "max", "min", "umax", "umin", "exchange"})))
    return failure();
  if (isa<FloatType>(getElementTypeOrSelf(op.getType())) &&
      !llvm::is_contained({"add", "max", "min", "exchange"}, op.getKind()))
    return op.emitOpError("has '") << op.getKind() << "' only for integers";
  if (op.getExpected() && op.getKind() != "exchange")
    return op.emitOpError("takes 'expected' only for an exchange");
  std::optional<Distribution> tile = distributionOf(op.getType());
  if (tile && hasCopies(*tile) && !op.getResult().use_empty())
    return op.emitOpError("on a replicated tile has no result to use, since only an element's "
                          "owner sees it; use a scalar and a mask");
  return success();
}

LogicalResult AtomicOp::verify() {
  if (failed(verifyUpdate(*this)))
    return failure();
  if (maskFor(getOffsets().getType()) != maskFor(getType()))
    return emitOpError("needs offsets with the shape and layout of its values");
  return verifyAtomic(*this, {"relaxed", "acquire", "release", "acq_rel"});
}

LogicalResult AtomicLoadOp::verify() {
  return verifyAtomic(*this, {"relaxed", "acquire"});
}

LogicalResult AtomicStoreOp::verify() {
  return verifyAtomic(*this, {"relaxed", "release"});
}

// What depends on the kernel is checked once the helper has been inlined.
static bool isInHelper(Operation *op) {
  return !op->getParentOfType<KernelOp>() && isInKernel(op);
}

LogicalResult GridBarrierOp::verify() {
  if (isInHelper(*this))
    return success();
  auto kernel = (*this)->getParentOfType<KernelOp>();
  if (!kernel || kernel.getCluster().value_or(1) > 1)
    return emitOpError("needs a norm.kernel without clusters");
  Block::BlockArgListType arguments = kernel.getBody().getArguments();
  if (!llvm::is_contained(arguments, getCounters()) ||
      llvm::count_if(arguments, servesGridBarrier) > 1)
    return emitOpError("needs an argument of the kernel, and the same one as its other grid "
                       "barriers");
  return success();
}

LogicalResult ConstantBufferOp::verify() {
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(getValue()))
    return emitOpError("needs dense or dense_resource data");
  if (getValue().getElementType() != getType().getElementType())
    return emitOpError("has ") << getValue().getElementType() << " data, but points to "
                               << getType().getElementType();
  return success();
}

// Local memory

static LogicalResult verifyBufferShape(Operation *op, Attribute attribute,
                                       ArrayRef<int64_t> extents) {
  TileShape shape = toTileShape(extents);
  LocalLayout layout = toLocalLayout(attribute).value_or(localLayoutRowMajor(shape.rank));
  LayoutError error;
  return localLayoutCheckShape(&layout, &shape, &error) ? success() : op->emitError(error.text);
}

static LogicalResult verifyInKernel(Operation *op) {
  return isInKernel(op) ? success() : op->emitOpError("on local buffers needs a norm.kernel");
}

LogicalResult LocalAllocOp::verify() {
  if (getOffset().value_or(0) % LAYOUT_ACCESS_BYTES != 0 || getOffset().value_or(0) > INT32_MAX)
    return emitOpError("needs an offset that is a multiple of 16, below 2^31");
  return failure(failed(verifyInKernel(*this)) ||
                 failed(verifyBufferShape(*this, getType().getLayout(), getType().getShape())));
}

LogicalResult LocalViewOp::verify() {
  if (!getSource().getType().getBuffers())
    return emitOpError("needs a source with 'buffers = n'");
  return success();
}

static LogicalResult verifyOneBuffer(Operation *op, LocalType type) {
  if (type.getBuffers())
    return op->emitOpError("needs a single buffer; select one with norm.local_view");
  return verifyInKernel(op);
}

static LogicalResult verifyView(Operation *op, LocalType source, LocalType result) {
  if (source.getElementType() != result.getElementType() ||
      source.getLayout() != result.getLayout() ||
      source.getShape().size() != result.getShape().size())
    return op->emitOpError("keeps its source's rank, element type and layout");
  return failure(failed(verifyOneBuffer(op, source)) || failed(verifyOneBuffer(op, result)));
}

static LogicalResult verifyBox(Operation *op, ArrayRef<int64_t> whole, ArrayRef<int64_t> part,
                               ArrayRef<int64_t> offsets, bool mayBeDynamic) {
  if (offsets.size() != whole.size() || part.size() != whole.size())
    return op->emitOpError("needs an offset and an extent for each of ")
           << whole.size() << " dimensions";
  for (auto [dim, offset] : llvm::enumerate(offsets)) {
    int64_t start = mayBeDynamic && ShapedType::isDynamic(offset) ? 0 : offset;
    if (start < 0 || start > whole[dim] - part[dim])
      return op->emitOpError("takes ") << part[dim] << " elements from offset " << start
                                       << " of dimension " << dim << ", which has " << whole[dim];
  }
  return success();
}

LogicalResult LocalSliceOp::verify() {
  LocalType source = getSource().getType();
  if ((size_t)llvm::count(getOffsets(), ShapedType::kDynamic) != getDynamicOffsets().size())
    return emitOpError("needs an operand for each dynamic offset");
  return failure(
      failed(verifyView(*this, source, getType())) ||
      failed(verifyBox(*this, source.getShape(), getType().getShape(), getOffsets(), true)));
}

LogicalResult LocalTransOp::verify() {
  ArrayRef<int64_t> shape = getSource().getType().getShape(), permutation = getPermutation();
  if (failed(verifyView(*this, getSource().getType(), getType())))
    return failure();
  auto dims = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  if (!std::is_permutation(dims.begin(), dims.end(), permutation.begin(), permutation.end()))
    return emitOpError("needs a permutation of the dimensions 0 to ") << shape.size() - 1;
  for (auto [dim, from] : llvm::enumerate(permutation))
    if (getType().getShape()[dim] != shape[from])
      return emitOpError("needs extent ")
             << shape[from] << " in dimension " << dim << " of its result";
  return success();
}

static LogicalResult verifyTileAccess(Operation *op, Type values, LocalType buffer) {
  auto tile = dyn_cast<RankedTensorType>(values);
  if (!tile)
    return op->emitOpError("of a scalar or a vector needs an index");
  if (tile.getShape() != buffer.getShape())
    return op->emitOpError("needs a tile and a buffer of one shape, but has [")
           << tile.getShape() << "] and [" << buffer.getShape() << "]";
  return verifyOneBuffer(op, buffer);
}

static bool isPlainRow(LocalType buffer) {
  return buffer.getShape().size() == 1 &&
         (!buffer.getLayout() || isa<PlainAttr>(buffer.getLayout()));
}

static LogicalResult verifyIndexedAccess(Operation *op, Type values, LocalType buffer) {
  if (isa<RankedTensorType>(values))
    return op->emitOpError("of a tile takes no index; use norm.local_slice");
  if (!isPlainRow(buffer))
    return op->emitOpError("with an index needs a plain 1-d buffer");
  int64_t count = isa<VectorType>(values) ? registerCountOf(values) : 1;
  if (!llvm::isPowerOf2_64(count) || count * elementBytes(values) > LAYOUT_ACCESS_BYTES)
    return op->emitOpError("with an index moves 1, 2, 4, 8 or 16 bytes, unlike ") << values;
  return verifyOneBuffer(op, buffer);
}

template <typename Op>
static LogicalResult verifyHostAccess(Op op, Type values, MemRefType memref) {
  if (!op.getRegisterLayout() || !op.getLocalLayout() || !isa<VectorType>(values) || op.getIndex())
    return op.emitOpError("on a memref needs a vector, a register_layout, a local_layout and no "
                          "index");
  ArrayRef<int64_t> extents = op.getShape().value_or(memref.getShape());
  if (!llvm::all_of(extents, [](int64_t extent) { return extent > 0; }))
    return op.emitOpError("needs a shape of positive extents");
  auto tile = RankedTensorType::get(extents, memref.getElementType(), op.getRegisterLayoutAttr());
  if (failed(verifyTile(tile, [&] { return op.emitError(); })) ||
      failed(verifyBufferShape(op, op.getLocalLayoutAttr(), extents)))
    return failure();
  if (registerCountOf(values) != registerCountOf(tile))
    return op.emitOpError("needs a vector of the ")
           << registerCountOf(tile) << " elements that a thread holds";
  LocalLayout layout = toLocalLayout(op.getLocalLayoutAttr()).value_or(LocalLayout{});
  TileShape shape = toTileShape(extents);
  int64_t extent = localLayoutExtent(&layout, &shape);
  if (!memref.getLayout().isIdentity() || memref.getNumElements() < extent)
    return op.emitOpError("needs a contiguous memref of at least ") << extent << " elements";
  return success();
}

template <typename Op> static LogicalResult verifyLocalAccess(Op op, Type values) {
  Type memory = op.getBuffer().getType();
  auto buffer = dyn_cast<LocalType>(memory);
  Type element = buffer ? buffer.getElementType() : getElementTypeOrSelf(memory);
  if (getElementTypeOrSelf(values) != element)
    return op.emitOpError("moves ")
           << getElementTypeOrSelf(values) << " elements, but the buffer holds " << element;
  if (!buffer)
    return verifyHostAccess(op, values, cast<MemRefType>(memory));
  if (op.getRegisterLayout() || op.getLocalLayout() || op.getShape())
    return op.emitOpError("takes layouts and a shape as attributes only with a memref");
  return op.getIndex() ? verifyIndexedAccess(op, values, buffer)
                       : verifyTileAccess(op, values, buffer);
}

static LogicalResult verifyCountedStore(LocalStoreOp store) {
  Type type = store.getValue().getType();
  auto vector = dyn_cast<VectorType>(type);
  Type element = getElementTypeOrSelf(type);
  if (!store.getPeer() || !store.getIndex() || !element.isIntOrFloat() ||
      element.getIntOrFloatBitWidth() / 8 * (vector ? vector.getNumElements() : 1) < 4)
    return store.emitOpError("that is counted takes a peer, an index and at least 4 bytes");
  for (Operation *op = store; !isa<ClusterReceiveOp>(op); op = op->getNextNode())
    if (!op->getNextNode() || op->getNumRegions() || isa<LocalLoadOp>(op))
      return store.emitOpError("that is counted needs a norm.cluster_receive after it, with no "
                               "control flow and no local load between them");
  return success();
}

LogicalResult ClusterReceiveOp::verify() {
  for (Operation *op = (*this)->getPrevNode(); op && !isa<ClusterReceiveOp>(op);
       op = op->getPrevNode())
    if (auto store = dyn_cast<LocalStoreOp>(op); store && store.getCounted())
      return success();
  return emitOpError("needs a counted store before it");
}

LogicalResult LocalStoreOp::verify() {
  if (getPeer() && getAllPeers())
    return emitOpError("takes 'peer' or 'all_peers', not both");
  auto kernel = (*this)->getParentOfType<KernelOp>();
  if ((getPeer() || getAllPeers()) && !isInHelper(*this) &&
      (!kernel || kernel.getCluster().value_or(1) < 2))
    return emitOpError("to a peer needs a kernel with a cluster");
  if (failed(verifyLocalAccess(*this, getValue().getType())))
    return failure();
  return getCounted() ? verifyCountedStore(*this) : success();
}

LogicalResult LocalLoadOp::verify() {
  return verifyLocalAccess(*this, getType());
}

LogicalResult LocalAtomicOp::verify() {
  LocalType buffer = getBuffer().getType();
  if (getElementTypeOrSelf(getType()) != buffer.getElementType())
    return emitOpError("has ") << getElementTypeOrSelf(getType())
                               << " elements, but the buffer holds " << buffer.getElementType();
  if (!isPlainRow(buffer))
    return emitOpError("needs a plain 1-d buffer");
  return failure(failed(verifyOneBuffer(*this, buffer)) || failed(verifyUpdate(*this)));
}

LogicalResult AsyncCopyOp::verify() {
  LocalType buffer = getBuffer().getType();
  Type values = getOffsets().getType().clone(buffer.getElementType());
  return failure(failed(verifyTileAccess(*this, values, buffer)) ||
                 failed(verifyGlobalAccess(*this, values)));
}

// Warps and registers

LogicalResult VoteBallotSyncOp::verify() {
  if (isa<RankedTensorType>(getType()) && maskFor(getType()) != getPredicate().getType())
    return emitOpError("gives a tile of words only for a predicate of the same shape and layout");
  return success();
}

LogicalResult WarpReduceOp::verify() {
  if (llvm::is_contained({"sum", "max", "min", "product"}, getKind()) ||
      (llvm::is_contained({"or", "and"}, getKind()) && getType().isInteger()))
    return success();
  return emitOpError("cannot take the '") << getKind() << "' of " << getType() << " values";
}

LogicalResult ShuffleOp::verify() {
  uint64_t width = getWidth().value_or(1);
  if (!llvm::isPowerOf2_64(width) || width > 64)
    return emitOpError("needs a width that is a power of two up to 64, not ") << (int64_t)width;
  return verifyChoice(*this, "direction", getDirection(), {"up", "down", "xor"});
}

LogicalResult PrintOp::verify() {
  constexpr size_t mostValues = 16;
  if (!isInKernel(*this))
    return emitOpError("needs a norm.kernel");
  if (getValues().size() > mostValues)
    return emitOpError("takes at most ") << mostValues << " values, not " << getValues().size();
  if (getLabel().contains('\0'))
    return emitOpError("cannot print a zero byte");
  SmallVector<Type> tiles;
  for (Type type : getOperandTypes())
    if (isa<RankedTensorType>(type))
      tiles.push_back(maskFor(type));
  return llvm::all_equal(tiles) ? success() : emitOpError("needs tiles of one shape and layout");
}

LogicalResult ConvertLayoutOp::verify() {
  RankedTensorType source = getSource().getType();
  if (source.getShape() != getType().getShape() ||
      source.getElementType() != getType().getElementType())
    return emitOpError("cannot change the shape or the element type");
  return success();
}

static LogicalResult verifyRegisterSlice(Operation *op, RankedTensorType whole,
                                         RankedTensorType part, ArrayRef<int64_t> offsets) {
  if (whole.getElementType() != part.getElementType())
    return op->emitOpError("cannot change the element type");
  if (failed(verifyBox(op, whole.getShape(), part.getShape(), offsets, false)))
    return failure();
  std::optional<Distribution> a = distributionOf(whole), b = distributionOf(part);
  if (a && b && !layoutFindRegisters(&*a, &*b, offsets.data(), nullptr))
    return op->emitOpError("would move elements between threads; slice whole repeats of the "
                           "layout, or go through a local buffer");
  return success();
}

LogicalResult ExtractOp::verify() {
  return verifyRegisterSlice(*this, getSource().getType(), getType(), getOffsets());
}

LogicalResult InsertOp::verify() {
  return verifyRegisterSlice(*this, getType(), getSource().getType(), getOffsets());
}

LogicalResult ToScalarOp::verify() {
  if (!llvm::all_of(getSource().getType().getShape(), [](int64_t extent) { return extent == 1; }))
    return emitOpError("needs a tile whose extents are all 1");
  return success();
}

static LogicalResult verifyRegisters(Operation *op, Type whole, TypeRange registers) {
  int64_t count = registerCountOf(whole);
  if (!count)
    return op->emitOpError("needs a vector, or a layout that fits its tile");
  if (llvm::count(registers, getElementTypeOrSelf(whole)) != count ||
      (int64_t)registers.size() != count)
    return op->emitOpError("needs ") << count << " scalars of type " << getElementTypeOrSelf(whole);
  return success();
}

LogicalResult UnpackOp::verify() {
  return verifyRegisters(*this, getSource().getType(), getResultTypes());
}

LogicalResult PackOp::verify() {
  return verifyRegisters(*this, getType(), getOperandTypes());
}
