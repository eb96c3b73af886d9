// The ops that make tensors or rearrange them, and compute nothing.
#include "lib/check/reference/import.h"

#include "dialect/dialect.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

static MlirValue resultOf(MlirOperation op) {
  return mlirOperationGetResult(op, 0);
}

static Shape declaredShape(Importer *importer, MlirOperation op, const Shape *like) {
  return importShape(importer, mlirValueGetType(resultOf(op)), like);
}

// Replaces each of MLIR's markers for a dynamic value with the next operand.
static void fillDynamic(Importer *importer, MlirOperation op, intptr_t *next, int64_t *values,
                        int count) {
  for (int i = 0; i < count; i++)
    if (mlirShapedTypeIsDynamicSize(values[i]))
      values[i] = importIndex(importer, mlirOperationGetOperand(op, (*next)++));
}

static Shape shapeFromOperands(Importer *importer, MlirOperation op, intptr_t first) {
  Shape shape = declaredShape(importer, op, NULL);
  fillDynamic(importer, op, &first, shape.sizes, shape.rank);
  return shape;
}

static Shape readMixedList(Importer *importer, MlirOperation op, const char *name, intptr_t *next) {
  Shape list = {0};
  list.rank = (int)attributeIntegers(opAttribute(op, name), list.sizes, SHAPE_MAX_RANK);
  if (list.rank > SHAPE_MAX_RANK)
    graphFail(importer->graph, "rank %d is too high", list.rank);
  fillDynamic(importer, op, next, list.sizes, list.rank);
  return list;
}

static Vertex *importDenseConstant(Importer *importer, MlirAttribute value, NormElementType element,
                                   const Shape *shape) {
  Graph *graph = importer->graph;
  size_t size = 0;
  const void *data = shimElementsData(value, &size);
  bool dense = mlirAttributeIsADenseElements(value);
  if (dense && mlirDenseElementsAttrIsSplat(value) && normElementTypeGetSize(element) && data) {
    Cell cell;
    formatLoad(element, data, 0, 1, &cell, 1);
    return graphSplat(graph, element, shape, (Interval){cell, cell});
  }
  Vertex *vertex = graphPacked(graph, element, shape, data);
  if (dense && element == NORM_I1) {
    char *bytes = ARENA_NEW(&graph->arena, char, (size_t)vertex->count);
    for (int64_t i = 0; i < vertex->count; i++)
      bytes[i] = (char)mlirDenseElementsAttrGetBoolValue(value, i);
    vertex->data = bytes;
  } else if ((!data && vertex->count) ||
             size / normElementTypeGetSize(element) < (size_t)vertex->count) {
    graphFail(graph, "the constant's data is missing");
  } else if (formatOf(element)->bits == 4) { // MLIR gives each a byte.
    uint8_t *pairs = ARENA_NEW(&graph->arena, uint8_t, (size_t)vertex->count / 2 + 1);
    for (int64_t i = 0; i < vertex->count; i++)
      pairs[i / 2] |= (uint8_t)((((const uint8_t *)data)[i] & 0xf) << i % 2 * 4);
    vertex->data = pairs;
  }
  return vertex;
}

static Vertex *importConstant(Importer *importer, MlirOperation op) {
  MlirAttribute value = opAttribute(op, "value");
  NormElementType element = importElement(resultOf(op));
  Shape shape = declaredShape(importer, op, NULL);
  if (element == NORM_ELEMENT_INVALID)
    graphFail(importer->graph, "its element type is not supported");
  if (!mlirAttributeIsAFloat(value) && !mlirAttributeIsAInteger(value))
    return importDenseConstant(importer, value, element, &shape);
  return graphSplat(importer->graph, element, &shape, importNumber(value, element));
}

static Vertex *undefined(Importer *importer, NormElementType element, const Shape *shape) {
  Interval anything = normElementTypeGetSize(element) ? formatRange(element) : intervalAnything();
  return graphSplat(importer->graph, element, shape, anything);
}

static Vertex *importEmpty(Importer *importer, MlirOperation op) {
  Shape shape = shapeFromOperands(importer, op, 0);
  return undefined(importer, importElement(resultOf(op)), &shape);
}

