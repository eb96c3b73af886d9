// Loads, stores and asynchronous copies of local memory. Views have no code of their own: each
// access computes its addresses from the LocalAccess that describes it.
#include "lib/gpu/lower/memory.h"
#include "lib/gpu/tile/local_access.h"

struct LocalSite {
  LocalAccess access;
  MlirType type;
  ElementSize elementSize;
  int64_t registers;
  Address buffer;
};

/// A nibble lies there as the low half of an i8.
static MlirType typeInBuffer(Lowering *l, MlirType type) {
  return elementIsNibble(tileElementSize(type)) ? l->b->i8 : type;
}

/// x / divisor, for an x whose value and constant are not negative.
static Element affineDivide(Lowering *l, Element x, int64_t divisor) {
  Element quotient = {.addend = x.addend / divisor};
  if (x.value.ptr) {
    MlirValue rest = codeBinaryWith(l->c, "llvm.add", x.value, x.addend % divisor);
    quotient.value = codeBinaryWith(l->c, "llvm.udiv", rest, divisor);
  }
  return quotient;
}

/// The xor touches only bits below vec * max_phase, so the constant above them stays apart.
static Element swizzleColumn(Lowering *l, const LocalLayout *layout, Element row, Element column,
                             int64_t columns) {
  Code *c = l->c;
  int64_t period = layout->vec * layout->maxPhase;
  Element phase = affineDivide(l, row, layout->perPhase);
  phase.addend %= layout->maxPhase;
  MlirValue flipped = codeBinaryWith(c, "llvm.mul", elementValue(l, l->b->i32, phase), layout->vec);
  flipped = codeBinaryWith(c, "llvm.and", flipped, (columns < period ? columns : period) - 1);
  Element low = {.value = column.value, .addend = column.addend % period};
  return (Element){.value = codeBinary(c, "llvm.xor", elementValue(l, l->b->i32, low), flipped),
                   .addend = column.addend - low.addend};
}

/// localLayoutOffset, at run time.
static Element layoutOffset(Lowering *l, const Window *window, const Element *index) {
  const LocalLayout *layout = &window->layout;
  MlirType i32 = l->b->i32;
  Element row = {0};
  for (int i = layout->rank - 1; i > 0; i--) {
    row = affineScale(l, i32, row, window->shape.extents[layout->order[i]]);
    row = affineAdd(l, i32, row, index[layout->order[i]]);
  }
  int64_t columns = window->shape.extents[layout->order[0]];
  Element column = index[layout->order[0]];
  if (layout->kind == LOCAL_SWIZZLED && layout->maxPhase > 1 && layout->rank > 1)
    column = swizzleColumn(l, layout, row, column, columns);
  Element offset = affineAdd(l, i32, affineScale(l, i32, row, columns), column);
  if (layout->kind != LOCAL_PADDED || !layout->pad)
    return offset;
  Element padding = affineScale(l, i32, affineDivide(l, offset, layout->interval), layout->pad);
  return affineAdd(l, i32, offset, padding);
}

/// Where the accessed view starts along one of the buffer's dimensions.
static Element windowStart(Lowering *l, const LocalAccess *access, int dim) {
  Element start = {.addend = access->window.offsets[dim]};
  for (size_t i = 0; i < access->dynamicOffsets.count; i++)
    if (access->dynamicOffsets.items[i].dim == dim)
      start = affineAdd(l, l->b->i32, start,
                        (Element){.value = scalarValue(l, access->dynamicOffsets.items[i].value)});
  return start;
}

static Address addressOf(Lowering *l, const LocalSite *site, int64_t reg) {
  const LocalAccess *access = &site->access;
  Element index[LAYOUT_MAX_RANK] = {0};
  for (int d = 0; d < access->window.shape.rank; d++) {
    Element within = access->index.ptr
                         ? tileElement(l, tileOf(l, access->index), access->isAtomic ? reg : 0)
                         : registerIndex(l, &access->tile, access->window.tileDims[d], reg);
    index[d] = affineAdd(l, l->b->i32, windowStart(l, access, d), within);
  }
  return addressAdvance(l, site->buffer, layoutOffset(l, &access->window, index),
                        elementWholeBytes(site->elementSize));
}

/// An access past the end of a view would land, unnoticed, in the next buffer.
static void checkAtMost(Lowering *l, MlirValue where, MlirValue x, int64_t last,
                        const char *message) {
  MlirValue holds = codeCompareWith(l->c, INT_ULE, x, last);
  if (where.ptr)
    holds = codeBinary(l->c, "llvm.or", codeBinaryWith(l->c, "llvm.xor", where, 1), holds);
  checkAssumption(l, holds, message);
}

