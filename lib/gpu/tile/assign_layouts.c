// Chooses the layouts that a kernel leaves out.
//
//   %v = norm.load %x[%i] contiguity 8 alignment 16 : ... -> tensor<64x64xbf16>
//   %buffer = norm.local_alloc : !norm.local<64x64xbf16>
//
// becomes
//
//   ... -> tensor<64x64xbf16, #norm.layout<elements = [1, 8], threads = [32, 8], order = [1, 0]>>
//   %buffer = norm.local_alloc : !norm.local<64x64xbf16, #norm.swizzled<...>>
//
// Tiles that meet in an op form a family with one layout, which coalesces the family's largest
// access to global memory. An access along another dimension gets a conversion and its own family.

#include "lib/gpu/tile/buffer_layout.h"
#include "lib/gpu/tile/local_access.h"
#include "lib/gpu/tile/passes.h"
#include "lib/gpu/tile/recompute.h"
#include "lib/gpu/tile/register_layout.h"
#include "lib/gpu/tile/tile_pass.h"
#include "lib/ir/combine_ops.h"
#include "lib/ir/scf_ops.h"
#include "lib/rows/reducer.h"
#include "lib/support/integer.h"

#include <inttypes.h>

typedef struct Family {
  struct Family *mergedInto;
  LayoutNeeds needs;
  /// The size of the access that chose the fastest dimension; 0 if none has.
  int64_t weight;
  bool isGlobal;
  /// The layout of a neighbour, across a conversion or a register slice.
  MlirAttribute suggestion;
  bool mustTakeSuggestion;
  MlirAttribute layout;
} Family;

typedef struct Assignment {
  Pass *pass;
  MlirOperation kernel;
  Recomputation recomputation;
  OpArray ops;
  ARRAY(MlirValue) members;
  Map families;
} Assignment;

// Families

// NULL for anything but a tile that is waiting for a layout.
static Family *familyOf(Assignment *a, MlirValue value) {
  if (!value.ptr || !mlirTypeIsARankedTensor(mlirValueGetType(value)) ||
      !tileLacksLayout(mlirValueGetType(value)) || isRecomputed(&a->recomputation, value))
    return NULL;
  Family *family = mapGet(&a->families, value.ptr);
  if (!family) {
    family = ARENA_NEW(a->pass->arena, Family, 1);
    ARRAY_PUSH(a->pass->arena, a->members, value);
  }
  while (family->mergedInto)
    family = family->mergedInto;
  mapSet(a->pass->arena, &a->families, value.ptr, family);
  return family;
}

// Returns the one that is in a family, if either is.
static MlirValue relate(Assignment *a, MlirValue x, MlirValue y) {
  Family *first = familyOf(a, x), *second = familyOf(a, y);
  if (first && second && first != second &&
      typeRank(mlirValueGetType(x)) == typeRank(mlirValueGetType(y)))
    second->mergedInto = first;
  return first ? x : y;
}

static void relateReduction(Assignment *a, MlirOperation op) {
  ReduceGroup *groups = reduceGroups(a->pass->arena, op);
  for (intptr_t g = 0; g < mlirOperationGetNumResults(op); g++) {
    MlirValue member = mlirOperationGetResult(op, g);
    for (size_t p = 0; p < groups[g].pieceCount; p++)
      member = relate(a, relate(a, member, groups[g].pieces[p].value), groups[g].pieces[p].mask);
    for (int back = 1; back <= reducerOf(groups[g].kind).anchorCount; back++)
      relate(a, member, groups[g - back].pieces[0].value);
  }
}

static void relateOp(Assignment *a, MlirOperation op) {
  if (opIs(op, "norm.reduce") && !reduceHasCombiner(op)) {
    relateReduction(a, op);
    return;
  }
  bool areApart = opInDialect(op, "scf") || opIs(op, "norm.convert_layout");
  MlirValue member = noValue;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    member = relate(a, areApart ? noValue : member, mlirOperationGetOperand(op, i));
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    member = relate(a, areApart ? noValue : member, mlirOperationGetResult(op, i));
}

// Needs

static bool isGlobalAccess(MlirOperation op) {
  return opIs(op, "norm.load") || opIs(op, "norm.store") || opIs(op, "norm.async_copy");
}

static int lastLongDim(const TileShape *shape) {
  int dim = shape->rank - 1;
  while (dim > 0 && shape->extents[dim] == 1)
    dim--;
  return shape->extents[dim] == 1 ? shape->rank - 1 : dim;
}

// The dimension that an access's contiguity speaks of.
static int accessDim(MlirValue offsets) {
  TileShape shape = tileShapeOf(mlirValueGetType(offsets));
  int dim = offsetsContiguousDim(offsets);
  return dim >= 0 ? dim : lastLongDim(&shape);
}

