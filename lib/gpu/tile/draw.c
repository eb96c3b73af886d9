// Draws a layout as text: a line for each row of the last dimension, and a cell for each element.

#include "lib/gpu/tile/explain.h"

#include "lib/ir/tile_ops.h"
#include "lib/support/integer.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_CELLS = 1 << 16, CELL_CAPACITY = 48 };

typedef struct Drawing {
  TileShape shape;
  Distribution tile;
  LocalLayout local;
  ElementSize elementSize;
  /// Writes the text for one element, and returns its length.
  int (*cell)(const struct Drawing *drawing, const int64_t *index, char *out_text);
} Drawing;

static int registerCell(const Drawing *drawing, const int64_t *index, char *out_text) {
  int64_t block = 0, thread = 0, reg = 0;
  for (int d = 0; d < drawing->shape.rank; d++) {
    const DistributedDim *dim = &drawing->tile.dims[d];
    int64_t run = index[d] / dim->elements, repeat = run / (dim->threads * dim->blocks);
    thread += run % dim->threads * dim->threadStride;
    block += run / dim->threads % dim->blocks * dim->blockStride;
    reg += (repeat * dim->elements + index[d] % dim->elements) * dim->registerStride;
  }
  if (drawing->tile.blockCount == 1)
    return snprintf(out_text, CELL_CAPACITY, "%" PRId64 ":%" PRId64, thread, reg);
  return snprintf(out_text, CELL_CAPACITY, "%" PRId64 "/%" PRId64 ":%" PRId64, block, thread, reg);
}

static int localCell(const Drawing *drawing, const int64_t *index, char *out_text) {
  int64_t offset = localLayoutOffset(&drawing->local, &drawing->shape, index);
  int64_t bank =
      byteOfElement(drawing->elementSize, offset) / LAYOUT_BANK_BYTES % LAYOUT_BANK_COUNT;
  return snprintf(out_text, CELL_CAPACITY, "%" PRId64 ":%" PRId64, offset, bank);
}

static void indexOf(const TileShape *shape, int64_t element, int64_t *out_index) {
  for (int d = shape->rank - 1; d >= 0; d--) {
    out_index[d] = element % shape->extents[d];
    element /= shape->extents[d];
  }
}

static void drawPlaneTitle(const TileShape *shape, const int64_t *index, Text *out_text) {
  if (shape->rank < 3 || index[shape->rank - 2] || index[shape->rank - 1])
    return;
  textAppend(out_text, "[");
  for (int d = 0; d < shape->rank - 2; d++)
    textAppend(out_text, "%" PRId64 ", ", index[d]);
  textAppend(out_text, ":, :]\n");
}

static NormStatus drawCells(const Drawing *drawing, Text *out_text) {
  const TileShape *shape = &drawing->shape;
  int64_t count = tileShapeCount(shape), index[LAYOUT_MAX_RANK] = {0}, width = 0;
  if (count > MOST_CELLS)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "cannot draw %" PRId64 " elements; the limit is %d", count, MOST_CELLS);
  char cell[CELL_CAPACITY];
  for (int64_t element = 0; element < count; element++) {
    indexOf(shape, element, index);
    width = maxInt(width, drawing->cell(drawing, index, cell));
  }
  for (int64_t element = 0; element < count; element++) {
    indexOf(shape, element, index);
    drawPlaneTitle(shape, index, out_text);
    drawing->cell(drawing, index, cell);
    bool endsRow = index[shape->rank - 1] + 1 == shape->extents[shape->rank - 1];
    textAppend(out_text, "%*s%c", (int)width, cell, endsRow ? '\n' : ' ');
  }
  return normStatusOk();
}

static NormStatus drawTile(MlirType type, const Layout *layout, int laneCount, Text *out_text) {
  Drawing drawing = {.shape = tileShapeOf(type), .cell = registerCell};
  LayoutError error;
  if (!layoutCheckShape(layout, &drawing.shape, &error))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "%s", error.text);
  drawing.tile = layoutDistribute(layout, &drawing.shape);
  textAppend(out_text, "%sthread:register of each element; a warp is %d consecutive threads\n",
             drawing.tile.blockCount > 1 ? "block/" : "", laneCount);
  int64_t held = drawing.tile.registerCount * drawing.tile.threadCount * drawing.tile.blockCount;
  int64_t copies = held / tileShapeCount(&drawing.shape);
  if (copies > 1)
    textAppend(out_text, "%" PRId64 " threads hold each element; the owner is shown\n", copies);
  return drawCells(&drawing, out_text);
}

static NormStatus drawBuffer(const LocalTypeParts *parts, const LocalLayout *layout,
                             Text *out_text) {
  Drawing drawing = {.shape = parts->shape,
                     .local = *layout,
                     .elementSize = elementUnpacked(tileElementSize(parts->element)),
                     .cell = localCell};
  LayoutError error;
  if (!localLayoutCheckShape(layout, &drawing.shape, &error))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "%s", error.text);
  textAppend(out_text, "offset:bank of each element; %" PRId64 " bytes, in %d banks of %d bytes\n",
             localLayoutBytes(layout, &drawing.shape, drawing.elementSize), LAYOUT_BANK_COUNT,
             LAYOUT_BANK_BYTES);
  return drawCells(&drawing, out_text);
}

NormStatus tileDrawLayout(MlirType type, int laneCount, Text *out_text) {
  Layout layout;
  if (mlirTypeIsARankedTensor(type) &&
      layoutFromAttribute(mlirRankedTensorTypeGetEncoding(type), &layout))
    return drawTile(type, &layout, laneCount, out_text);
  LocalTypeParts parts;
  LocalLayout local;
  if (localTypeParts(type, &parts) && localLayoutFromAttribute(parts.layout, &local))
    return drawBuffer(&parts, &local, out_text);
  return normStatusCreate(NORM_INVALID_ARGUMENT,
                          "only a tensor with a #norm.layout, or a !norm.local with a layout, can "
                          "be drawn");
}
