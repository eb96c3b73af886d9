#include "lib/check/reference/setting.h"

#include <inttypes.h>

Setting settingOpen(Importer *importer, MlirOperation op) {
  Setting setting = {importer, importer->graph, op, NORM_F32, .splitAxis = -1};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    if (typeRank(mlirValueGetType(operand)) > 0 && importElement(operand) == NORM_F64)
      setting.compute = NORM_F64;
  }
  setting.outer = setting.shape = importOperand(importer, op, 0)->shape;
  setting.axes = importAxes(op, setting.shape.rank);
  return setting;
}

void settingSplit(Setting *setting, int axis, int64_t outerSize, int64_t innerSize) {
  int64_t size = setting->shape.sizes[axis], given = outerSize + innerSize;
  if (size % given != 0 || setting->shape.rank == SHAPE_MAX_RANK)
    graphFail(setting->graph, "%" PRId64 " does not divide the size %" PRId64, given, size);
  for (int d = setting->shape.rank++; d > axis; d--)
    setting->shape.sizes[d] = setting->shape.sizes[d - 1];
  setting->shape.sizes[axis] = outerSize ? outerSize : size / given;
  setting->shape.sizes[axis + 1] = innerSize ? innerSize : size / given;
  setting->splitAxis = axis;
}

Vertex *settingSpread(const Setting *setting, Vertex *vertex) {
  return graphBroadcast(setting->graph, vertex, &setting->shape, NULL);
}

Vertex *settingValue(const Setting *setting, MlirValue value) {
  if (!value.ptr)
    return NULL;
  return arithmeticCast(setting->graph, importValue(setting->importer, value), setting->compute);
}

Vertex *settingOperand(const Setting *setting, intptr_t position) {
  Vertex *vertex = settingValue(setting, mlirOperationGetOperand(setting->op, position));
  if (!shapeEquals(&vertex->shape, &setting->outer))
    graphFail(setting->graph, "its operands differ in shape");
  return graphReshape(setting->graph, vertex, &setting->shape);
}

double settingNumber(const Setting *setting, const char *name, double fallback) {
  MlirAttribute number = opAttribute(setting->op, name);
  return number.ptr ? mlirFloatAttrGetValueDouble(number) : fallback;
}

MlirValue settingResult(MlirOperation op, intptr_t group) {
  MlirAttribute sizes = opAttribute(op, "resultSegmentSizes");
  intptr_t position = sizes.ptr ? 0 : group;
  for (intptr_t i = 0; sizes.ptr && i < group; i++)
    position += mlirDenseI32ArrayGetElement(sizes, i);
  bool present = sizes.ptr ? mlirDenseI32ArrayGetElement(sizes, group) != 0
                           : group < mlirOperationGetNumResults(op);
  return present ? mlirOperationGetResult(op, position) : noValue;
}

Vertex *settingRound(const Setting *setting, Vertex *vertex, MlirValue result) {
  NormElementType element = importElement(result);
  return formatOf(element)->bits <= 8 ? arithmeticSaturate(setting->graph, vertex, element)
                                      : arithmeticCast(setting->graph, vertex, element);
}

void settingGiveFull(const Setting *setting, MlirValue result, Vertex *vertex) {
  importBind(setting->importer, result,
             graphReshape(setting->graph, settingRound(setting, vertex, result), &setting->outer));
}

void settingGiveStatistic(const Setting *setting, MlirValue result, Vertex *vertex) {
  if (result.ptr)
    importBind(setting->importer, result,
               importReduced(setting->importer, settingRound(setting, vertex, result),
                             setting->axes, result));
}
