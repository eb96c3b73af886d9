// Groups a program's stores into parts, round after round.
#include "lib/rows/part.h"

#include "lib/abi/schedule.h"
#include "lib/rows/verify.h"

void partCollectNodes(RowProgram *program, Part *part) {
  bool *marks = nodeNewMarks(program);
  for (size_t i = 0; i < part->stores.count; i++)
    marks[part->stores.items[i].value->id] = true;
  for (size_t i = 0; i < part->accumulators.count; i++)
    marks[part->accumulators.items[i].value->id] = true;
  for (size_t i = 0; i < part->conditions.count; i++)
    marks[part->conditions.items[i]->id] = true;
  nodeMarkInputs(program, marks);
  part->nodes = (NodeArray){0};
  for (size_t id = 0; id < program->nodes.count; id++)
    if (marks[id])
      ARRAY_PUSH(program->arena, part->nodes, program->nodes.items[id]);
}

AxisSet *partScopes(const RowProgram *program, const Part *part) {
  AxisSet *scopes = ARENA_NEW(program->arena, AxisSet, program->nodes.count);
  for (size_t i = 0; i < part->stores.count; i++)
    scopes[part->stores.items[i].value->id] |= part->stores.items[i].axes;
  for (size_t i = 0; i < part->accumulators.count; i++)
    scopes[part->accumulators.items[i].value->id] |= part->accumulators.items[i].spans;
  for (size_t i = part->nodes.count; i-- > 0;) {
    const Node *node = part->nodes.items[i];
    for (int j = 0; j < node->inputCount; j++)
      scopes[node->inputs[j]->id] |= node->spans ? node->spans : scopes[node->id];
  }
  return scopes;
}

bool storeIsIdle(RowProgram *program, const Store *store) {
  return !store->access.operand->isTemporary &&
         !sizeRange(&program->sizes, axisSetSize(program, store->axes)).max;
}

bool partIsPadding(const Part *part) {
  for (size_t i = 0; i < part->stores.count; i++)
    if (!part->stores.items[i].isPadding)
      return false;
  return part->stores.count > 0;
}

const Node *partScan(const Part *part) {
  for (size_t i = 0; i < part->nodes.count; i++)
    if (part->nodes.items[i]->kind == NODE_SCAN)
      return part->nodes.items[i];
  return NULL;
}

static void appendOrder(RowProgram *program, Part *part, AxisSet *seen, Axis *axis) {
  if (!(*seen & axisBit(axis)))
    ARRAY_PUSH(program->arena, part->order, axis);
  *seen |= axisBit(axis);
}

// Follows a scan, and then the values with the most dimensions.
static void orderAxes(RowProgram *program, Part *part) {
  AxisSet seen = 0;
  const Node *scan = partScan(part);
  for (size_t i = 0; scan && i < scan->over.count; i++)
    appendOrder(program, part, &seen, scan->over.items[i]);
  for (int rank = __builtin_popcountll(part->domain); rank > 0; rank--) {
    for (size_t i = 0; i < part->nodes.count; i++) {
      const AxisArray *over = &part->nodes.items[i]->over;
      for (size_t j = 0; over->count == (size_t)rank && j < over->count; j++)
        appendOrder(program, part, &seen, over->items[j]);
    }
    for (size_t i = 0; i < part->stores.count; i++) {
      const Access *access = &part->stores.items[i].access;
      for (size_t j = 0; access->terms.count == (size_t)rank && j < access->terms.count; j++)
        appendOrder(program, part, &seen, access->terms.items[j].axis);
    }
  }
}

static bool isPlainAssert(const Store *store) {
  return store->access.operand->failure && !(store->value->domain & ~store->axes);
}

// An assert needs no kernel of its own if a part is sure to come to each of its elements. Indices
// need no check where nothing is gathered.
static bool takesAssert(RowProgram *program, const Part *part, const Store *check) {
  if (check->axes & ~part->domain)
    return false;
  if (check->axes == part->domain)
    return true;
  for (size_t i = 0; i < part->stores.count; i++)
    if (part->stores.items[i].axes == check->axes)
      return true;
  Size others = axisSetSize(program, part->domain & ~check->axes);
  return check->access.operand->checksIndices || sizeRange(&program->sizes, others).min > 0;
}

static bool readsWorkspace(RowProgram *program, Store store) {
  Part alone = {.stores = {&store, 1}};
  partCollectNodes(program, &alone);
  for (size_t i = 0; i < alone.nodes.count; i++)
    if (alone.nodes.items[i]->kind == NODE_LOAD &&
        alone.nodes.items[i]->access.operand->isTemporary)
      return true;
  return false;
}

