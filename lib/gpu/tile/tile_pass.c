#include "lib/gpu/tile/tile_pass.h"

#include "lib/ir/tile_ops.h"
#include "lib/support/integer.h"

bool tileForEachKernel(Pass *pass, bool (*visit)(Pass *pass, MlirOperation kernel)) {
  OpArray kernels = opCollect(pass->arena, pass->module, "norm.kernel");
  for (size_t i = 0; i < kernels.count; i++)
    if (!visit(pass, kernels.items[i]))
      return false;
  return true;
}

bool tileRequireLayouts(Pass *pass, MlirOperation kernel) {
  OpArray ops = opCollect(pass->arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++)
    for (intptr_t r = 0; r < mlirOperationGetNumResults(ops.items[i]); r++)
      if (tileLacksLayout(mlirValueGetType(mlirOperationGetResult(ops.items[i], r))))
        return irError(mlirOperationGetLocation(ops.items[i]),
                       "this value has no layout; run norm-assign-layouts first");
  return true;
}

int64_t tileLocalLimit(const Pass *pass, const Chip *chip) {
  return minInt(chip->maxLocalBytes, opInteger(pass->module, "norm.max_local_memory", INT64_MAX));
}

unsigned tileAxisBits(MlirOperation reduce) {
  int64_t axes[LAYOUT_MAX_RANK];
  unsigned bits = 0;
  intptr_t count = attributeIntegers(opAttribute(reduce, "axes"), axes, LAYOUT_MAX_RANK);
  for (intptr_t i = 0; i < count; i++)
    bits |= 1U << axes[i];
  return bits;
}

MlirType tileReducedType(MlirType tile, unsigned axes) {
  TileShape shape = tileShapeOf(tile);
  for (int d = 0; d < shape.rank; d++)
    if (axes >> d & 1)
      shape.extents[d] = 1;
  return tileTypeGet(&shape, typeElement(tile), mlirRankedTensorTypeGetEncoding(tile));
}

MlirOperation tileBuildBarrier(Builder *b, bool acrossCluster) {
  if (!acrossCluster)
    return buildBarrier(b);
  buildClusterArrive(b, false);
  return buildClusterWait(b);
}
