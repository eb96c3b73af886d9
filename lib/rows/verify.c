#include "lib/rows/verify.h"

#include "lib/rows/reducer.h"

#define REQUIRE(condition, fault)                                                                  \
  do {                                                                                             \
    if (!(condition))                                                                              \
      return fault;                                                                                \
  } while (0)

#define RETURN_IF_FAULT(call)                                                                      \
  do {                                                                                             \
    const char *fault_ = (call);                                                                   \
    REQUIRE(!fault_, fault_);                                                                      \
  } while (0)

static bool isSubset(AxisSet a, AxisSet b) {
  return !(a & ~b);
}

// Axes and accesses

static const char *addAxis(const RowProgram *program, const Axis *axis, AxisSet *set) {
  REQUIRE(axis && !axis->outer && !axis->isUnit, "an axis in use stands for others");
  REQUIRE(axis->bit >= 1 && axis->bit <= program->axisCount && program->axes[axis->bit - 1] == axis,
          "an axis in use has no bit of its own");
  REQUIRE(!(*set & axisBit(axis)), "an axis is listed twice");
  *set |= axisBit(axis);
  return NULL;
}

static const char *checkAxes(const RowProgram *program, AxisArray axes, AxisSet expected) {
  AxisSet set = 0;
  for (size_t i = 0; i < axes.count; i++)
    RETURN_IF_FAULT(addAxis(program, axes.items[i], &set));
  return set == expected ? NULL : "a set of axes differs from its list";
}

static const char *checkAccess(const RowProgram *program, const Access *access) {
  int rank = access->operand ? access->operand->rank : 1;
  AxisSet set = 0;
  for (const Term *term = access->terms.items; term != access->terms.items + access->terms.count;
       term++) {
    REQUIRE(term->step && term->dimension >= 0 && term->dimension < rank,
            "a term has no step along a dimension of its operand");
    RETURN_IF_FAULT(addAxis(program, term->axis, &set));
  }
  for (int d = 0; d < rank; d++)
    REQUIRE(access->starts[d], "an access has no start");
  return NULL;
}

// Nodes

static bool isOfProgram(const RowProgram *program, const Node *node) {
  return node && node->id < program->nodes.count && program->nodes.items[node->id] == node;
}

static const char *checkOp(const Node *node) {
  REQUIRE(node->op > OP_NONE && node->op < OP_COUNT, "an op is not in the table");
  const ElementOpInfo *info = elementOpInfo(node->op);
  REQUIRE(node->inputCount == info->arity && info->arity <= MAX_NODE_INPUTS,
          "an op has the wrong number of inputs");
  for (int i = 0; i < node->inputCount && !(info->classes & OP_MIXES_TYPES); i++)
    REQUIRE(node->inputs[i]->type.ptr == node->type.ptr, "an op's input has another type");
  return NULL;
}

static const char *checkReduction(const RowProgram *program, const Node *node) {
  RETURN_IF_FAULT(checkAxes(program, node->along, node->reduced));
  RETURN_IF_FAULT(checkAxes(program, node->over, node->spans));
  REQUIRE(node->reduced && isSubset(node->reduced, node->spans),
          "a reduction does not remove some of the axes that it spans");
  Reducer reducer = reducerOf(node->reduction);
  REQUIRE(node->inputCount == 1 + reducer.anchorCount, "a reduction lacks its reducer's inputs");
  REQUIRE(node->inputs[0]->type.ptr == node->type.ptr, "a reduction's input has another type");
  REQUIRE(node->inputs[0]->kind == NODE_BUNDLE ||
              !(nodeIsCombined(node) || node->reduction == REDUCE_FIRST),
          "a reduction of several values has no bundle of them");
  REQUIRE(isSubset(node->inputs[0]->varies, node->spans),
          "a reduction's input varies along an axis that it does not span");
  for (int a = 0; a < reducer.anchorCount; a++) {
    const Node *anchor = node->inputs[1 + a];
    REQUIRE(anchor->kind == NODE_REDUCE && anchor->reduction == reducer.anchors[a] &&
                anchor->reduced == node->reduced && anchor->spans == node->spans,
            "an anchor is not its reducer's, over the same elements");
  }
  return NULL;
}

static const char *checkScan(const RowProgram *program, const Node *node) {
  RETURN_IF_FAULT(checkAxes(program, node->along, node->scanned));
  RETURN_IF_FAULT(checkAxes(program, node->over, node->spans));
  REQUIRE(node->scanned && isSubset(node->scanned | node->inputs[0]->varies, node->spans),
          "a scan does not span its axes and its input");
  for (int i = 0; i < node->inputCount; i++)
    REQUIRE(node->inputs[i]->type.ptr == node->type.ptr, "a scan's input has another type");
  return NULL;
}

