#include "lib/rows/part.h"

#include "lib/rows/levels.h"
#include "lib/rows/verify.h"

enum { MAX_ROUNDS = 32 };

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

// Gives the part an accumulator for `reduce`, and returns the reduction that finishes the job.
static Node *accumulate(RowProgram *program, Part *part, const Node *reduce) {
  Node finish = *reduce;
  finish.over = finish.along = (AxisArray){0};
  ARRAY_PUSH(program->arena, finish.over, part->walker);
  ARRAY_PUSH(program->arena, finish.along, part->walker);
  for (size_t i = 0; i < part->order.count; i++) {
    Axis *axis = part->order.items[i];
    if (!(axisBit(axis) & reduce->spans & ~part->walked))
      continue;
    ARRAY_PUSH(program->arena, finish.over, axis);
    if (axisBit(axis) & reduce->reduced)
      ARRAY_PUSH(program->arena, finish.along, axis);
  }
  Access partials = temporaryAdd(program, reduce, finish.over);
  ARRAY_PUSH(program->arena, part->accumulators,
             (Accumulator){reduce->reduction, reduce->inputs[0], reduce->spans, partials});
  finish.inputs[0] = temporaryLoad(program, partials);
  return nodeAdd(program, finish);
}

// Takes from the part the stores that read a replaced node, and gives them back to the program.
// `copies` has the replacements by id.
static void deferStores(RowProgram *program, Part *part, Node **copies) {
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node copy = *part->nodes.items[i];
    bool changed = false;
    for (int j = 0; j < copy.inputCount && !copies[copy.id]; j++) {
      Node *replaced = copies[copy.inputs[j]->id];
      changed |= replaced != NULL;
      copy.inputs[j] = replaced ? replaced : copy.inputs[j];
    }
    if (changed)
      copies[copy.id] = nodeAdd(program, copy);
  }
  StoreArray all = part->stores;
  part->stores = (StoreArray){0};
  for (size_t i = 0; i < all.count; i++) {
    Store store = all.items[i];
    if (!copies[store.value->id]) {
      ARRAY_PUSH(program->arena, part->stores, store);
      continue;
    }
    store.value = copies[store.value->id];
    store.cohort = program->nodes.count;
    ARRAY_PUSH(program->arena, program->stores, store);
  }
}

static void reduceOverRows(RowProgram *program, Part *part, NodeArray reductions) {
  part->walked = part->domain & ~part->levels[0];
  for (size_t i = 0; i < reductions.count; i++)
    part->walked &= reductions.items[i]->reduced;
  const char *name = arenaFormat(program->arena, "walkers %zu", program->nodes.count);
  part->walker = axisCreate(program, sizeName(&program->sizes, name));
  Node **copies = ARENA_NEW(program->arena, Node *, program->nodes.count);
  for (size_t i = 0; i < reductions.count; i++)
    copies[reductions.items[i]->id] = accumulate(program, part, reductions.items[i]);
  deferStores(program, part, copies);
  partCollectNodes(program, part);
}

static bool storesAhead(const Part *part, const Node *node) {
  for (size_t i = 0; i < part->stores.count; i++)
    if (part->stores.items[i].value == node && part->stores.items[i].access.operand->isTemporary)
      return true;
  return false;
}

// Whether the part's stores read `node` other than through `covers`.
static bool isReadBeside(RowProgram *program, const Part *part, NodeArray covers,
                         const Node *node) {
  bool *isRead = nodeNewMarks(program), *isCover = nodeNewMarks(program);
  for (size_t i = 0; i < covers.count; i++)
    isCover[covers.items[i]->id] = true;
  for (size_t i = 0; i < part->stores.count; i++)
    isRead[part->stores.items[i].value->id] = true;
  for (size_t i = part->nodes.count; i-- > 0;) {
    const Node *user = part->nodes.items[i];
    for (int j = 0; isRead[user->id] && !isCover[user->id] && j < user->inputCount; j++)
      isRead[user->inputs[j]->id] = true;
  }
  return isRead[node->id];
}

// The shortcuts of one condition through which alone `reduce` is read, if there are such. Sending
// them ahead in its place keeps a norm's statistics in one kernel, which can branch.
static NodeArray findCoveringShortcuts(RowProgram *program, const Part *part, const Node *reduce) {
  const Node *tried = NULL;
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *first = part->nodes.items[i];
    if (!nodeIsShortcut(first) || first->id < reduce->id || first->inputs[0] == tried)
      continue;
    tried = first->inputs[0];
    NodeArray covers = {0};
    for (size_t j = i; j < part->nodes.count; j++) {
      Node *node = part->nodes.items[j];
      if (nodeIsShortcut(node) && node->inputs[0] == tried && !storesAhead(part, node) &&
          node->varies == reduce->varies)
        ARRAY_PUSH(program->arena, covers, node);
    }
    if (!isReadBeside(program, part, covers, reduce))
      return covers;
  }
  return (NodeArray){0};
}

// `reduce`, and the others over the same axes that one pass could gather with it.
static NodeArray findSiblings(RowProgram *program, const Part *part, Node *reduce) {
  int *depths = ARENA_NEW(program->arena, int, program->nodes.count);
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    for (int j = 0; j < node->inputCount; j++) {
      int depth = depths[node->inputs[j]->id] + (node->inputs[j]->kind == NODE_REDUCE);
      depths[node->id] = depth > depths[node->id] ? depth : depths[node->id];
    }
  }
  NodeArray siblings = {0};
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *node = part->nodes.items[i];
    if (node == reduce || (node->reduced == reduce->reduced && node->spans == reduce->spans &&
                           node->domain == reduce->domain &&
                           depths[node->id] == depths[reduce->id] && !storesAhead(part, node)))
      ARRAY_PUSH(program->arena, siblings, node);
  }
  return siblings;
}

