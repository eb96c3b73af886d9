#include "lib/rows/part.h"

#include "lib/base/integer.h"

static bool isSubset(AxisSet a, AxisSet b) {
  return !(a & ~b);
}

static void collectNodes(RowProgram *program, Part *part) {
  bool *marks = nodeNewMarks(program);
  for (size_t i = 0; i < part->stores.count; i++)
    marks[part->stores.items[i].value->id] = true;
  for (size_t i = 0; i < part->accumulators.count; i++)
    marks[part->accumulators.items[i].value->id] = true;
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
      scopes[node->inputs[j]->id] |= node->kind == NODE_REDUCE ? node->spans : scopes[node->id];
  }
  return scopes;
}

static void appendOrder(RowProgram *program, Part *part, AxisSet *seen, Axis *axis) {
  if (!(*seen & axisBit(axis)))
    ARRAY_PUSH(program->arena, part->order, axis);
  *seen |= axisBit(axis);
}

// Follows the values with the most dimensions.
static void orderAxes(RowProgram *program, Part *part) {
  AxisSet seen = 0;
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

// Adds a set to the levels if it holds, or is held by, each of them.
static bool addLevel(Part *part, AxisSet set) {
  int at = 0;
  for (int i = 0; i < part->levelCount; i++) {
    if (part->levels[i] == set)
      return true;
    if (!isSubset(set, part->levels[i]) && !isSubset(part->levels[i], set))
      return false;
    at += isSubset(set, part->levels[i]);
  }
  if (part->levelCount == MAX_LEVELS)
    return false;
  for (int i = part->levelCount++; i > at; i--)
    part->levels[i] = part->levels[i - 1];
  part->levels[at] = set;
  return true;
}

// The reductions that the rest of the part needs while it is still at work on a row: those that are
// broadcast back, and those that another reduction reads.
static bool *findNeededInRow(RowProgram *program, const Part *part) {
  bool *needed = nodeNewMarks(program);
  for (size_t i = 0; i < part->nodes.count; i++)
    if (part->nodes.items[i]->kind == NODE_REDUCE)
      needed[part->nodes.items[i]->inputs[0]->id] = true;
  nodeMarkInputs(program, needed);
  const AxisSet *scopes = partScopes(program, part);
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    needed[node->id] |= (scopes[node->id] & node->reduced) != 0;
  }
  return needed;
}

// With a free choice, the columns are the smallest reduced set that has the last axis possible.
static AxisSet preferredColumns(const Part *part) {
  for (size_t i = part->order.count; i-- > 0;) {
    AxisSet best = 0;
    for (size_t j = 0; j < part->nodes.count; j++) {
      AxisSet set = part->nodes.items[j]->reduced;
      if ((set & axisBit(part->order.items[i])) && (!best || isSubset(set, best)))
        best = set;
    }
    if (best)
      return best;
  }
  return 0;
}

// Sets the levels, and lists the reductions that are left to be done over rows.
static bool chooseLevels(RowProgram *program, Part *part, NodeArray *out_overRows) {
  const bool *needed = findNeededInRow(program, part);
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    if (node->kind == NODE_REDUCE && needed[node->id] && !addLevel(part, node->reduced))
      return irError(node->location,
                     "not a row program: this reduction and an earlier one are both used again, so "
                     "the dimensions of one must lie within those of the other, at most %d deep",
                     MAX_LEVELS);
  }
  if (!part->levelCount && preferredColumns(part))
    addLevel(part, preferredColumns(part));
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *node = part->nodes.items[i];
    if (node->kind != NODE_REDUCE || needed[node->id] ||
        (isSubset(node->reduced, part->levels[0]) && addLevel(part, node->reduced)))
      continue;
    if (node->domain != part->domain || !isSubset(part->domain & ~part->levels[0], node->spans))
      return irError(node->location, "not a row program: this reduction and another one that the "
                                     "same result needs run over unrelated dimensions");
    ARRAY_PUSH(program->arena, *out_overRows, node);
  }
  return true;
}

static Operand *addPartials(RowProgram *program, const Node *reduce, Axis *const *dimensions,
                            int rank) {
  Operand *operand = ARENA_NEW(program->arena, Operand, 1);
  *operand = (Operand){
      .name = "partials",
      .element = reduce->type,
      .location = reduce->location,
      .isTensor = true,
      .rank = 1,
      .sizes = {sizeConstant(&program->sizes, 1)},
      .value = sizeName(&program->sizes, arenaFormat(program->arena, "partials %zu", reduce->id)),
      .isWritten = true};
  for (int i = 0; i < rank; i++)
    operand->sizes[0] = sizeMul(&program->sizes, operand->sizes[0], dimensions[i]->size);
  operandPack(program, operand);
  return operand;
}

