// Expands norm.convert_layout, norm.extract and norm.insert. Where each thread already holds its
// elements, they only rename registers:
//
//   %b = norm.extract %a [2]           ->   %r:4 = norm.unpack %a
//                                           %b = norm.pack %r#2, %r#3
//
// Any other conversion goes through local memory, in portions if the tile is large:
//
//   %b = norm.convert_layout %a        ->   %buffer = norm.local_alloc
//                                           norm.local_store %a, %buffer
//                                           %b = norm.local_load %buffer

#include "lib/gpu/tile/buffer_layout.h"
#include "lib/gpu/tile/passes.h"
#include "lib/gpu/tile/tile_pass.h"
#include "lib/ir/tile_ops.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

enum { MOST_BUFFER_BYTES = 32 * 1024 };

// A tile as scalars.
typedef struct Registers {
  MlirType type;
  Distribution tile;
  MlirValue *values;
} Registers;

static Registers registersCreate(Pass *pass, MlirType type) {
  Registers registers = {.type = type};
  tileDistribution(type, &registers.tile);
  registers.values = ARENA_NEW(pass->arena, MlirValue, (size_t)registers.tile.registerCount);
  return registers;
}

static Registers unpack(Pass *pass, MlirValue tile) {
  Registers registers = registersCreate(pass, mlirValueGetType(tile));
  buildUnpack(pass->builder, tile, registers.values);
  return registers;
}

// In these two, each thread holds its elements of the part in the whole.
static MlirValue takePart(Pass *pass, const Registers *whole, const int64_t *offsets,
                          MlirType type) {
  Registers part = registersCreate(pass, type);
  int64_t found[LAYOUT_MAX_REGISTERS];
  layoutFindRegisters(&whole->tile, &part.tile, offsets, found);
  for (int64_t i = 0; i < part.tile.registerCount; i++)
    part.values[i] = whole->values[found[i]];
  return buildPack(pass->builder, part.values, type);
}

static void putPart(Pass *pass, const Registers *whole, const int64_t *offsets, MlirValue tile) {
  Registers part = unpack(pass, tile);
  int64_t found[LAYOUT_MAX_REGISTERS];
  layoutFindRegisters(&whole->tile, &part.tile, offsets, found);
  for (int64_t i = 0; i < part.tile.registerCount; i++)
    whole->values[found[i]] = part.values[i];
}

static MlirValue expandSlice(Pass *pass, MlirOperation op) {
  int64_t offsets[LAYOUT_MAX_RANK];
  attributeIntegers(opAttribute(op, "offsets"), offsets, LAYOUT_MAX_RANK);
  bool isInsert = opIs(op, "norm.insert");
  Registers whole = unpack(pass, mlirOperationGetOperand(op, isInsert));
  if (!isInsert)
    return takePart(pass, &whole, offsets, mlirValueGetType(opResult(op)));
  putPart(pass, &whole, offsets, mlirOperationGetOperand(op, 0));
  return buildPack(pass->builder, whole.values, whole.type);
}

// Through local memory

static int64_t spanAlong(const Distribution *tile, int dim) {
  return tile->shape.extents[dim] / tile->dims[dim].repeats;
}

// Portions are whole repeats of both layouts.
static TileShape choosePortion(const Distribution *from, const Distribution *to,
                               int64_t mostElements) {
  TileShape portion = from->shape;
  for (int i = portion.rank - 1; i >= 0; i--) {
    int d = (int)from->layout.order[i];
    int64_t unit = lcmInt(spanAlong(from, d), spanAlong(to, d));
    INVARIANT(portion.extents[d] % unit == 0);
    while (tileShapeCount(&portion) > mostElements && portion.extents[d] > unit)
      do
        portion.extents[d] -= unit;
      while (from->shape.extents[d] % portion.extents[d] != 0);
  }
  return portion;
}