static const char *checkJump(const Access *access, Node *const *inputs, int count) {
  REQUIRE(count == (access->jump ? 2 : 0), "an access has only one of a jump and its inputs");
  REQUIRE(!count || (typeBits(inputs[0]->type) == 64 && typeBits(inputs[1]->type) == 1),
          "a jump has no i64 distance and i1 mask");
  REQUIRE(!count || isSubset(inputs[0]->varies | inputs[1]->varies, access->scattered),
          "a jump varies along more axes than its access says");
  return isSubset(access->scattered, accessAxes(access)) ? NULL
                                                         : "a jump follows an axis with no term";
}

static const char *checkKind(const RowProgram *program, const Node *node) {
  const Operand *operand = node->access.operand;
  switch (node->kind) {
  case NODE_UNDEFINED:
    return NULL;
  case NODE_CONSTANT:
    REQUIRE(node->attribute.ptr && mlirAttributeGetType(node->attribute).ptr == node->type.ptr,
            "a constant has no value of its type");
    return NULL;
  case NODE_SCALAR:
    return node->size ? NULL : "a scalar has no expression";
  case NODE_LOAD:
    REQUIRE(operand && operand->element.ptr == node->type.ptr, "a load has no operand of its type");
    RETURN_IF_FAULT(checkAccess(program, &node->access));
    return checkJump(&node->access, node->inputs, node->inputCount);
  case NODE_INDEX:
    return operand ? "an index has an operand" : checkAccess(program, &node->access);
  case NODE_OP:
    return checkOp(node);
  case NODE_REDUCE:
    return checkReduction(program, node);
  case NODE_SCAN:
    return checkScan(program, node);
  case NODE_RANDOM:
    return node->inputCount == 4 ? NULL : "random bits lack their index or their keys";
  case NODE_BUNDLE:
    REQUIRE(node->resultNumber < node->inputCount &&
                node->inputs[node->resultNumber]->type.ptr == node->type.ptr,
            "a bundle is none of its inputs");
    return NULL;
  }
  return "a node is of no kind";
}

// A copy keeps the sets of its original, which are too large where an input became simpler.
static const char *checkSets(const Node *node) {
  AxisSet varies = accessAxes(&node->access), domain = node->varies | node->spans;
  for (int i = 0; i < node->inputCount; i++) {
    varies |= node->inputs[i]->varies & ~node->reduced;
    domain |= node->inputs[i]->domain;
  }
  REQUIRE(isSubset(varies, node->varies), "a node varies along more axes than it says");
  REQUIRE(!(node->varies & node->reduced), "a reduction varies along an axis that it removes");
  REQUIRE(!node->isUniform || !varies, "a uniform node varies");
  return isSubset(domain, node->domain) ? NULL : "a node's domain lacks an axis beneath it";
}

static const char *checkNode(const RowProgram *program, const Node *node) {
  REQUIRE(node->type.ptr && node->location.ptr, "a node has no type or no place");
  bool takesInputs = node->kind == NODE_LOAD || node->kind >= NODE_OP;
  REQUIRE(node->inputCount >= 0 && node->inputCount <= (takesInputs ? MAX_NODE_INPUTS : 0),
          "a node has more inputs than its kind takes");
  REQUIRE(node->kind == NODE_REDUCE ||
              (!node->reduced && (node->kind == NODE_SCAN || !node->spans)),
          "a node that is no reduction has the axes of one");
  for (int i = 0; i < node->inputCount; i++)
    REQUIRE(isOfProgram(program, node->inputs[i]) && node->inputs[i]->id < node->id,
            "an input does not come before its user");
  RETURN_IF_FAULT(checkKind(program, node));
  return checkSets(node);
}

// `blocks` is an axis that the access has and the value does not, or NULL.
static const char *checkOutput(const RowProgram *program, const Node *value, const Access *access,
                               AxisSet axes, const Axis *blocks) {
  REQUIRE(isOfProgram(program, value), "an output's value is no node of the program");
  REQUIRE(access->operand && access->operand->element.ptr == value->type.ptr,
          "an output has no operand of its value's type");
  RETURN_IF_FAULT(checkAccess(program, access));
  REQUIRE(!blocks || blocks->bit, "an axis in use has no bit of its own");
  return accessAxes(access) == (axes | (blocks ? axisBit(blocks) : 0))
             ? NULL
             : "an output's axes are not those of its access";
}

static const char *checkStores(const RowProgram *program, StoreArray stores, const Axis *sharer) {
  for (size_t i = 0; i < stores.count; i++) {
    const Store *store = &stores.items[i];
    RETURN_IF_FAULT(checkOutput(program, store->value, &store->access, store->axes, sharer));
    REQUIRE(isSubset(store->value->varies, store->axes), "a store gives one element many values");
    if (store->access.jump)
      RETURN_IF_FAULT(checkJump(&store->access, store->value->inputs + SCATTER_DISTANCE,
                                store->value->inputCount - SCATTER_DISTANCE));
  }
  return NULL;
}