static Part *findPart(RowProgram *program, PartArray parts, const Store *store) {
  AxisSet domain = store->axes | store->value->domain;
  bool isFree = isPlainAssert(store) && !readsWorkspace(program, *store);
  for (size_t i = 0; i < parts.count; i++) {
    Part *part = parts.items[i];
    if ((isFree || part->cohort == store->cohort) &&
        (isPlainAssert(store) ? takesAssert(program, part, store)
                              : part->domain == domain && part->layer == store->layer))
      return part;
  }
  return NULL;
}

static void addToPart(RowProgram *program, PartArray *parts, Store store) {
  Part *part = findPart(program, *parts, &store);
  if (!part) {
    part = ARENA_NEW(program->arena, Part, 1);
    *part = (Part){
        .layer = store.layer, .cohort = store.cohort, .domain = store.axes | store.value->domain};
    ARRAY_PUSH(program->arena, *parts, part);
  }
  ARRAY_PUSH(program->arena, part->stores, store);
}

static PartArray groupStores(RowProgram *program) {
  PartArray parts = {0};
  for (int areAsserts = 0; areAsserts < 2; areAsserts++)
    for (size_t i = 0; i < program->stores.count; i++)
      if (isPlainAssert(&program->stores.items[i]) == areAsserts)
        addToPart(program, &parts, program->stores.items[i]);
  return parts;
}

// A phase finishes only the reducers that it knows, and keeps no order along a row.
static bool mayHavePhases(const Part *part) {
  for (size_t i = 0; i < part->nodes.count; i++)
    if (nodeIsCombined(part->nodes.items[i]))
      return false;
  return !partScan(part);
}

// One round: the program's stores become parts, and those that must wait become its new stores.
static bool formRound(RowProgram *program, bool inPhases, SumsOverRows *sums, PartArray *parts) {
  PartArray formed = groupStores(program);
  program->stores = (StoreArray){0};
  for (size_t i = 0; i < formed.count; i++) {
    Part *part = formed.items[i];
    partCollectNodes(program, part);
    orderAxes(program, part);
    part->isPhase = inPhases;
    Part *gatherer = inPhases && mayHavePhases(part) ? partTakePhase(program, part) : NULL;
    if (gatherer || partSettle(program, part, sums))
      ARRAY_PUSH(program->arena, *parts, gatherer ? gatherer : part);
  }
  return programFinish(program);
}

// The cache still has the end of what the last phase read.
static void alternateDirections(PartArray parts) {
  bool isBackwards = false;
  for (size_t i = 0; i < parts.count; i++) {
    parts.items[i]->isBackwards =
        isBackwards && !parts.items[i]->walker && !partScan(parts.items[i]);
    isBackwards ^= parts.items[i]->sharer != NULL;
  }
}

static bool formRounds(RowProgram *program, bool inPhases, SumsOverRows *sums,
                       PartArray *out_parts) {
  *out_parts = (PartArray){0};
  for (int round = 0; program->stores.count; round++) {
    if (round == SCHEDULE_MAX_KERNELS)
      return PROGRAM_ERROR(
          program, program->stores.items[0].location,
          "a result needs more than %d kernels, one after another; split the function. A reduction "
          "or a scan takes a new kernel if it waits for one that runs another way",
          SCHEDULE_MAX_KERNELS);
    if (!formRound(program, inPhases, sums, out_parts))
      return false;
  }
  return true;
}

// A result without elements needs none of its work.
static bool dropEmptyStores(RowProgram *program) {
  StoreArray all = program->stores;
  program->stores = (StoreArray){0};
  for (size_t i = 0; i < all.count; i++)
    if (!storeIsIdle(program, &all.items[i]))
      ARRAY_PUSH(program->arena, program->stores, all.items[i]);
  return program->stores.count == all.count || programFinish(program);
}

// A program does all its sums over rows one way, so that its schedules say which.
bool partsForm(RowProgram *program, bool inPhases, PartArray *out_parts) {
  if (!dropEmptyStores(program))
    return false;
  StoreArray stores = program->stores;
  SumsOverRows sums = {.mustWalk = program->walks};
  if (!formRounds(program, inPhases, &sums, out_parts))
    return false;
  if (sums.haveWalked && sums.wentThroughRows) {
    program->stores = stores;
    sums.mustWalk = true;
    if (!programFinish(program) || !formRounds(program, inPhases, &sums, out_parts))
      return false;
  }
  // Later rounds may have merged a part's nodes with equal ones.
  for (size_t i = 0; i < out_parts->count; i++)
    partCollectNodes(program, out_parts->items[i]);
  partsOrder(program, *out_parts);
  alternateDirections(*out_parts);
  VERIFY(partsFindFault(program, *out_parts));
  return partsCheckOverwrites(program, *out_parts);
}