static Vertex *importSplat(Importer *importer, MlirOperation op) {
  Shape shape = shapeFromOperands(importer, op, 1);
  return graphBroadcast(importer->graph, importOperand(importer, op, 0), &shape, NULL);
}

static Vertex *importDim(Importer *importer, MlirOperation op) {
  const Shape *shape = &importOperand(importer, op, 0)->shape;
  int64_t dim = importIndex(importer, mlirOperationGetOperand(op, 1));
  if (dim < 0 || dim >= shape->rank)
    graphFail(importer->graph, "the tensor has no such dimension");
  int64_t size = shape->sizes[dim];
  return graphSplat(importer->graph, NORM_I64, &(Shape){0}, intervalOfIntegers(size, size));
}

static Vertex *importCast(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  Shape shape = declaredShape(importer, op, &source->shape);
  if (!shapeEquals(&shape, &source->shape))
    graphFail(importer->graph, "the tensor does not have the shape that it is cast to");
  return source;
}

static Vertex *importExpand(Importer *importer, MlirOperation op) {
  intptr_t next = 1;
  Shape shape = readMixedList(importer, op, "static_output_shape", &next);
  return graphReshape(importer->graph, importOperand(importer, op, 0), &shape);
}

static Vertex *importCollapse(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  MlirAttribute groups = opAttribute(op, "reassociation");
  Shape shape = declaredShape(importer, op, NULL);
  for (int d = 0, next = 0; d < shape.rank; d++) {
    shape.sizes[d] = 1;
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, d)); i++)
      shape.sizes[d] *= source->shape.sizes[next++];
  }
  return graphReshape(importer->graph, source, &shape);
}

static Vertex *importReshape(Importer *importer, MlirOperation op) {
  Vertex *sizes = importOperand(importer, op, 1);
  Shape shape = declaredShape(importer, op, NULL);
  for (int d = 0; d < shape.rank; d++) {
    Vertex *size = graphView(importer->graph, sizes, &(Shape){0}, &(Coordinate){-1, d, 0});
    shape.sizes[d] = importIndexOf(importer, size);
  }
  return graphReshape(importer->graph, importOperand(importer, op, 0), &shape);
}

// Returns whether some offset comes from a tensor.
static bool readSlice(Importer *importer, MlirOperation op, intptr_t next, Indexing *out_slice) {
  *out_slice = (Indexing){0};
  int64_t offsets[SHAPE_MAX_RANK];
  intptr_t rank = attributeIntegers(opAttribute(op, "static_offsets"), offsets, SHAPE_MAX_RANK);
  bool isLoaded = false;
  for (int d = 0; d < rank && d < SHAPE_MAX_RANK; d++) {
    if (!mlirShapedTypeIsDynamicSize(offsets[d]))
      continue;
    Vertex *offset = importOperand(importer, op, next++);
    bool loads = graphClassify(importer->graph, offset)->isLoaded;
    out_slice->indices[d] = loads ? offset : NULL;
    offsets[d] = loads ? 0 : importIndexOf(importer, offset);
    isLoaded |= loads;
  }
  out_slice->shape = readMixedList(importer, op, "static_sizes", &next);
  Shape steps = readMixedList(importer, op, "static_strides", &next);
  for (int d = 0; d < rank; d++)
    out_slice->slice[d] = (Coordinate){d, offsets[d], steps.sizes[d]};
  return isLoaded;
}

static Vertex *importExtractSlice(Importer *importer, MlirOperation op) {
  Indexing slice;
  Vertex *source = importOperand(importer, op, 0);
  Vertex *view = readSlice(importer, op, 1, &slice)
                     ? importGather(importer, op, source, slice, NULL)
                     : graphView(importer->graph, source, &slice.shape, slice.slice);
  Shape sizes = slice.shape;
  // The result may lack dimensions of static size 1.
  int64_t declared[SHAPE_MAX_RANK];
  attributeIntegers(opAttribute(op, "static_sizes"), declared, SHAPE_MAX_RANK);
  Shape shape = declaredShape(importer, op, NULL);
  for (int d = 0, next = 0; d < sizes.rank && next < shape.rank; d++)
    if (declared[d] != 1 || shape.sizes[next] == 1)
      shape.sizes[next++] = sizes.sizes[d];
  return graphReshape(importer->graph, view, &shape);
}

