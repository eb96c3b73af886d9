#include "lib/gpu/tile/local_access.h"

#include "lib/ir/arith_ops.h"
#include "lib/support/integer.h"

enum { SEARCH_DEPTH = 8, LARGEST_FACTOR = LAYOUT_MAX_BUFFER_ELEMENTS };

static int64_t lowestBit(int64_t factor) {
  return factor & -factor;
}

static bool isAnyOf(MlirOperation op, const char *const *names) {
  while (*names && !opIs(op, *names))
    names++;
  return *names != NULL;
}

static int64_t combineFactors(MlirOperation op, int64_t x, int64_t y) {
  int64_t shift = 0;
  if (opIs(op, "arith.shli") && matchInt(mlirOperationGetOperand(op, 1), &shift))
    return shift >= 0 && shift < 32 && x << shift <= LARGEST_FACTOR ? x << shift : x;
  if (opIs(op, "arith.muli"))
    return x * y <= LARGEST_FACTOR ? x * y : maxInt(x, y);
  if (opIs(op, "arith.andi"))
    return maxInt(lowestBit(x), lowestBit(y));
  if (opIs(op, "arith.ori") || opIs(op, "arith.xori"))
    return lowestBit(gcdInt(x, y));
  static const char *const keepCommonFactors[] = {
      "arith.addi",  "arith.subi",  "arith.remui", "arith.remsi",  "arith.minsi",
      "arith.maxsi", "arith.minui", "arith.maxui", "arith.select", NULL};
  return isAnyOf(op, keepCommonFactors) ? gcdInt(x, y) : 1;
}

// A number that divides `value`; 0 if the value is 0.
static int64_t knownFactor(MlirValue value, int depth) {
  int64_t constant = 0;
  if (matchInt(value, &constant))
    return constant >= -LARGEST_FACTOR && constant <= LARGEST_FACTOR ? maxInt(constant, -constant)
                                                                     : 1;
  if (depth == SEARCH_DEPTH)
    return 1;
  MlirOperation op = valueDefinition(value);
  if (!op.ptr) {
    MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
    if (!opIs(loop, "scf.for") || mlirBlockArgumentGetArgNumber(value) != 0)
      return 1;
    return gcdInt(knownFactor(mlirOperationGetOperand(loop, 0), depth + 1),
                  knownFactor(mlirOperationGetOperand(loop, 2), depth + 1));
  }
  intptr_t count = mlirOperationGetNumOperands(op);
  if (!opInDialect(op, "arith") || count == 0)
    return 1;
  int64_t last = knownFactor(mlirOperationGetOperand(op, count - 1), depth + 1);
  if (count > 1)
    return combineFactors(op, knownFactor(mlirOperationGetOperand(op, count - 2), depth + 1), last);
  static const char *const casts[] = {"arith.index_cast", "arith.index_castui", "arith.trunci",
                                      NULL};
  return isAnyOf(op, casts) && typeBits(mlirValueGetType(value)) >= 32 ? last : 1;
}

// Offsets that are constants within the source count as static. The others get their value.
static void readOffsets(MlirOperation slice, int64_t *out_offsets, MlirValue *out_values) {
  TileShape whole = tileShapeOf(mlirValueGetType(mlirOperationGetOperand(slice, 0)));
  TileShape part = tileShapeOf(mlirValueGetType(opResult(slice)));
  attributeIntegers(opAttribute(slice, "offsets"), out_offsets, LAYOUT_MAX_RANK);
  for (int dim = 0, next = 1; dim < whole.rank; dim++) {
    if (!mlirShapedTypeIsDynamicSize(out_offsets[dim]))
      continue;
    MlirValue value = mlirOperationGetOperand(slice, next++);
    if (!matchInt(value, &out_offsets[dim]) || out_offsets[dim] < 0 ||
        out_offsets[dim] > whole.extents[dim] - part.extents[dim])
      out_values[dim] = value;
  }
}

static void applySlice(Arena *arena, LocalAccess *access, MlirOperation slice) {
  Window *window = &access->window;
  int64_t offsets[LAYOUT_MAX_RANK];
  MlirValue values[LAYOUT_MAX_RANK] = {0};
  readOffsets(slice, offsets, values);
  for (int d = 0; d < window->shape.rank; d++) {
    MlirValue value = values[window->tileDims[d]];
    if (!value.ptr) {
      window->offsets[d] += offsets[window->tileDims[d]];
      continue;
    }
    window->steps[d] = gcdInt(window->steps[d], knownFactor(value, 0));
    ARRAY_PUSH(arena, access->dynamicOffsets, (DynamicOffset){d, value});
  }
}

static void applyTranspose(Window *window, MlirOperation transpose) {
  int64_t permutation[LAYOUT_MAX_RANK];
  int inverse[LAYOUT_MAX_RANK] = {0};
  attributeIntegers(opAttribute(transpose, "permutation"), permutation, LAYOUT_MAX_RANK);
  for (int dim = 0; dim < window->shape.rank; dim++)
    inverse[permutation[dim]] = dim;
  for (int d = 0; d < window->shape.rank; d++)
    window->tileDims[d] = inverse[window->tileDims[d]];
}