static void wishFor(Family *family, bool isGlobal, int64_t weight, int dim, int64_t length) {
  LayoutNeeds *needs = &family->needs;
  if (isGlobal < family->isGlobal)
    return;
  bool isAlike = isGlobal == family->isGlobal;
  if (isAlike && dim == needs->fastestDim)
    length = maxInt(length, needs->vectorLength);
  else if (isAlike && weight <= family->weight)
    return;
  family->isGlobal = isGlobal;
  family->weight = maxInt(weight, isAlike ? family->weight : 0);
  needs->fastestDim = dim;
  needs->vectorLength = length;
}

static int64_t widestVector(MlirType type) {
  return elementsInBytes(tileElementSize(type), LAYOUT_ACCESS_BYTES);
}

static void noteShape(Assignment *a, MlirValue member) {
  Family *family = familyOf(a, member);
  TileShape shape = tileShapeOf(mlirValueGetType(member));
  family->needs.threadCount = opInteger(a->kernel, "threads", 1);
  ARRAY_PUSH(a->pass->arena, family->needs.shapes, shape);
  if (!family->weight) {
    family->needs.fastestDim = shape.rank - 1;
    family->needs.vectorLength =
        maxInt(family->needs.vectorLength, widestVector(mlirValueGetType(member)));
  }
}

static void noteGlobalAccess(Assignment *a, MlirOperation op) {
  GlobalAccess access = globalAccessOf(op);
  Family *family = familyOf(a, access.offsets);
  TileShape shape = tileShapeOf(mlirValueGetType(access.offsets));
  if (!family || tileShapeCount(&shape) == 1)
    return;
  int64_t widest = widestVector(pointerTypeElement(mlirValueGetType(access.base)));
  wishFor(family, true, tileShapeCount(&shape), accessDim(access.offsets),
          gcdInt(access.contiguity, widest));
}

// A tile that only meets local memory follows a buffer whose layout is given.
static void noteLocalAccess(Assignment *a, MlirOperation op) {
  bool isLoad = opIs(op, "norm.local_load");
  MlirValue tile = isLoad ? opResult(op) : mlirOperationGetOperand(op, 0);
  Family *family = familyOf(a, tile);
  if (!family || tileLacksLayout(mlirValueGetType(mlirOperationGetOperand(op, !isLoad))))
    return;
  LocalAccess access = localAccessOf(a->pass->arena, op);
  wishFor(family, false, tileShapeCount(&access.shape),
          access.window.tileDims[access.window.layout.order[0]],
          widestVector(mlirValueGetType(tile)));
}

static void suggest(Assignment *a, MlirValue member, MlirValue neighbour, bool isBinding) {
  Family *family = familyOf(a, member);
  MlirAttribute layout = mlirRankedTensorTypeGetEncoding(mlirValueGetType(neighbour));
  if (family && layout.ptr && !family->mustTakeSuggestion) {
    family->suggestion = layout;
    family->mustTakeSuggestion = isBinding;
  }
}

static void noteNeighbours(Assignment *a, MlirOperation op) {
  MlirValue source = mlirOperationGetOperand(op, 0), result = opResult(op);
  bool isSlice = !opIs(op, "norm.convert_layout"), isInsert = opIs(op, "norm.insert");
  suggest(a, source, result, isSlice);
  suggest(a, result, source, isSlice);
  if (!isSlice || !familyOf(a, source) || !familyOf(a, result))
    return;
  RegisterSlice slice = {.whole = tileShapeOf(mlirValueGetType(isInsert ? result : source)),
                         .part = tileShapeOf(mlirValueGetType(isInsert ? source : result))};
  attributeIntegers(opAttribute(op, "offsets"), slice.offsets, LAYOUT_MAX_RANK);
  ARRAY_PUSH(a->pass->arena, familyOf(a, source)->needs.slices, slice);
}

static void findFamilies(Assignment *a) {
  a->ops = opCollect(a->pass->arena, a->kernel, NULL);
  a->families = (Map){0};
  a->members.count = 0;
  ValueEdges edges = controlEdges(a->pass->arena, a->ops);
  for (size_t i = 0; i < a->ops.count; i++)
    relateOp(a, a->ops.items[i]);
  for (size_t i = 0; i < edges.count; i++)
    relate(a, edges.items[i].from, edges.items[i].to);
  for (size_t i = 0; i < a->members.count; i++)
    noteShape(a, a->members.items[i]);
  for (size_t i = 0; i < a->ops.count; i++) {
    MlirOperation op = a->ops.items[i];
    if (isGlobalAccess(op))
      noteGlobalAccess(a, op);
    else if (isLocalAccess(op) && !opIs(op, "norm.local_atomic"))
      noteLocalAccess(a, op);
    else if (opIs(op, "norm.convert_layout") || opIs(op, "norm.extract") || opIs(op, "norm.insert"))
      noteNeighbours(a, op);
  }
}

// Accesses against the grain