// Gives the part an accumulator for `reduce`, and returns the reduction that finishes the job.
static Node *accumulate(RowProgram *program, Part *part, const Node *reduce) {
  Node finish = *reduce;
  finish.over = finish.along = (AxisArray){0};
  ARRAY_PUSH(program->arena, finish.over, part->walker);
  ARRAY_PUSH(program->arena, finish.along, part->walker);
  Axis *joined = part->walker;
  for (size_t i = 0; i < part->order.count; i++) {
    Axis *axis = part->order.items[i];
    if (!(axisBit(axis) & reduce->spans & ~part->walked))
      continue;
    ARRAY_PUSH(program->arena, finish.over, axis);
    if (axisBit(axis) & reduce->reduced)
      ARRAY_PUSH(program->arena, finish.along, axis);
    joined = axisJoin(program, joined, axis);
  }
  Operand *partials = addPartials(program, reduce, finish.over.items, (int)finish.over.count);
  Access access = accessWhole(program, partials, &joined);
  access = accessFlatten(program, &access);
  ARRAY_PUSH(program->arena, part->accumulators,
             (Accumulator){reduce->reduction, reduce->inputs[0], reduce->spans, access});
  finish.inputs[0] = nodeAdd(program, (Node){.kind = NODE_LOAD,
                                             .type = reduce->type,
                                             .location = reduce->location,
                                             .access = access});
  return nodeAdd(program, finish);
}

// Moves the stores that need a reduction over rows to `later`, reading the partial results.
static void deferStores(RowProgram *program, Part *part, NodeArray overRows, StoreArray *later) {
  part->walked = part->domain & ~part->levels[0];
  for (size_t i = 0; i < overRows.count; i++)
    part->walked &= overRows.items[i]->reduced;
  const char *name = arenaFormat(program->arena, "walkers %zu", overRows.items[0]->id);
  part->walker = axisCreate(program, sizeName(&program->sizes, name));
  Node **copies = ARENA_NEW(program->arena, Node *, program->nodes.count);
  for (size_t i = 0; i < overRows.count; i++)
    copies[overRows.items[i]->id] = accumulate(program, part, overRows.items[i]);
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node copy = *part->nodes.items[i];
    bool changed = false;
    for (int j = 0; j < copy.inputCount; j++) {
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
    store.stage++;
    ARRAY_PUSH(program->arena, *later, store);
  }
  collectNodes(program, part);
}

static PartArray groupStores(RowProgram *program) {
  PartArray parts = {0};
  for (size_t i = 0; i < program->stores.count; i++) {
    Store store = program->stores.items[i];
    AxisSet domain = store.axes | store.value->domain;
    size_t at = 0;
    while (at < parts.count &&
           (parts.items[at]->domain != domain || parts.items[at]->stage != store.stage))
      at++;
    if (at == parts.count) {
      ARRAY_PUSH(program->arena, parts, ARENA_NEW(program->arena, Part, 1));
      *parts.items[at] = (Part){.stage = store.stage, .domain = domain};
    }
    ARRAY_PUSH(program->arena, parts.items[at]->stores, store);
  }
  return parts;
}

static void insertByStage(RowProgram *program, PartArray *parts, Part *part) {
  ARRAY_PUSH(program->arena, *parts, part);
  size_t at = parts->count - 1;
  for (; at > 0 && parts->items[at - 1]->stage > part->stage; at--)
    parts->items[at] = parts->items[at - 1];
  parts->items[at] = part;
}

// One round: the program's stores become parts, and those that must wait become its new stores.
static bool formRound(RowProgram *program, PartArray *parts) {
  PartArray formed = groupStores(program);
  StoreArray later = {0};
  for (size_t i = 0; i < formed.count; i++) {
    Part *part = formed.items[i];
    collectNodes(program, part);
    orderAxes(program, part);
    NodeArray overRows = {0};
    if (!chooseLevels(program, part, &overRows))
      return false;
    if (overRows.count)
      deferStores(program, part, overRows, &later);
    insertByStage(program, parts, part);
  }
  program->stores = later;
  return programFinish(program);
}

bool partsForm(RowProgram *program, PartArray *out_parts) {
  // Leave room between the stages of overlapping stores for the rounds that each may take.
  enum { MAX_ROUNDS = 4 };
  for (size_t i = 0; i < program->stores.count; i++)
    program->stores.items[i].stage *= MAX_ROUNDS;
  for (int round = 0; program->stores.count; round++) {
    if (round == MAX_ROUNDS)
      return irError(program->stores.items[0].location,
                     "not a row program: a result combines reductions over too many different "
                     "sets of dimensions");
    if (!formRound(program, out_parts))
      return false;
  }
  return partsCheckOverwrites(program, *out_parts);
}
