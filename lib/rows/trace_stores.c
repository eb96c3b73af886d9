// The stores of a graph: of results, of values that go through the workspace, and of asserts.
#include "lib/rows/part.h"
#include "lib/rows/tracer.h"
#include "lib/support/integer.h"

// `distance` is NULL if the scatter's dimensions all have size 1.
static void makeScatter(RowProgram *program, Store *store, const Patch *patch, Node *distance) {
  if (!distance) {
    distance = nodeAddInt(program, program->builder->i64, patch->location, 0);
    store->access.jump = sizeConstant(&program->sizes, 0);
  }
  accessSpread(program, &store->access, axesFlatten(program, patch->spread));
  Node *inputs[] = {
      [SCATTER_VALUE] = patch->node, [SCATTER_DISTANCE] = distance, [SCATTER_MASK] = patch->mask};
  store->value = nodeAddBundle(program, inputs, COUNT_OF(inputs), SCATTER_VALUE);
}

// A store waits for the earlier ones that it may overlap. One that would change nothing is dropped.
static bool addStore(RowProgram *program, Access access, const Patch *patch, size_t cohort) {
  Node *distance = NULL;
  for (size_t i = 0; i < patch->cuts.count; i++)
    if (!accessCut(program, &access, &patch->cuts.items[i], &distance))
      return irError(patch->location, "not a row program: this slice is not a strided view of the "
                                      "result that it ends up in");
  Store store = {.value = patch->node,
                 .access = accessFlatten(program, &access),
                 .location = patch->location,
                 .cohort = cohort};
  if (patch->mask)
    makeScatter(program, &store, patch, distance);
  for (size_t i = 0; i < program->stores.count; i++) {
    const Store *earlier = &program->stores.items[i];
    if (!accessDisjoint(program, &earlier->access, &store.access))
      store.layer = (int)maxInt(store.layer, earlier->layer + 1);
  }
  Access read = accessFlatten(program, &patch->node->access);
  bool unchanged =
      patch->node->kind == NODE_LOAD && !store.layer && accessEqual(program, &read, &store.access);
  if (!unchanged && patch->node->kind != NODE_UNDEFINED)
    ARRAY_PUSH(program->arena, program->stores, store);
  return true;
}

bool traceStores(Tracer *t, Access whole, const Traced *value, size_t cohort) {
  if (!addStore(t->program, whole, &(Patch){.node = value->node, .location = t->location}, cohort))
    return false;
  for (size_t i = 0; i < value->patches.count; i++)
    if (!addStore(t->program, whole, &value->patches.items[i], cohort))
      return false;
  return true;
}

// The load's id is a cohort that no other store has. The views of one patched tensor share a copy.
bool traceKeep(Tracer *t, Traced *value) {
  RowProgram *program = t->program;
  const void *key = value->patches.count ? value->patches.items : NULL;
  Node *load = key ? mapGet(&t->kept, key) : NULL;
  AxisArray axes = axesLeaves(program, value->dimensions, (size_t)value->rank);
  AxisArray loaded = load ? nodeFreeAxes(program, load) : (AxisArray){0};
  if (!load || axesCountShared(program, axes, loaded) < loaded.count) {
    size_t before = program->stores.count;
    load = temporaryLoad(program, temporaryAdd(program, value->node, axes));
    if (!traceStores(t, load->access, value, load->id))
      return false;
    if (program->stores.count == before)
      load = value->node; // All of it is undefined.
    if (key)
      mapSet(program->arena, &t->kept, key, load);
  }
  value->node = load;
  value->patches.items = NULL;
  value->patches.count = 0;
  return true;
}

Operand *traceAddAssert(Tracer *t, Node *condition, AxisArray axes, const char *message) {
  RowProgram *program = t->program;
  Axis *all = axesJoin(program, axes);
  Operand *operand = ARENA_NEW(program->arena, Operand, 1);
  *operand = (Operand){.name = "assert",
                       .element = condition->type,
                       .location = t->location,
                       .rank = 1,
                       .sizes = {axisSize(program, all)},
                       .strides = {sizeConstant(t->sizes, 0)},
                       .value = sizeConstant(t->sizes, 0),
                       .failure = message};
  Access access = accessWhole(program, operand, &all);
  ARRAY_PUSH(program->arena, program->stores,
             (Store){condition, accessFlatten(program, &access), .location = t->location});
  return operand;
}

bool traceElementAssert(Tracer *t) {
  Traced condition = *traceOperand(t, 0);
  bool inSegments = traceNeedsSegments(t, &condition);
  if (!(inSegments ? traceCutIntoSegments(t, &condition) : traceApplyPatches(t, &condition)))
    return false;
  AxisArray axes = axesLeaves(t->program, condition.dimensions, (size_t)condition.rank);
  if (!inSegments)
    traceAddAssert(t, condition.node, axes, assertMessage(t->op));
  for (size_t i = 0; inSegments && i < condition.patches.count; i++) {
    const Patch *segment = &condition.patches.items[i];
    AxisArray own = axes;
    for (size_t j = 0; j < segment->cuts.count; j++) {
      const Cut *cut = &segment->cuts.items[j];
      own = axesReplace(t->program, own, axesLeaves(t->program, &cut->from, 1), cut->to);
    }
    traceAddAssert(t, segment->node, own, assertMessage(t->op));
  }
  return true;
}