static Vertex *importInsertSlice(Importer *importer, MlirOperation op) {
  Indexing slice;
  bool isLoaded = readSlice(importer, op, 2, &slice);
  Vertex *source = graphReshape(importer->graph, importOperand(importer, op, 0), &slice.shape);
  Vertex *dest = importOperand(importer, op, 1);
  return isLoaded ? importScatter(importer, op, dest, slice, source, false)
                  : graphInsert(importer->graph, dest, source, slice.slice);
}

static Vertex *importConcat(Importer *importer, MlirOperation op) {
  int64_t dim = opInteger(op, "dim", 0);
  Shape shape = importOperand(importer, op, 0)->shape;
  for (intptr_t i = 1; i < mlirOperationGetNumOperands(op); i++)
    shape.sizes[dim] += importOperand(importer, op, i)->shape.sizes[dim];
  Vertex *result = undefined(importer, importElement(resultOf(op)), &shape);
  Coordinate slice[SHAPE_MAX_RANK];
  for (int d = 0; d < shape.rank; d++)
    slice[d] = (Coordinate){d, 0, 1};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    Vertex *inserted = importOperand(importer, op, i);
    result = graphInsert(importer->graph, result, inserted, slice);
    slice[dim].offset += inserted->shape.sizes[dim];
  }
  return result;
}

static Vertex *importPad(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  intptr_t next = 1;
  Shape low = readMixedList(importer, op, "static_low", &next);
  Shape shape = readMixedList(importer, op, "static_high", &next);
  Coordinate slice[SHAPE_MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    shape.sizes[d] += low.sizes[d] + source->shape.sizes[d];
    slice[d] = (Coordinate){d, low.sizes[d], 1};
  }
  Vertex *value = importOperand(importer, importBlock(importer, opBlock(op, 0)), 0);
  return graphInsert(importer->graph, graphBroadcast(importer->graph, value, &shape, NULL), source,
                     slice);
}

// In a linalg body an operand may be a loop's index, and then has the loops' shape.
static Vertex *applyToIndices(Graph *graph, Opcode code, Vertex *a, Vertex *b) {
  Shape shape = a->shape.rank ? a->shape : b->shape;
  a = graphBroadcast(graph, a, &shape, NULL);
  return graphExact(graph, code, a, graphBroadcast(graph, b, &shape, NULL));
}

Vertex *importAffine(Graph *graph, MlirAffineExpr expr, Vertex *const *inputs, intptr_t dims) {
  if (mlirAffineExprIsAConstant(expr)) {
    int64_t value = mlirAffineConstantExprGetValue(expr);
    return graphSplat(graph, NORM_I64, &(Shape){0}, intervalOfIntegers(value, value));
  }
  if (!mlirAffineExprIsABinary(expr))
    return inputs[mlirAffineExprIsADim(expr) ? mlirAffineDimExprGetPosition(expr)
                                             : dims + mlirAffineSymbolExprGetPosition(expr)];
  Vertex *a = importAffine(graph, mlirAffineBinaryOpExprGetLHS(expr), inputs, dims);
  Vertex *b = importAffine(graph, mlirAffineBinaryOpExprGetRHS(expr), inputs, dims);
  if (mlirAffineExprIsAAdd(expr))
    return applyToIndices(graph, OP_INT_ADD, a, b);
  if (mlirAffineExprIsAMul(expr))
    return applyToIndices(graph, OP_INT_MULTIPLY, a, b);
  vertexDemand(b, ROLE_POSITIVE);
  if (mlirAffineExprIsACeilDiv(expr))
    return applyToIndices(graph, OP_INT_CEIL_DIVIDE, a, b);
  Vertex *quotient = applyToIndices(graph, OP_INT_FLOOR_DIVIDE, a, b);
  if (!mlirAffineExprIsAMod(expr))
    return quotient;
  return applyToIndices(graph, OP_INT_SUBTRACT, a,
                        applyToIndices(graph, OP_INT_MULTIPLY, quotient, b));
}

