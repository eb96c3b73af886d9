// Ops that only change how a tensor is addressed: reshapes, transposes and slices.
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

// Reads a list in which dynamic entries stand for the next operands.
static bool readMixed(Tracer *t, const char *name, intptr_t *operand, Size *out_sizes) {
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
  if (!readMixed(t, "static_output_shape", &operand, sizes))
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

static bool requireAtLeast(Tracer *t, Size size, int64_t least) {
  return sizeRange(t->sizes, size).min >= least ||
         programRequire(t->program, sizeApplyInt(t->sizes, EXPR_GE, size, least), t->location);
}

// Names what is wrong with a box whatever the tensor's sizes are.
static bool checkBox(Tracer *t, const Box *box, int dimension) {
  int64_t value = 0;
  if (sizeIsConstant(t->sizes, box->steps[dimension], &value) && value < 1)
    return irError(t->location,
                   "not a row program: '%s' has a %s stride along dimension %d, and a slice's "
                   "strides must be positive",
                   opName(t->op), value ? "negative" : "zero", dimension);
  if ((sizeIsConstant(t->sizes, box->starts[dimension], &value) && value < 0) ||
      (sizeIsConstant(t->sizes, box->sizes[dimension], &value) && value < 0))
    return irError(t->location, "'%s' has a negative offset or size along dimension %d",
                   opName(t->op), dimension);
  return true;
}

static bool requireInside(Tracer *t, const Traced *tensor, const Box *box) {
  Sizes *sizes = t->sizes;
  for (int i = 0; i < tensor->rank; i++) {
    // The last element, start + (size - 1) * step, lies below the extent.
    Size end = sizeAdd(sizes, box->starts[i], sizeMul(sizes, box->sizes[i], box->steps[i]));
    Size room = sizeAdd(sizes, axisSize(t->program, tensor->dimensions[i]),
                        sizeApplyInt(sizes, EXPR_SUB, box->steps[i], 1));
    Size fits = sizeApply(sizes, EXPR_LE, end, room);
    if (!checkBox(t, box, i))
      return false;
    if (sizeIs(sizes, fits, 0))
      return irError(t->location, "'%s' reaches past the end of dimension %d", opName(t->op), i);
    if (!requireAtLeast(t, box->starts[i], 0) || !requireAtLeast(t, box->sizes[i], 0) ||
        !requireAtLeast(t, box->steps[i], 1) || !programRequire(t->program, fits, t->location))
      return false;
  }
  return true;
}

static bool readBox(Tracer *t, intptr_t operand, const Traced *tensor, Box *box) {
  return readMixed(t, "static_offsets", &operand, box->starts) &&
         readMixed(t, "static_sizes", &operand, box->sizes) &&
         readMixed(t, "static_strides", &operand, box->steps) && requireInside(t, tensor, box);
}

static bool takesAll(Tracer *t, const Traced *tensor, const Box *box, int i) {
  return sizeIs(t->sizes, box->starts[i], 0) && sizeIs(t->sizes, box->steps[i], 1) &&
         sizeEqual(t->sizes, box->sizes[i], axisSize(t->program, tensor->dimensions[i]));
}

// Which of the box's dimensions a rank-reducing slice keeps: it drops static 1s.
static void keptDimensions(Tracer *t, int rank, MlirType slice, bool *out_kept) {
  int64_t sizes[MAX_VALUE_RANK];
  attributeIntegers(opAttribute(t->op, "static_sizes"), sizes, MAX_VALUE_RANK);
  int next = 0;
  for (int i = 0; i < rank; i++) {
    out_kept[i] =
        next < typeRank(slice) && (sizes[i] != 1 || mlirShapedTypeGetDimSize(slice, next) == 1 ||
                                   typeRank(slice) - next == rank - i);
    next += out_kept[i];
  }
}

// A slice of joined axes that takes whole groups is a slice of the outermost one.
static bool cutOutermost(Tracer *t, Traced *value, int dimension, const Box *box) {
  Sizes *sizes = t->sizes;
  AxisArray leaves = {0};
  axisAppendLeaves(t->program, value->dimensions[dimension], &leaves);
  Axis *inner = NULL;
  for (size_t i = 1; i < leaves.count; i++)
    inner = axisJoin(t->program, inner, leaves.items[i]);
  Size group = axisSize(t->program, inner);
  if (!inner || !sizeIs(sizes, box->steps[dimension], 1) ||
      !sizeIs(sizes, sizeApply(sizes, EXPR_MOD, box->starts[dimension], group), 0) ||
      !sizeIs(sizes, sizeApply(sizes, EXPR_MOD, box->sizes[dimension], group), 0))
    return false;
  Cut cut = {leaves.items[0],
             axisCreate(t->program, sizeApply(sizes, EXPR_DIV, box->sizes[dimension], group)),
             sizeApply(sizes, EXPR_DIV, box->starts[dimension], group), box->steps[dimension]};
  value->node = nodeCut(t->program, value->node, &cut);
  value->dimensions[dimension] = axisJoin(t->program, cut.to, inner);
  return value->node != NULL;
}

static bool cutDimension(Tracer *t, Traced *value, int dimension, const Box *box) {
  Cut cut = {value->dimensions[dimension], axisCreate(t->program, box->sizes[dimension]),
             box->starts[dimension], box->steps[dimension]};
  Node *node = nodeCut(t->program, value->node, &cut);
  if (!node)
    return cutOutermost(t, value, dimension, box) ||
           irError(t->location,
                   "not a row program: this slice cuts through the groups that dimension %d was "
                   "collapsed from",
                   dimension);
  value->node = node;
  value->dimensions[dimension] = cut.to;
  return true;
}

// Whether no patch of `tensor` shows in the box, judged on a stand-in for its memory.
static bool missesPatches(Tracer *t, const Traced *tensor, const Box *box) {
  if (tensor->rank > NORM_MAX_RANK)
    return !tensor->patches.count;
  Operand memory = {.rank = tensor->rank};
  Access slice = {.operand = &memory};
  for (int i = 0; i < tensor->rank; i++) {
    slice.starts[i] = box->starts[i];
    ARRAY_PUSH(t->program->arena, slice.terms,
               (Term){axisCreate(t->program, box->sizes[i]), i, box->steps[i]});
  }
  slice = accessFlatten(t->program, &slice);
  for (size_t i = 0; i < tensor->patches.count; i++) {
    const CutArray *cuts = &tensor->patches.items[i].cuts;
    Access patch = accessWhole(t->program, &memory, tensor->dimensions);
    for (size_t j = 0; j < cuts->count; j++)
      if (!accessCut(t->program, &patch, &cuts->items[j]))
        return false;
    patch = accessFlatten(t->program, &patch);
    if (!accessDisjoint(t->program, &slice, &patch))
      return false;
  }
  return true;
}

static bool cutBox(Tracer *t, Traced *value, Box *box) {
  if (!missesPatches(t, value, box) &&
      !(traceNeedsSegments(t, value) ? traceEnterSegment(t, value, box)
                                     : traceApplyPatches(t, value)))
    return false;
  value->patches.count = 0;
  for (int i = 0; i < value->rank; i++)
    if (!takesAll(t, value, box, i) && !cutDimension(t, value, i, box))
      return false;
  return true;
}

bool traceExtractSlice(Tracer *t) {
  Traced whole = *traceOperand(t, 0);
  Box box = {0};
  if (!readBox(t, 1, &whole, &box) || !cutBox(t, &whole, &box))
    return false;
  bool kept[MAX_VALUE_RANK];
  keptDimensions(t, whole.rank, mlirValueGetType(opResult(t->op)), kept);
  Traced value = {.node = whole.node};
  for (int i = 0; i < whole.rank; i++)
    if (kept[i])
      value.dimensions[value.rank++] = whole.dimensions[i];
  return traceResult(t, 0, value);
}

bool traceExtract(Tracer *t) {
  Traced whole = *traceOperand(t, 0);
  Box box = {0};
  for (int i = 0; i < whole.rank; i++) {
    box.starts[i] = traceSize(t, i + 1);
    box.sizes[i] = box.steps[i] = sizeConstant(t->sizes, 1);
    if (!box.starts[i])
      return false;
  }
  return requireInside(t, &whole, &box) && cutBox(t, &whole, &box) &&
         traceResult(t, 0, (Traced){.node = whole.node});
}

static void addPatch(Tracer *t, Traced *tensor, CutArray way, Patch patch) {
  CutArray cuts = {0};
  for (size_t i = 0; i < way.count + patch.cuts.count; i++)
    ARRAY_PUSH(t->program->arena, cuts,
               i < way.count ? way.items[i] : patch.cuts.items[i - way.count]);
  patch.cuts = cuts;
  ARRAY_PUSH(t->program->arena, tensor->patches, patch);
}

// Writes `source`, which has an axis for each dimension of `tensor`, into the box.
static bool insertBox(Tracer *t, Traced *tensor, const Traced *source, const Box *box) {
  CutArray cuts = {0};
  for (int i = 0; i < tensor->rank; i++) {
    Axis *axis = source->dimensions[i];
    if (!programRequireEqual(t->program, axisSize(t->program, axis), box->sizes[i], t->location))
      return false;
    if (tensor->dimensions[i] && !takesAll(t, tensor, box, i))
      ARRAY_PUSH(t->program->arena, cuts,
                 (Cut){tensor->dimensions[i], axis, box->starts[i], box->steps[i]});
    else if (!axisUnify(t->program, tensor->dimensions[i], axis, t->location))
      return false;
  }
  // The tensor's list may be shared with the value that it was copied from.
  Traced before = *tensor;
  tensor->patches.items = NULL;
  tensor->patches.count = 0;
  if (!cuts.count)
    tensor->node = source->node;
  for (size_t i = 0; cuts.count && i < before.patches.count; i++)
    ARRAY_PUSH(t->program->arena, tensor->patches, before.patches.items[i]);
  if (cuts.count)
    addPatch(t, tensor, cuts, (Patch){.node = source->node, .location = t->location});
  for (size_t i = 0; i < source->patches.count; i++)
    addPatch(t, tensor, cuts, source->patches.items[i]);
  return true;
}

bool traceInsertSlice(Tracer *t) {
  const Traced *slice = traceOperand(t, 0);
  Traced tensor = *traceOperand(t, 1);
  Box box = {0};
  if (!readBox(t, 2, &tensor, &box))
    return false;
  bool kept[MAX_VALUE_RANK];
  keptDimensions(t, tensor.rank, mlirValueGetType(mlirOperationGetOperand(t->op, 0)), kept);
  Traced source = *slice;
  for (int i = 0, next = 0; i < tensor.rank; i++)
    source.dimensions[i] = kept[i] ? slice->dimensions[next++] : NULL;
  return insertBox(t, &tensor, &source, &box) && traceResult(t, 0, tensor);
}

bool traceConcat(Tracer *t) {
  int along = (int)opInteger(t->op, "dim", 0);
  intptr_t count = mlirOperationGetNumOperands(t->op);
  const Traced *first = traceOperand(t, 0);
  Node undefined = {.kind = NODE_UNDEFINED, .type = first->node->type, .location = t->location};
  Traced tensor = {.node = nodeAdd(t->program, undefined), .rank = first->rank};
  Size total = sizeConstant(t->sizes, 0);
  for (intptr_t i = 0; i < count; i++)
    total = sizeAdd(t->sizes, total, axisSize(t->program, traceOperand(t, i)->dimensions[along]));
  Box box = {0};
  for (int i = 0; i < tensor.rank; i++) {
    box.starts[i] = sizeConstant(t->sizes, 0);
    box.sizes[i] = axisSize(t->program, first->dimensions[i]);
    box.steps[i] = sizeConstant(t->sizes, 1);
    tensor.dimensions[i] = axisCreate(t->program, i == along ? total : box.sizes[i]);
  }
  for (intptr_t i = 0; i < count; i++) {
    const Traced *source = traceOperand(t, i);
    box.sizes[along] = axisSize(t->program, source->dimensions[along]);
    if (!sizeIs(t->sizes, box.sizes[along], 0) && !insertBox(t, &tensor, source, &box))
      return false;
    box.starts[along] = sizeAdd(t->sizes, box.starts[along], box.sizes[along]);
  }
  return traceResult(t, 0, tensor);
}