static void isolate(Assignment *a, MlirOperation op) {
  Builder *b = a->pass->builder;
  builderSetBefore(b, op);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    MlirOperation source = valueDefinition(operand);
    bool isFresh = opIs(source, "norm.convert_layout") &&
                   isRecomputed(&a->recomputation, mlirOperationGetOperand(source, 0));
    if (familyOf(a, operand) && !isFresh)
      mlirOperationSetOperand(op, i, buildConvertLayout(b, operand, mlirValueGetType(operand)));
  }
  if (!mlirOperationGetNumResults(op))
    return;
  builderSetAfter(b, op);
  MlirValue loaded = opResult(op);
  MlirValue converted = buildConvertLayout(b, loaded, mlirValueGetType(loaded));
  mlirValueReplaceAllUsesExcept(loaded, converted, 1,
                                (MlirOperation[]){valueDefinition(converted)});
}

static bool runsAcross(MlirOperation op, int fastestDim) {
  return accessDim(globalAccessOf(op).offsets) != fastestDim;
}

static void isolateStrayAccesses(Assignment *a) {
  for (size_t i = 0; i < a->ops.count; i++) {
    MlirOperation op = a->ops.items[i];
    MlirValue offsets = isGlobalAccess(op) ? globalAccessOf(op).offsets : noValue;
    Family *family = familyOf(a, offsets);
    if (family && offsetsContiguousDim(offsets) >= 0 && runsAcross(op, family->needs.fastestDim) &&
        tileShapeOf(mlirValueGetType(offsets)).extents[family->needs.fastestDim] > 1)
      isolate(a, op);
  }
}

// Contiguity speaks of the layout's fastest dimension, so it cannot stay where that is another.
static void dropStrayContiguity(Assignment *a) {
  for (size_t i = 0; i < a->ops.count; i++) {
    MlirOperation op = a->ops.items[i];
    Family *family = isGlobalAccess(op) ? familyOf(a, globalAccessOf(op).offsets) : NULL;
    Layout layout;
    if (!family || !layoutFromAttribute(family->layout, &layout) ||
        !runsAcross(op, (int)layout.order[0]) || globalAccessOf(op).contiguity == 1)
      continue;
    opSetAttribute(op, "contiguity", noAttribute);
    opSetAttribute(op, "alignment", noAttribute);
  }
}

// Choices

static bool reportNoLayout(const Assignment *a, MlirValue member, const LayoutNeeds *needs) {
  return irError(mlirValueGetLocation(member),
                 "no layout spreads %s, and the tiles that it meets, over %" PRId64 " threads with "
                 "at most %d elements each; use extents that are multiples or divisors of a factor "
                 "of the thread count, and a mask",
                 typeText(a->pass->arena, mlirValueGetType(member)), needs->threadCount,
                 LAYOUT_MAX_REGISTERS);
}

static bool chooseLayout(Assignment *a, MlirValue member) {
  Family *family = familyOf(a, member);
  Layout layout;
  if (family->layout.ptr)
    return true;
  bool takesSuggestion =
      layoutFromAttribute(family->suggestion, &layout) &&
      (family->mustTakeSuggestion || (!family->isGlobal && layoutBlockCount(&layout) == 1)) &&
      layoutMeetsNeeds(&layout, &family->needs);
  if (!takesSuggestion && !layoutChoose(&family->needs, &layout))
    return reportNoLayout(a, member, &family->needs);
  family->layout = layoutToAttribute(a->pass->builder->context, &layout);
  return true;
}

static bool assignRegisterLayouts(Pass *pass, MlirOperation kernel) {
  Assignment a = {.pass = pass,
                  .kernel = kernel,
                  .recomputation = recomputationStart(pass->arena, pass->builder, kernel)};
  findFamilies(&a);
  isolateStrayAccesses(&a);
  findFamilies(&a);
  for (size_t i = 0; i < a.members.count; i++)
    if (!chooseLayout(&a, a.members.items[i]))
      return false;
  dropStrayContiguity(&a);
  for (size_t i = 0; i < a.members.count; i++)
    tileSetLayout(a.members.items[i], familyOf(&a, a.members.items[i])->layout);
  recomputationFinish(&a.recomputation, kernel);
  return true;
}

static bool assignInKernel(Pass *pass, MlirOperation kernel) {
  if (!assignRegisterLayouts(pass, kernel))
    return false;
  OpArray allocs = opCollect(pass->arena, kernel, "norm.local_alloc");
  for (size_t i = 0; i < allocs.count; i++)
    if (tileLacksLayout(mlirValueGetType(opResult(allocs.items[i]))))
      bufferChooseLayout(pass->arena, opResult(allocs.items[i]));
  return true;
}

static bool run(Pass *pass) {
  return tileForEachKernel(pass, assignInKernel);
}

const PassInfo assignLayoutsPass = {
    "norm-assign-layouts", "Choose the register and buffer layouts that are left out", run};