static Vertex *importApply(Importer *importer, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(opAttribute(op, "map"));
  intptr_t count = mlirOperationGetNumOperands(op);
  Vertex **inputs = ARENA_NEW(&importer->graph->arena, Vertex *, (size_t)count);
  for (intptr_t i = 0; i < count; i++)
    inputs[i] = importOperand(importer, op, i);
  return importAffine(importer->graph, mlirAffineMapGetResult(map, 0), inputs,
                      mlirAffineMapGetNumDims(map));
}

// A tensor of rank 0 is treated as a scalar is, so in a linalg body it may have the loops' shape.
static Vertex *importFromElements(Importer *importer, MlirOperation op) {
  if (typeRank(mlirValueGetType(resultOf(op))) == 0)
    return importOperand(importer, op, 0);
  Shape flat = {1, {mlirOperationGetNumOperands(op)}};
  Vertex *result = undefined(importer, importElement(resultOf(op)), &flat);
  for (intptr_t i = 0; i < flat.sizes[0]; i++) {
    Vertex *inserted =
        graphReshape(importer->graph, importOperand(importer, op, i), &(Shape){1, {1}});
    result = graphInsert(importer->graph, result, inserted, &(Coordinate){0, i, 1});
  }
  Shape shape = declaredShape(importer, op, NULL);
  return graphReshape(importer->graph, result, &shape);
}

// Past wide casts, and the choices that only sizes decide.
static Vertex *plainIndex(Importer *importer, Vertex *index) {
  while (index->kind == VERTEX_APPLY && index->shape.rank > 0) {
    Vertex *first = vertexBehindViews(index->operands[0]);
    if (index->op.code == OP_SELECT && first->shape.rank == 0 &&
        !graphClassify(importer->graph, first)->isLoaded)
      index = index->operands[importIndexOf(importer, first) ? 1 : 2];
    else if (index->op.code == OP_INT_RESIZE && formatOf(index->element)->bits >= 32 &&
             formatOf(first->element)->bits >= 32)
      index = index->operands[0];
    else
      break;
  }
  return index;
}

// Whether a view can stand for an index: it is in range, and a loop's own or known by now.
static bool readCoordinate(Importer *importer, Vertex *index, int64_t size, Axes *loops,
                           Coordinate *out_coordinate) {
  index = plainIndex(importer, index);
  if (index->kind == VERTEX_IOTA && importer->domain) {
    if (axesHas(*loops, index->dim) || index->shape.sizes[index->dim] > size)
      return false;
    *loops |= (Axes)1 << index->dim;
    *out_coordinate = (Coordinate){index->dim, 0, 1};
    return true;
  }
  Vertex *single = vertexBehindViews(index)->count == 1 ? vertexBehindViews(index) : index;
  if (single->count != 1 || graphClassify(importer->graph, single)->isLoaded)
    return false;
  int64_t offset = importIndexOf(importer, single);
  if (offset < 0 || offset >= size)
    return false;
  *out_coordinate = (Coordinate){-1, offset, 0};
  return true;
}

// The indices of one element, from operand `first` on. In a linalg body they may vary with the
// loops. Returns whether a view cannot stand for them.
static bool readElement(Importer *importer, MlirOperation op, intptr_t first, const Shape *tensor,
                        Indexing *out_element) {
  *out_element = (Indexing){0};
  Axes loops = 0;
  bool isIndexed = false;
  for (int d = 0; d < tensor->rank; d++) {
    Vertex *index = importOperand(importer, op, first + d);
    out_element->slice[d] = (Coordinate){-1, 0, 0};
    if (readCoordinate(importer, index, tensor->sizes[d], &loops, &out_element->slice[d]))
      continue;
    out_element->indices[d] = index;
    isIndexed = true;
  }
  if (importer->domain && (loops || isIndexed))
    out_element->shape = *importer->domain;
  return isIndexed;
}

static Vertex *importExtract(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  if (mlirOperationGetNumOperands(op) == 1)
    return source;
  Indexing element;
  if (readElement(importer, op, 1, &source->shape, &element))
    return importGather(importer, op, source, element, NULL);
  return graphView(importer->graph, source, &element.shape, element.slice);
}

