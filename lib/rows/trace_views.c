// Ops that only change how a tensor is addressed: reshapes, transposes and reversals.
#include "lib/ir/index_ops.h"
#include "lib/rows/tracer.h"

// The group of a reassociation; its dimensions follow each other.
static int groupLength(Tracer *t, int group) {
  MlirAttribute groups = opAttribute(t->op, "reassociation");
  return (int)mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, group));
}

bool traceCollapse(Tracer *t) {
  const Traced *source = traceOperand(t, 0);
  Traced value = *source;
  value.rank = typeRank(mlirValueGetType(opResult(t->op)));
  int next = 0;
  for (int i = 0; i < value.rank; i++) {
    value.dimensions[i] = NULL;
    for (int left = groupLength(t, i); left > 0; left--)
      value.dimensions[i] = axisJoin(t->program, value.dimensions[i], source->dimensions[next++]);
  }
  return traceResult(t, 0, value);
}

bool traceMixedSizes(Tracer *t, const char *name, intptr_t *operand, Size *out_sizes) {
  int64_t entries[MAX_VALUE_RANK];
  intptr_t count = attributeIntegers(opAttribute(t->op, name), entries, MAX_VALUE_RANK);
  for (intptr_t i = 0; i < count; i++) {
    out_sizes[i] = mlirShapedTypeIsDynamicSize(entries[i]) ? traceSize(t, (*operand)++)
                                                           : sizeConstant(t->sizes, entries[i]);
    if (!out_sizes[i])
      return false;
  }
  return true;
}

bool traceExpand(Tracer *t) {
  const Traced *source = traceOperand(t, 0);
  Traced value = *source;
  value.rank = typeRank(mlirValueGetType(opResult(t->op)));
  Size sizes[MAX_VALUE_RANK] = {0};
  intptr_t operand = 1;
  if (!traceMixedSizes(t, "static_output_shape", &operand, sizes))
    return false;
  for (int i = 0; i < value.rank; i++)
    value.dimensions[i] = axisCreate(t->program, sizes[i]);
  int next = 0;
  for (int i = 0; i < source->rank; i++) {
    Axis *group = NULL;
    for (int left = groupLength(t, i); left > 0; left--)
      group = axisJoin(t->program, group, value.dimensions[next++]);
    if (!axisUnify(t->program, source->dimensions[i], group, t->location))
      return false;
  }
  return traceResult(t, 0, value);
}

bool traceTranspose(Tracer *t) {
  const Traced *source = traceOperand(t, 0);
  Traced value = *source;
  int64_t permutation[MAX_VALUE_RANK];
  attributeIntegers(opAttribute(t->op, "permutation"), permutation, MAX_VALUE_RANK);
  for (int i = 0; i < value.rank; i++)
    value.dimensions[i] = source->dimensions[permutation[i]];
  return traceResult(t, 0, value);
}

// Each of a dimension's groups runs backwards. NULL if that cannot be said.
static Node *reversed(Tracer *t, Node *node, Axis *dimension, Axis **out_dimension) {
  AxisArray leaves = axesLeaves(t->program, &dimension, 1);
  *out_dimension = NULL;
  for (size_t i = 0; node && i < leaves.count; i++) {
    Size size = leaves.items[i]->size;
    Cut cut = {leaves.items[i], axisCreate(t->program, size),
               sizeApplyInt(t->sizes, EXPR_SUB, size, 1), sizeConstant(t->sizes, -1), NULL};
    node = nodeCut(t->program, node, &cut);
    *out_dimension = axisJoin(t->program, *out_dimension, cut.to);
  }
  return node;
}

bool traceReverseDimension(Tracer *t, Traced *value, int dimension) {
  if (!traceMakeWhole(t, value))
    return false;
  Axis *old = value->dimensions[dimension], *new = NULL;
  Node *node = reversed(t, value->node, old, &new);
  if (!node && !traceKeep(t, value))
    return false;
  value->node = node ? node : reversed(t, value->node, old, &new);
  value->dimensions[dimension] = new;
  return true;
}

bool traceReverse(Tracer *t) {
  Traced value = *traceOperand(t, 0);
  DimMask axes = opAxes(t->op, value.rank);
  for (int d = 0; d < value.rank; d++)
    if ((axes & dimBit(d)) && !traceReverseDimension(t, &value, d))
      return false;
  return traceResult(t, 0, value);
}