static void checkBounds(Lowering *l, const LocalSite *site) {
  const LocalAccess *access = &site->access;
  const Window *window = &access->window;
  LocalTypeParts root;
  if (access->slot.ptr && localTypeParts(mlirValueGetType(access->root), &root))
    checkAtMost(l, noValue, scalarValue(l, access->slot), root.buffers - 1,
                "the index of norm.local_view is not that of a buffer");
  for (size_t i = 0; i < access->dynamicOffsets.count; i++) {
    int dim = access->dynamicOffsets.items[i].dim;
    checkAtMost(l, noValue, elementValue(l, l->b->i32, windowStart(l, access, dim)),
                window->shape.extents[dim] - access->shape.extents[window->tileDims[dim]],
                "the slice reaches outside its local buffer");
  }
  Tile *indices = tileOf(l, access->index);
  for (int64_t reg = 0; indices && reg < indices->count; reg++) {
    MlirValue mask = maskValue(l, tileOf(l, access->mask), reg);
    checkAtMost(l, mask, tileValue(l, indices, reg), access->shape.extents[0] - access->width,
                "the index is outside its local buffer");
  }
}

static Address bufferAddress(Lowering *l, const LocalAccess *access) {
  MlirOperation alloc = valueDefinition(access->root);
  if (!opIs(alloc, "norm.local_alloc"))
    return (Address){.pointer = scalarValue(l, access->root)};
  Address buffer = {l->localMemory, opInteger(alloc, "offset", 0)};
  if (!access->slot.ptr)
    return buffer;
  Element slot = {.value = codeResize(l->c, scalarValue(l, access->slot), l->b->i32, false)};
  return addressAdvance(l, buffer, affineScale(l, l->b->i32, slot, access->bufferBytes), 1);
}

/// `moved` is a value with the registers of the access.
static LocalSite describe(Lowering *l, MlirOperation op, MlirValue moved) {
  LocalSite site = {.access = localAccessOf(l->arena, op),
                    .type = valueElementType(moved),
                    .registers = tileRegisterCount(mlirValueGetType(moved))};
  site.elementSize = site.access.window.elementSize;
  site.buffer = bufferAddress(l, &site.access);
  if (l->isChecked)
    checkBounds(l, &site);
  return site;
}

const LocalSite *localAtomicSite(Lowering *l, MlirOperation op) {
  LocalSite *site = ARENA_NEW(l->arena, LocalSite, 1);
  *site = describe(l, op, opResult(op));
  return site;
}

Address localAtomicAddress(Lowering *l, const LocalSite *site, int64_t reg) {
  return addressOf(l, site, reg);
}

/// The register at a position in memory order.
static int64_t registerAt(const LocalSite *site, int64_t position) {
  const LocalAccess *access = &site->access;
  return access->index.ptr ? position : windowRegister(&access->window, &access->tile, position);
}

static Transfer transferAt(Lowering *l, const LocalSite *site, int64_t position, int64_t width) {
  int bytes = (int)bytesOfElements(site->elementSize, width);
  return (Transfer){.address = addressOf(l, site, registerAt(site, position)),
                    .bytes = bytes,
                    .alignment = bytes};
}

static void lowerLoad(Lowering *l, MlirOperation op) {
  LocalSite site = describe(l, op, opResult(op));
  int64_t width = site.access.width;
  Tile *tile = tileCreate(l, mlirValueGetType(opResult(op)));
  for (int64_t position = 0; position < site.registers; position += width) {
    Transfer transfer = transferAt(l, &site, position, width);
    MlirValue value = transferLoad(l, &transfer, (CacheHints){0});
    for (int i = 0; i < width; i++)
      tileSet(tile, registerAt(&site, position + i),
              transferElement(l, typeInBuffer(l, site.type), value, i));
  }
  tileBind(l, opResult(op), tile);
}

/// The access's width, or less where the elements of one instruction would differ in their mask.
static int64_t widthUnderMask(Lowering *l, const LocalSite *site, Tile *mask) {
  int64_t width = site->access.width;
  for (int64_t position = 1; mask && mask->count > 1 && position < site->registers; position++) {
    MlirValue previous = maskValue(l, mask, registerAt(site, position - 1));
    if (!mlirValueEqual(previous, maskValue(l, mask, registerAt(site, position))))
      while (position % width)
        width /= 2;
  }
  return width;
}