static Vertex *importInsert(Importer *importer, MlirOperation op) {
  Vertex *value = importOperand(importer, op, 0), *dest = importOperand(importer, op, 1);
  Indexing element;
  if (readElement(importer, op, 2, &dest->shape, &element))
    return importScatter(importer, op, dest, element, value, false);
  Shape unit = shapeWithUnitAxes(&dest->shape, ~(Axes)0);
  return graphInsert(importer->graph, dest, graphReshape(importer->graph, value, &unit),
                     element.slice);
}

static Vertex *importGenerate(Importer *importer, MlirOperation op) {
  Shape shape = shapeFromOperands(importer, op, 0);
  MlirBlock body = opBlock(op, 0);
  for (int d = 0; d < shape.rank; d++)
    importBind(importer, mlirBlockGetArgument(body, d), graphIota(importer->graph, &shape, d));
  const Shape *outer = importer->domain;
  importer->domain = &shape;
  MlirOperation yield = importBlock(importer, body);
  importer->domain = outer;
  return graphBroadcast(importer->graph, importOperand(importer, yield, 0), &shape, NULL);
}

static Shape shapeLike(Importer *importer, MlirOperation op, intptr_t position) {
  bool given = mlirOperationGetNumOperands(op) > position;
  return declaredShape(importer, op, given ? &importOperand(importer, op, position)->shape : NULL);
}

static Vertex *importBroadcast(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  Shape shape = shapeLike(importer, op, 1);
  int64_t dims[SHAPE_MAX_RANK];
  for (int d = 0; d < source->shape.rank; d++)
    dims[d] = shape.rank - source->shape.rank + d;
  attributeIntegers(opAttribute(op, "dims"), dims, SHAPE_MAX_RANK);
  for (int d = 0; d < source->shape.rank; d++)
    if (shape.sizes[dims[d]] < 0)
      shape.sizes[dims[d]] = source->shape.sizes[d];
  return graphBroadcast(importer->graph, source, &shape, dims);
}

static Vertex *importIota(Importer *importer, MlirOperation op) {
  Shape shape = shapeLike(importer, op, 0);
  Vertex *iota = graphIota(importer->graph, &shape, (int)opInteger(op, "dim", 0));
  return arithmeticCast(importer->graph, iota, importElement(resultOf(op)));
}

static Vertex *importTranspose(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  int64_t permutation[SHAPE_MAX_RANK];
  attributeIntegers(opAttribute(op, "permutation"), permutation, SHAPE_MAX_RANK);
  Shape shape = source->shape;
  Coordinate coordinates[SHAPE_MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    shape.sizes[d] = source->shape.sizes[permutation[d]];
    coordinates[permutation[d]] = (Coordinate){d, 0, 1};
  }
  return graphView(importer->graph, source, &shape, coordinates);
}

static const struct {
  const char *name;
  Vertex *(*import)(Importer *importer, MlirOperation op);
} importers[] = {
    {"arith.constant", importConstant},
    {"tensor.empty", importEmpty},
    {"tensor.splat", importSplat},
    {"tensor.dim", importDim},
    {"tensor.cast", importCast},
    {"tensor.expand_shape", importExpand},
    {"tensor.collapse_shape", importCollapse},
    {"tensor.reshape", importReshape},
    {"tensor.extract_slice", importExtractSlice},
    {"tensor.insert_slice", importInsertSlice},
    {"tensor.concat", importConcat},
    {"tensor.pad", importPad},
    {"affine.apply", importApply},
    {"tensor.from_elements", importFromElements},
    {"tensor.extract", importExtract},
    {"tensor.insert", importInsert},
    {"tensor.generate", importGenerate},
    {"norm.broadcast", importBroadcast},
    {"norm.iota", importIota},
    {"norm.transpose", importTranspose},
};

bool importTensorOp(Importer *importer, MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(importers); i++)
    if (opIs(op, importers[i].name)) {
      importBind(importer, resultOf(op), importers[i].import(importer, op));
      return true;
    }
  return false;
}