// Steps to the next portion; false after the last.
static bool advanceOffsets(int64_t *offsets, const TileShape *portion, const TileShape *whole) {
  for (int d = whole->rank - 1; d >= 0; d--) {
    INVARIANT(whole->extents[d] % portion->extents[d] == 0);
    offsets[d] = (offsets[d] + portion->extents[d]) % whole->extents[d];
    if (offsets[d])
      return true;
  }
  return false;
}

static MlirType withShape(MlirType type, const TileShape *shape) {
  return tileTypeGet(shape, typeElement(type), mlirRankedTensorTypeGetEncoding(type));
}

static MlirValue convertInPortions(Pass *pass, MlirValue source, MlirType type, MlirValue buffer,
                                   LocalStoreOptions options) {
  Builder *b = pass->builder;
  TileShape portion = tileShapeOf(mlirValueGetType(buffer));
  Registers from = unpack(pass, source), to = registersCreate(pass, type);
  int64_t offsets[LAYOUT_MAX_RANK] = {0};
  do {
    buildLocalStore(b, takePart(pass, &from, offsets, withShape(from.type, &portion)), buffer,
                    options);
    putPart(pass, &to, offsets, buildLocalLoad(b, buffer, noValue, withShape(type, &portion)));
  } while (advanceOffsets(offsets, &portion, &from.tile.shape));
  return buildPack(b, to.values, type);
}

static bool isSplitOverBlocks(const Distribution *tile) {
  for (int d = 0; d < tile->shape.rank; d++)
    if (tile->dims[d].blocks > 1)
      return true;
  return false;
}

static MlirValue expandConversion(Pass *pass, MlirValue source, MlirType type, int64_t mostBytes) {
  Builder *b = pass->builder;
  Distribution from, to;
  tileDistribution(mlirValueGetType(source), &from);
  tileDistribution(type, &to);
  if (mlirTypeEqual(mlirValueGetType(source), type))
    return source;
  if (layoutFindRegisters(&from, &to, NULL, NULL)) {
    Registers registers = unpack(pass, source);
    return takePart(pass, &registers, NULL, type);
  }
  TileShape portion =
      choosePortion(&from, &to, elementsInBytes(elementUnpacked(tileElementSize(type)), mostBytes));
  MlirValue buffer = buildLocalAlloc(b, &portion, typeElement(type), NULL, 0), result;
  LocalStoreOptions options = {.allPeers =
                                   isSplitOverBlocks(&from) && !layoutSameBlocks(&from, &to)};
  if (tileShapeCount(&portion) < tileShapeCount(&from.shape)) {
    result = convertInPortions(pass, source, type, buffer, options);
  } else {
    buildLocalStore(b, source, buffer, options);
    result = buildLocalLoad(b, buffer, noValue, type);
  }
  bufferChooseLayout(pass->arena, buffer);
  return result;
}

static bool expandKernel(Pass *pass, MlirOperation kernel) {
  const Chip *chip = passChip(pass);
  if (!chip || !tileRequireLayouts(pass, kernel))
    return false;
  int64_t mostBytes = minInt(MOST_BUFFER_BYTES, tileLocalLimit(pass, chip) / 2);
  OpArray ops = opCollect(pass->arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    bool isSlice = opIs(op, "norm.extract") || opIs(op, "norm.insert");
    if (!isSlice && !opIs(op, "norm.convert_layout"))
      continue;
    builderSetBefore(pass->builder, op);
    MlirValue result = isSlice ? expandSlice(pass, op)
                               : expandConversion(pass, mlirOperationGetOperand(op, 0),
                                                  mlirValueGetType(opResult(op)), mostBytes);
    opReplace(op, &result);
  }
  return true;
}

static bool run(Pass *pass) {
  return tileForEachKernel(pass, expandKernel);
}

const PassInfo expandConversionsPass = {
    "norm-expand-conversions", "Turn layout conversions into register moves or local accesses",
    run};