static void setRoot(LocalAccess *access, MlirValue root, const TileShape *shape,
                    MlirAttribute attribute) {
  LocalLayout layout = localLayoutRowMajor(shape->rank);
  localLayoutFromAttribute(attribute, &layout);
  ElementSize size = elementUnpacked(tileElementSize(mlirValueGetType(root)));
  access->root = root;
  access->window = windowOfBuffer(&layout, shape, size);
  access->bufferBytes = localLayoutBytes(&layout, shape, size);
}

// The verifier lets a view come only from another view or an allocation.
static void followView(Arena *arena, LocalAccess *access, MlirValue view) {
  MlirOperation op = valueDefinition(view);
  if (opIs(op, "norm.local_alloc")) {
    LocalTypeParts parts;
    localTypeParts(mlirValueGetType(view), &parts);
    setRoot(access, view, &parts.shape, parts.layout);
    return;
  }
  followView(arena, access, mlirOperationGetOperand(op, 0));
  if (opIs(op, "norm.local_view"))
    access->slot = mlirOperationGetOperand(op, 1);
  else if (opIs(op, "norm.local_slice"))
    applySlice(arena, access, op);
  else
    applyTranspose(&access->window, op);
}

static void describeHostAccess(LocalAccess *access, MlirValue memref) {
  MlirType type = mlirValueGetType(memref);
  TileShape *shape = &access->shape;
  shape->rank =
      (int)attributeIntegers(opAttribute(access->op, "shape"), shape->extents, LAYOUT_MAX_RANK);
  if (!shape->rank) {
    shape->rank = (int)mlirShapedTypeGetRank(type);
    for (int d = 0; d < shape->rank; d++)
      shape->extents[d] = mlirShapedTypeGetDimSize(type, d);
  }
  Layout layout;
  layoutFromAttribute(opAttribute(access->op, "register_layout"), &layout);
  access->tile = layoutDistribute(&layout, shape);
  setRoot(access, memref, shape, opAttribute(access->op, "local_layout"));
}

// A copy's runs must be runs on the global side too, which lie along the tile's fastest dimension.
static int64_t copyWidth(const LocalAccess *access, int64_t width) {
  GlobalAccess global = globalAccessOf(access->op);
  const Distribution *tile = &access->tile;
  const DistributedDim *fastest = &tile->dims[tile->layout.order[0]];
  width = gcdInt(width, gcdInt(global.contiguity,
                               elementsInBytes(access->window.elementSize, global.alignment)));
  width = gcdInt(width, fastest->elements);
  for (int64_t position = 1; position < width; position++)
    if (windowRegister(&access->window, tile, position) != position)
      return 1;
  return width;
}

int64_t localAccessWidth(const LocalAccess *access) {
  int64_t width = windowAccessWidth(&access->window, &access->tile);
  return opIs(access->op, "norm.async_copy") ? copyWidth(access, width) : width;
}

bool isLocalAccess(MlirOperation op) {
  return opIs(op, "norm.local_load") || opIs(op, "norm.local_store") ||
         opIs(op, "norm.async_copy") || opIs(op, "norm.local_atomic");
}

// Fills in the operands, and returns the type of what the threads hold.
static MlirType readOperands(LocalAccess *access, MlirValue *out_view) {
  MlirOperation op = access->op;
  if (opIs(op, "norm.local_load")) {
    *out_view = mlirOperationGetOperand(op, 0);
    if (mlirOperationGetNumOperands(op) > 1)
      access->index = mlirOperationGetOperand(op, 1);
    return mlirValueGetType(opResult(op));
  }
  access->isWrite = true;
  if (opIs(op, "norm.async_copy")) {
    GlobalAccess global = globalAccessOf(op);
    *out_view = mlirOperationGetOperand(op, 2);
    access->mask = global.mask;
    return mlirValueGetType(global.offsets);
  }
  *out_view = mlirOperationGetOperand(op, 1);
  access->value = mlirOperationGetOperand(op, 0);
  access->index = opOptionalOperand(op, 2);
  access->isAtomic = opIs(op, "norm.local_atomic");
  access->mask = opOptionalOperand(op, access->isAtomic ? 4 : 3);
  if (access->isAtomic)
    return valueElementType(access->value);
  access->peer = opOptionalOperand(op, 4);
  access->allPeers = opHasAttribute(op, "all_peers");
  return mlirValueGetType(access->value);
}

LocalAccess localAccessOf(Arena *arena, MlirOperation op) {
  LocalAccess access = {.op = op};
  MlirValue view = noValue;
  MlirType held = readOperands(&access, &view);
  if (mlirTypeIsAMemRef(mlirValueGetType(view))) {
    describeHostAccess(&access, view);
  } else {
    access.shape = tileShapeOf(mlirValueGetType(view));
    followView(arena, &access, view);
    tileDistribution(held, &access.tile);
  }
  access.width = access.tile.registerCount ? localAccessWidth(&access) : tileRegisterCount(held);
  return access;
}