static void giveBack(RowProgram *program, const Part *part) {
  for (size_t i = 0; i < part->stores.count; i++)
    ARRAY_PUSH(program->arena, program->stores, part->stores.items[i]);
}

static AxisArray keptAxes(RowProgram *program, const Part *part, const Node *node) {
  AxisArray all = node->spans ? node->over : part->order, kept = {0};
  for (size_t i = 0; i < all.count; i++)
    if (axisBit(all.items[i]) & (node->spans ? ~node->reduced : node->varies))
      ARRAY_PUSH(program->arena, kept, all.items[i]);
  return kept;
}

// Dissolves the part: a reduction, a scan or a load gets a store of its own, and what reads it
// comes later. All but a plain reduction could meet the same trouble in any company, so they get
// none.
static void computeAhead(RowProgram *program, Part *part, Node *reduce) {
  AxisArray kept = keptAxes(program, part, reduce);
  NodeArray ahead = {&reduce, 1};
  if (reduce->kind == NODE_REDUCE)
    ahead = findCoveringShortcuts(program, part, reduce);
  if (!ahead.count)
    ahead = findSiblings(program, part, reduce);
  bool isPlain = reduce->kind == NODE_REDUCE && !nodeIsCombined(reduce);
  size_t cohort = isPlain ? part->cohort : SIZE_MAX - program->nodes.count;
  Node **copies = ARENA_NEW(program->arena, Node *, program->nodes.count);
  Store *stores = ARENA_NEW(program->arena, Store, ahead.count);
  for (size_t i = 0; i < ahead.count; i++) {
    stores[i] = (Store){.value = ahead.items[i],
                        .access = temporaryAdd(program, ahead.items[i], kept),
                        .location = ahead.items[i]->location,
                        .layer = part->layer,
                        .cohort = cohort};
    copies[ahead.items[i]->id] = temporaryLoad(program, stores[i].access);
  }
  deferStores(program, part, copies);
  for (size_t i = 0; i < ahead.count; i++)
    ARRAY_PUSH(program->arena, program->stores, stores[i]);
  giveBack(program, part);
}

// Dissolves the part, for one in which a value that is gathered from a row is the maximum of that
// same value along the row. Every schedule then has it before the row is overwritten.
static void holdInRow(RowProgram *program, Part *part, const Node *load) {
  Builder *b = program->builder;
  Node **copies = ARENA_NEW(program->arena, Node *, program->nodes.count);
  Node held = *load;
  held.isHeld = true;
  MlirType wide = mlirTypeIsAFloat(load->type) ? b->f32 : b->i32;
  wide = typeBits(load->type) < 32 ? wide : load->type;
  Node reduce = {.kind = NODE_REDUCE,
                 .type = wide,
                 .location = load->location,
                 .inputs = {nodeAddResize(program, nodeAdd(program, held), wide)},
                 .inputCount = 1,
                 .reduction = REDUCE_MAX,
                 .over = part->order};
  for (size_t i = 0; i < part->order.count; i++)
    if (axisBit(part->order.items[i]) & part->levels[0])
      ARRAY_PUSH(program->arena, reduce.along, part->order.items[i]);
  copies[load->id] = nodeAddResize(program, nodeAdd(program, reduce), load->type);
  deferStores(program, part, copies);
  size_t cohort = program->nodes.count;
  for (size_t i = 0; i < part->stores.count; i++)
    part->stores.items[i].cohort = cohort;
  giveBack(program, part);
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

static Part *findPart(RowProgram *program, PartArray parts, const Store *store) {
  AxisSet domain = store->axes | store->value->domain;
  for (size_t i = 0; i < parts.count; i++) {
    Part *part = parts.items[i];
    if (part->cohort == store->cohort &&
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

// False if the part was dissolved, and its stores went back to the program.
static bool settle(RowProgram *program, Part *part) {
  Leftovers left = partChooseLevels(program, part);
  bool isInRow = false;
  Node *ahead =
      left.ahead ? left.ahead : partFindOverwrittenLoad(program, part, left.overRows, &isInRow);
  if (isInRow)
    holdInRow(program, part, ahead);
  else if (ahead)
    computeAhead(program, part, ahead);
  else if (left.overRows.count)
    reduceOverRows(program, part, left.overRows);
  return !ahead;
}

// One round: the program's stores become parts, and those that must wait become its new stores.
static bool formRound(RowProgram *program, bool inPhases, PartArray *parts) {
  PartArray formed = groupStores(program);
  program->stores = (StoreArray){0};
  for (size_t i = 0; i < formed.count; i++) {
    Part *part = formed.items[i];
    partCollectNodes(program, part);
    orderAxes(program, part);
    part->isPhase = inPhases;
    Part *gatherer = inPhases && mayHavePhases(part) ? partTakePhase(program, part) : NULL;
    if (gatherer || settle(program, part))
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

bool partsForm(RowProgram *program, bool inPhases, PartArray *out_parts) {
  *out_parts = (PartArray){0};
  for (int round = 0; program->stores.count; round++) {
    if (round == MAX_ROUNDS)
      return PROGRAM_ERROR(
          program, program->stores.items[0].location,
          "not a row program: a result depends on reductions along too many unrelated "
          "dimensions; split the function");
    if (!formRound(program, inPhases, out_parts))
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