const char *programFindFault(const RowProgram *program) {
  RETURN_IF_FAULT(checkStores(program, program->stores, NULL));
  bool *isLive = nodeNewMarks(program);
  for (size_t i = 0; i < program->stores.count; i++)
    isLive[program->stores.items[i].value->id] = true;
  for (size_t id = program->nodes.count; id-- > 0;) {
    if (!isLive[id])
      continue;
    const Node *node = program->nodes.items[id];
    RETURN_IF_FAULT(checkNode(program, node));
    for (int i = 0; i < node->inputCount; i++)
      isLive[node->inputs[i]->id] = true;
  }
  return NULL;
}

// Parts

static const char *checkLevels(const Part *part) {
  REQUIRE(part->levelCount >= 0 && part->levelCount <= MAX_LEVELS, "a part has too many levels");
  for (int i = 0; i < part->levelCount; i++) {
    AxisSet outer = i ? part->levels[i - 1] : part->domain;
    REQUIRE(part->levels[i] && isSubset(part->levels[i], outer) &&
                (i < 2 || part->levels[i] != outer),
            "a level does not lie within the one before it, or within the domain");
  }
  return NULL;
}

static bool fitsLevels(const Part *part, const Node *node) {
  if (node->kind == NODE_SCAN)
    return part->levelCount == 1 && part->levels[0] == node->scanned;
  return node->kind != NODE_REDUCE || partHasLevel(part, node->reduced);
}

static const char *checkPartNodes(const RowProgram *program, const Part *part, bool *isListed) {
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    REQUIRE(isOfProgram(program, node) && (!i || part->nodes.items[i - 1]->id < node->id),
            "a part's nodes are not the program's, in order");
    RETURN_IF_FAULT(checkNode(program, node));
    for (int j = 0; j < node->inputCount; j++)
      REQUIRE(isListed[node->inputs[j]->id], "a part lacks a node that it needs");
    REQUIRE(isSubset(node->domain, part->domain), "a node has an axis outside its part's domain");
    isListed[node->id] = true;
  }
  return NULL;
}

static const char *checkAccumulators(const RowProgram *program, const Part *part,
                                     const bool *isListed) {
  REQUIRE(!part->walker == !part->accumulators.count && (part->walker || !part->walked),
          "a part has only one of accumulators and a walker");
  REQUIRE(isSubset(part->walked, part->domain & ~part->levels[0]), "a walked axis is not a row's");
  for (size_t i = 0; i < part->accumulators.count; i++) {
    const Accumulator *sum = &part->accumulators.items[i];
    RETURN_IF_FAULT(
        checkOutput(program, sum->value, &sum->partials, sum->spans & ~part->walked, part->walker));
    REQUIRE(isSubset(sum->value->varies | part->walked, sum->spans),
            "an accumulator does not span its value and the walked axes");
    REQUIRE(isListed[sum->value->id], "a part lacks a node that it needs");
  }
  return NULL;
}

const char *partFindFault(const RowProgram *program, const Part *part) {
  bool *isListed = nodeNewMarks(program);
  RETURN_IF_FAULT(checkAxes(program, part->order, part->domain));
  RETURN_IF_FAULT(checkLevels(part));
  RETURN_IF_FAULT(checkPartNodes(program, part, isListed));
  RETURN_IF_FAULT(checkStores(program, part->stores, part->sharer));
  for (size_t i = 0; i < part->stores.count; i++) {
    const Store *store = &part->stores.items[i];
    REQUIRE(isListed[store->value->id], "a part lacks a node that it needs");
    REQUIRE(isSubset(store->axes, part->domain), "a store has an axis outside its part's domain");
  }
  for (size_t i = 0; i < part->conditions.count; i++) {
    const Node *condition = part->conditions.items[i];
    REQUIRE(isOfProgram(program, condition) && isListed[condition->id] &&
                typeBits(condition->type) == 1,
            "a condition is not an i1 node of its part");
  }
  return checkAccumulators(program, part, isListed);
}

// `writers` has the part that writes each temporary, for the parts before this one.
static const char *checkAmongParts(const Part *part, const Map *writers) {
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    REQUIRE(fitsLevels(part, node), "a reduction is along none of its part's levels");
    if (node->kind != NODE_LOAD || !node->access.operand->isTemporary)
      continue;
    const Part *writer = mapGet(writers, node->access.operand);
    REQUIRE(writer && writer->stage < part->stage,
            "no earlier stage writes a temporary that is read");
  }
  return NULL;
}

const char *partsFindFault(const RowProgram *program, PartArray parts) {
  Map writers = {0};
  for (size_t i = 0; i < parts.count; i++) {
    const Part *part = parts.items[i];
    REQUIRE(!i || parts.items[i - 1]->stage <= part->stage, "the parts are not in order of stage");
    RETURN_IF_FAULT(partFindFault(program, part));
    RETURN_IF_FAULT(checkAmongParts(part, &writers));
    for (size_t j = 0; j < part->stores.count; j++)
      mapSet(program->arena, &writers, part->stores.items[j].access.operand, part);
    for (size_t j = 0; j < part->accumulators.count; j++)
      mapSet(program->arena, &writers, part->accumulators.items[j].partials.operand, part);
  }
  return NULL;
}
