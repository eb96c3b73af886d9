// Takes one side of each shortcut. The quick side of
//
//   y = (x * shortcut(isSound, 1, factor)) * shortcut(isSound, rstd, carefulRstd)
//
// is y = x * rstd, under the condition isSound.
#include "lib/rows/part.h"

#include <string.h>

enum { CONDITION, QUICK, CAREFUL };

static bool isNumber(const Node *node, double number) {
  return node->kind == NODE_CONSTANT && mlirAttributeIsAFloat(node->attribute) &&
         mlirFloatAttrGetValueDouble(node->attribute) == number;
}

// Whether an op leaves its first input as it is, now that a shortcut has become `second`.
static bool changesNothing(const Node *node, const Node *second) {
  if (node->inputCount != 2 || !nodeIsShortcut(node->inputs[1]))
    return false;
  return (!strcmp(node->opName, "arith.mulf") && isNumber(second, 1)) ||
         (!strcmp(node->opName, "arith.subf") && isNumber(second, 0));
}

static Node *withNewInputs(RowProgram *program, Map *seen, Node *node, Node *const *copies) {
  Node copy = *node;
  bool changed = false;
  for (int i = 0; i < node->inputCount; i++) {
    copy.inputs[i] = copies[node->inputs[i]->id];
    changed |= copy.inputs[i] != node->inputs[i];
  }
  if (changesNothing(node, copy.inputs[1]))
    return copy.inputs[0];
  return nodeMerge(program, seen, changed ? nodeAdd(program, copy) : node);
}

static void addCondition(RowProgram *program, Part *part, Node *condition) {
  for (size_t i = 0; i < part->conditions.count; i++)
    if (part->conditions.items[i] == condition)
      return;
  ARRAY_PUSH(program->arena, part->conditions, condition);
}

static void copyOutputs(RowProgram *program, const Part *from, Part *to, Node *const *copies) {
  to->stores = (StoreArray){0};
  for (size_t i = 0; i < from->stores.count; i++) {
    ARRAY_PUSH(program->arena, to->stores, from->stores.items[i]);
    to->stores.items[i].value = copies[from->stores.items[i].value->id];
  }
  to->accumulators.count = 0;
  to->accumulators.items = NULL;
  for (size_t i = 0; i < from->accumulators.count; i++) {
    ARRAY_PUSH(program->arena, to->accumulators, from->accumulators.items[i]);
    to->accumulators.items[i].value = copies[from->accumulators.items[i].value->id];
  }
}

Part *partResolveShortcuts(RowProgram *program, const Part *part, const bool *isQuick) {
  Part *resolved = ARENA_NEW(program->arena, Part, 1);
  *resolved = *part;
  Node **copies = ARENA_NEW(program->arena, Node *, program->nodes.count);
  Map seen = {0};
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *node = part->nodes.items[i];
    bool takesQuick = isQuick && isQuick[node->id];
    if (takesQuick)
      addCondition(program, resolved, copies[node->inputs[CONDITION]->id]);
    copies[node->id] = nodeIsShortcut(node) ? copies[node->inputs[takesQuick ? QUICK : CAREFUL]->id]
                                            : withNewInputs(program, &seen, node, copies);
  }
  copyOutputs(program, part, resolved, copies);
  partCollectNodes(program, resolved);
  return resolved;
}
