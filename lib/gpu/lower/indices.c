// Integers as a value plus a constant, and the indices of a thread's elements.
#include "lib/gpu/lower/lowering.h"

Element affineConstant(MlirType type, int64_t value) {
  return (Element){.addend = typeBits(type) == 32 ? (int32_t)value : value};
}

Element affineAdd(Lowering *l, MlirType type, Element x, Element y) {
  Element sum = affineConstant(type, (int64_t)((uint64_t)x.addend + (uint64_t)y.addend));
  if (x.value.ptr && y.value.ptr)
    sum.value = codeBinary(l->c, "llvm.add", x.value, y.value);
  else
    sum.value = x.value.ptr ? x.value : y.value;
  return sum;
}

Element affineScale(Lowering *l, MlirType type, Element x, int64_t factor) {
  Element product = affineConstant(type, (int64_t)((uint64_t)x.addend * (uint64_t)factor));
  if (x.value.ptr && factor)
    product.value = codeBinaryWith(l->c, "llvm.mul", x.value, factor);
  return product;
}

MlirValue laneId(Lowering *l) {
  return codeBinaryWith(l->c, "llvm.and", l->threadId, l->chip->lanes - 1);
}

MlirValue clusterRank(Lowering *l) {
  return l->cluster > 1 ? l->primitives->clusterRank(l->c) : codeI32(l->c, 0);
}

/// number / stride % count, for a number below `limit`.
static Element digit(Lowering *l, MlirValue number, int64_t limit, int64_t stride, int64_t count) {
  if (count == 1)
    return (Element){0};
  MlirValue value = codeBinaryWith(l->c, "llvm.udiv", number, stride);
  if (stride * count < limit)
    value = codeBinaryWith(l->c, "llvm.urem", value, count);
  return (Element){.value = value};
}

static Element threadDigit(Lowering *l, const Distribution *tile, int64_t stride, int64_t count) {
  return digit(l, l->threadId, tile->threadCount, stride, count);
}

static Element blockDigit(Lowering *l, int64_t stride, int64_t count) {
  return count == 1 ? (Element){0} : digit(l, clusterRank(l), l->cluster, stride, count);
}

Element registerIndex(Lowering *l, const Distribution *tile, int dim, int64_t reg) {
  const DistributedDim *along = &tile->dims[dim];
  MlirType i32 = l->b->i32;
  Element index =
      affineScale(l, i32, blockDigit(l, along->blockStride, along->blocks), along->threads);
  index = affineAdd(l, i32, index, threadDigit(l, tile, along->threadStride, along->threads));
  index = affineScale(l, i32, index, along->elements);
  index.addend = layoutRegisterIndex(tile, dim, reg);
  return index;
}

static MlirValue andIsFirstCopy(Lowering *l, MlirValue condition, Element copy) {
  if (!copy.value.ptr)
    return condition;
  return codeBoth(l->c, condition, codeCompareWith(l->c, INT_EQ, copy.value, 0));
}

MlirValue isOwner(Lowering *l, const Distribution *tile, bool acrossBlocks) {
  MlirValue owns = noValue;
  for (int d = 0; d < tile->shape.rank; d++) {
    const DistributedDim *dim = &tile->dims[d];
    owns = andIsFirstCopy(
        l, owns, threadDigit(l, tile, dim->threadStride * dim->threads, dim->threadCopies));
    if (acrossBlocks)
      owns =
          andIsFirstCopy(l, owns, blockDigit(l, dim->blockStride * dim->blocks, dim->blockCopies));
  }
  return owns;
}

Distribution distributionOf(MlirValue value) {
  Distribution tile;
  if (tileDistribution(mlirValueGetType(value), &tile))
    return tile;
  Layout layout = layoutUnit(1);
  return layoutDistribute(&layout, &(TileShape){.rank = 1, .extents = {1}});
}