static void storeToBlocks(Lowering *l, const LocalAccess *access, Transfer transfer) {
  if (opHasAttribute(access->op, "counted")) {
    countedStore(l, &transfer, scalarValue(l, access->peer));
    return;
  }
  if (l->cluster == 1 || (!access->peer.ptr && !access->allPeers)) {
    transferStore(l, &transfer, (CacheHints){0});
    return;
  }
  MlirValue own = transfer.address.pointer;
  for (int64_t i = 0; i < (access->allPeers ? l->cluster : 1); i++) {
    MlirValue rank = access->allPeers ? codeI32(l->c, i) : scalarValue(l, access->peer);
    transfer.address.pointer = l->primitives->peerAddress(l->c, own, rank);
    transferStore(l, &transfer, (CacheHints){0});
  }
}

static void storeTile(Lowering *l, const LocalSite *site, Tile *tile, Tile *mask) {
  const LocalAccess *access = &site->access;
  MlirValue owns = access->index.ptr ? noValue : isOwner(l, &access->tile, access->allPeers);
  int64_t width = widthUnderMask(l, site, mask);
  MlirValue *conditions = ARENA_NEW(l->arena, MlirValue, (size_t)(site->registers / width));
  for (int64_t position = 0; position < site->registers; position += width) {
    int64_t reg = mask && mask->count > 1 ? registerAt(site, position) : 0;
    conditions[position / width] = codeBoth(l->c, owns, maskValue(l, mask, reg));
  }
  MlirValue open = noValue; // Consecutive stores with one condition share its guard.
  Guard guard = {0};
  for (int64_t position = 0; position < site->registers; position += width) {
    if (!mlirValueEqual(open, conditions[position / width])) {
      codeEndGuard(l->c, guard, NULL, 0);
      open = conditions[position / width];
      guard = codeBeginGuard(l->c, open, noValues);
    }
    Element elements[LAYOUT_ACCESS_BYTES];
    for (int i = 0; i < width; i++)
      elements[i] = tileElement(l, tile, registerAt(site, position + i));
    Transfer transfer = transferAt(l, site, position, width);
    transfer.value = transferFromElements(l, typeInBuffer(l, tile->type), elements, transfer.bytes);
    storeToBlocks(l, access, transfer);
  }
  codeEndGuard(l->c, guard, NULL, 0);
}

static void lowerStore(Lowering *l, MlirOperation op) {
  LocalSite site = describe(l, op, mlirOperationGetOperand(op, 0));
  storeTile(l, &site, tileOf(l, site.access.value), tileOf(l, site.access.mask));
}

static void copyDirectly(Lowering *l, const LocalSite *site, const GlobalAccess *source) {
  Code *c = l->c;
  globalCheckRuns(l, source);
  Guard guard = codeBeginGuard(c, isOwner(l, &site->access.tile, false), noValues);
  for (int64_t position = 0; position < site->registers; position += site->access.width) {
    int64_t reg = registerAt(site, position);
    Transfer transfer = transferAt(l, site, position, site->access.width);
    MlirValue to = addressValue(l, transfer.address);
    MlirValue from = addressValue(l, globalAddress(l, source, reg));
    MlirValue readBytes = maskValue(l, tileOf(l, source->mask), reg);
    if (readBytes.ptr)
      readBytes =
          codeBinaryWith(c, "llvm.mul", codeResize(c, readBytes, l->b->i32, false), transfer.bytes);
    l->primitives->asyncCopy(c, to, from, transfer.bytes, readBytes);
  }
  codeEndGuard(c, guard, NULL, 0);
}

static void lowerAsyncCopy(Lowering *l, MlirOperation op) {
  GlobalAccess source = globalAccessOf(op);
  LocalSite site = describe(l, op, source.offsets);
  MlirType element = pointerTypeElement(mlirValueGetType(source.base));
  if (chipHas(l->chip, ChipAsyncCopy) && !elementIsNibble(tileElementSize(element)) &&
      bytesOfElements(site.elementSize, site.access.width) >= 4) {
    copyDirectly(l, &site, &source);
    return;
  }
  Tile *tile =
      globalLoadTile(l, &source, typeWithElement(mlirValueGetType(source.offsets), element));
  site.access.width = windowAccessWidth(&site.access.window, &site.access.tile);
  storeTile(l, &site, tile, NULL);
}

bool lowerLocalOp(Lowering *l, MlirOperation op) {
  if (opIs(op, "norm.local_load")) {
    lowerLoad(l, op);
  } else if (opIs(op, "norm.local_store")) {
    lowerStore(l, op);
  } else if (opIs(op, "norm.async_copy")) {
    lowerAsyncCopy(l, op);
  } else if (opIs(op, "norm.local_alloc")) {
    if (!opHasAttribute(op, "offset") || !l->localMemory.ptr)
      builderFail(l->b, "this buffer has no place in local memory; run norm-place-buffers first");
  } else {
    return opIs(op, "norm.local_view") || opIs(op, "norm.local_slice") ||
           opIs(op, "norm.local_trans");
  }
  return true;
}
