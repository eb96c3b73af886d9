// Arithmetic on tiles that stretches its operands as needed, and values that the host passes.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

MlirType tileType(Emitter *e, const TileShape *shape, MlirType element) {
  return tileTypeGet(shape, element, e->layout);
}

MlirValue tileStretch(Emitter *e, MlirValue x, const TileShape *shape) {
  return x.ptr ? buildBroadcast(e->b, x, tileType(e, shape, valueElementType(x))) : x;
}

void tileStretchAll(Emitter *e, MlirValue *values, size_t count) {
  TileShape common = {0};
  for (size_t i = 0; i < count; i++) {
    TileShape shape = values[i].ptr ? tileShapeOf(mlirValueGetType(values[i])) : (TileShape){0};
    common.rank = (int)maxInt(common.rank, shape.rank);
    for (int d = 0; d < shape.rank; d++)
      common.extents[d] = maxInt(common.extents[d], shape.extents[d]);
  }
  for (size_t i = 0; common.rank && i < count; i++)
    values[i] = tileStretch(e, values[i], &common);
}

MlirValue tileBinary(Emitter *e, const char *name, MlirValue x, MlirValue y) {
  MlirValue operands[] = {x, y};
  tileStretchAll(e, operands, 2);
  return buildBinary(e->b, name, operands[0], operands[1]);
}

MlirValue tileBinaryInt(Emitter *e, const char *name, MlirValue x, int64_t y) {
  return buildBinary(e->b, name, x, buildInt(e->b, mlirValueGetType(x), y));
}

static MlirValue unlessNull(Emitter *e, const char *name, MlirValue x, MlirValue y) {
  if (x.ptr && y.ptr)
    return tileBinary(e, name, x, y);
  return x.ptr ? x : y;
}

MlirValue tileAdd(Emitter *e, MlirValue x, MlirValue y) {
  return unlessNull(e, "arith.addi", x, y);
}

MlirValue tileAnd(Emitter *e, MlirValue x, MlirValue y) {
  return unlessNull(e, "arith.andi", x, y);
}

MlirValue tileCompare(Emitter *e, IntPredicate predicate, MlirValue x, MlirValue y) {
  MlirValue operands[] = {x, y};
  tileStretchAll(e, operands, 2);
  return buildCompareInt(e->b, predicate, operands[0], operands[1]);
}

MlirValue tileIsZero(Emitter *e, MlirValue x) {
  return buildCompareInt(e->b, INT_EQ, x, buildInt(e->b, mlirValueGetType(x), 0));
}

MlirValue tileSelect(Emitter *e, MlirValue mask, MlirValue x, MlirValue y) {
  if (!mask.ptr)
    return x;
  MlirValue operands[] = {mask, x, y};
  tileStretchAll(e, operands, 3);
  return buildSelect(e->b, operands[0], operands[1], operands[2]);
}

MlirValue tileIota(Emitter *e, int dimension, int64_t extent, MlirType element) {
  INVARIANT(dimension < e->geometry.shape.rank && extent > 0);
  TileShape shape = {.rank = e->geometry.shape.rank};
  for (int d = 0; d < shape.rank; d++)
    shape.extents[d] = d == dimension ? extent : 1;
  return buildIota(e->b, dimension, noValue, tileType(e, &shape, element));
}

static MlirValue kernelParameter(Emitter *e, Size size, MlirType type) {
  Kernel *kernel = e->kernel;
  size = sizeResolve(e->sizes, size);
  ValueArray *known = mapGet(&kernel->values, size);
  if (!known) {
    known = ARENA_NEW(e->arena, ValueArray, 1);
    mapSet(e->arena, &kernel->values, size, known);
  }
  for (size_t i = 0; i < known->count; i++)
    if (mlirTypeEqual(mlirValueGetType(known->items[i]), type))
      return known->items[i];
  MlirValue argument =
      mlirBlockAddArgument(opBlock(kernel->op, 0), type, mlirOperationGetLocation(kernel->op));
  ARRAY_PUSH(e->arena, *known, argument);
  ARRAY_PUSH(e->arena, kernel->arguments, sizeText(e->sizes, size));
  return argument;
}

MlirValue emitScalar(Emitter *e, Size size, MlirType type) {
  Range range = sizeRange(e->sizes, size);
  if (range.min == range.max && !mlirTypeIsAFloat(type))
    return buildInt(e->b, type, range.min);
  return kernelParameter(e, size, type);
}

// A size that is known to be small arrives as an i32, which keeps the arithmetic on it narrow.
MlirValue emitSize(Emitter *e, Size size) {
  Range range = sizeRange(e->sizes, size);
  if (range.min == range.max || range.min < 0 || range.max > INT32_MAX)
    return emitScalar(e, size, e->b->i64);
  return buildCast(e->b, "arith.extui", kernelParameter(e, size, e->b->i32), e->b->i64);
}

MlirValue emitPointer(Emitter *e, Size address, MlirType element) {
  return kernelParameter(e, address, pointerTypeGet(element));
}

// The assembler sees through an empty instruction, but not through a zero that the host passes.
MlirValue emitFreshCopy(Emitter *e, MlirValue x, int salt) {
  MlirValue zero = kernelParameter(e, sizeConstant(e->sizes, 0), e->b->i32);
  zero = tileBinaryInt(e, "arith.muli", zero, salt + 1);
  if (e->plan->part->walker)
    zero = buildBinary(e->b, "arith.andi", zero, buildIntCast(e->b, e->step, e->b->i32));
  return buildOpaque(e->b, x, zero);
}
