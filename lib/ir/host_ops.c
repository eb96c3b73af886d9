#include "lib/ir/host_ops.h"

#include "lib/ir/arith_ops.h"

MlirOperation beginPrivateFunction(Builder *b, const char *name, TypeList arguments,
                                   TypeList results) {
  MlirType type = mlirFunctionTypeGet(b->context, (intptr_t)arguments.count, arguments.items,
                                      (intptr_t)results.count, results.items);
  MlirOperation function = buildOp(
      b, (OpSpec){.name = "func.func",
                  .attributes = ATTRIBUTES({"sym_name", attributeFromString(b, name)},
                                           {"function_type", mlirTypeAttrGet(type)},
                                           {"sym_visibility", attributeFromString(b, "private")}),
                  .regions = 1});
  builderEnterNewBlock(b, function, 0, arguments);
  return function;
}

MlirOperation buildFunctionReturn(Builder *b, ValueList values) {
  return buildOp(b, (OpSpec){.name = "func.return", .operands = values});
}

MlirOperation buildFunctionCall(Builder *b, const char *callee, ValueList arguments,
                                TypeList results) {
  MlirAttribute symbol = mlirFlatSymbolRefAttrGet(b->context, irString(callee));
  return buildOp(b, (OpSpec){.name = "func.call",
                             .operands = arguments,
                             .results = results,
                             .attributes = ATTRIBUTES({"callee", symbol})});
}

static MlirType bufferType(TensorShape shape, MlirType element, MlirAttribute layout) {
  return mlirMemRefTypeGet(element, shape.rank, shape.sizes, layout, noAttribute);
}

MlirValue buildToBuffer(Builder *b, MlirValue tensor, bool isWritten) {
  TensorShape shape = tensorShapeOf(tensor);
  int64_t strides[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < shape.rank; dim++)
    strides[dim] = DYNAMIC_SIZE;
  MlirAttribute layout = mlirStridedLayoutAttrGet(b->context, DYNAMIC_SIZE, shape.rank, strides);
  return buildValue(b, "bufferization.to_buffer",
                    bufferType(shape, valueElementType(tensor), layout), VALUES(tensor),
                    ATTRIBUTES({"read_only", attributeUnit(b, !isWritten)}));
}

MlirValue buildToTensor(Builder *b, MlirValue buffer, MlirType type) {
  MlirAttribute unit = attributeUnit(b, true);
  return buildValue(b, "bufferization.to_tensor", type, VALUES(buffer),
                    ATTRIBUTES({"restrict", unit}, {"writable", unit}));
}

MlirValue buildMaterializeIn(Builder *b, MlirValue tensor, MlirValue destination) {
  return buildValue(b, "bufferization.materialize_in_destination", mlirValueGetType(destination),
                    VALUES(tensor, destination), noAttributes);
}

MlirValue buildAllocation(Builder *b, TensorShape shape, const MlirValue *sizes, MlirType element,
                          int64_t alignment) {
  MlirValue dynamic[TENSOR_SHAPE_CAPACITY];
  int32_t segments[2] = {0};
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] == DYNAMIC_SIZE)
      dynamic[segments[0]++] = sizes[dim];
  return buildValue(b, "memref.alloc", bufferType(shape, element, noAttribute),
                    (ValueList){dynamic, (size_t)segments[0]},
                    ATTRIBUTES({"alignment", attributeI64(b, alignment)},
                               {"operandSegmentSizes", attributeI32Array(b, segments, 2)}));
}

MlirValue buildBufferLoad(Builder *b, MlirValue buffer, int64_t index) {
  return buildValue(b, "memref.load", valueElementType(buffer),
                    VALUES(buffer, buildInt(b, b->index, index)), noAttributes);
}

void buildBufferStore(Builder *b, MlirValue value, MlirValue buffer, int64_t index) {
  buildOp(b, (OpSpec){.name = "memref.store",
                      .operands = VALUES(value, buffer, buildInt(b, b->index, index))});
}

BufferLayout buildBufferLayout(Builder *b, MlirValue buffer) {
  int rank = tensorShapeOf(buffer).rank;
  MlirType types[2 + 2 * TENSOR_SHAPE_CAPACITY];
  size_t count = 2 + 2 * (size_t)rank;
  types[0] = bufferType((TensorShape){0}, valueElementType(buffer), noAttribute);
  for (size_t i = 1; i < count; i++)
    types[i] = b->index;
  MlirOperation metadata = buildOp(b, (OpSpec){.name = "memref.extract_strided_metadata",
                                               .operands = VALUES(buffer),
                                               .results = {types, count}});
  BufferLayout layout = {.offset = mlirOperationGetResult(metadata, 1)};
  layout.base = buildValue(b, "memref.extract_aligned_pointer_as_index", b->index, VALUES(buffer),
                           noAttributes);
  for (int dim = 0; dim < rank; dim++) {
    layout.sizes[dim] = mlirOperationGetResult(metadata, 2 + dim);
    layout.strides[dim] = mlirOperationGetResult(metadata, 2 + rank + dim);
  }
  return layout;
}

MlirOperation buildGpuModule(Builder *b, const char *name, const char *target) {
  MlirAttribute parsed = attributeParse(b, target);
  MlirOperation module = buildOp(
      b, (OpSpec){.name = "gpu.module",
                  .attributes = ATTRIBUTES({"sym_name", attributeFromString(b, name)},
                                           {"targets", mlirArrayAttrGet(b->context, 1, &parsed)}),
                  .regions = 1});
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(module, 0), mlirBlockCreate(0, NULL, NULL));
  return module;
}

void buildGpuLaunch(Builder *b, const GpuLaunch *launch) {
  enum { GEOMETRY = 7 };
  MlirValue threads = buildInt(b, b->index, launch->threads);
  MlirValue one = buildInt(b, b->index, 1);
  MlirValue bytes =
      launch->dynamicLocalBytes ? buildInt(b, b->i32, launch->dynamicLocalBytes) : noValue;
  const MlirValue *grid = launch->grid;
  MlirValue geometry[GEOMETRY] = {grid[0], grid[1], grid[2], threads, one, one, bytes};
  size_t count = GEOMETRY + launch->arguments.count;
  MlirValue operands[count];
  for (size_t i = 0; i < count; i++)
    operands[i] = i < GEOMETRY ? geometry[i] : launch->arguments.items[i - GEOMETRY];
  // Dependencies, grid, block, cluster, local memory, arguments and stream.
  int32_t segments[] = {
      0, 1, 1, 1, 1, 1, 1, 0, 0, 0, bytes.ptr != NULL, (int32_t)launch->arguments.count, 0};
  MlirAttribute leaf = mlirFlatSymbolRefAttrGet(b->context, irString(launch->kernel));
  MlirAttribute kernel = mlirSymbolRefAttrGet(b->context, irString(launch->module), 1, &leaf);
  buildOp(b,
          (OpSpec){.name = "gpu.launch_func",
                   .operands = {operands, count},
                   .attributes = ATTRIBUTES({"kernel", kernel},
                                            {"operandSegmentSizes",
                                             attributeI32Array(b, segments, COUNT_OF(segments))})});
}
