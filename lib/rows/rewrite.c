// Copies of a part in which some nodes are replaced.
#include "lib/rows/verify.h"

static Node *withNewInputs(RowProgram *program, Map *seen, Node *node, Node *const *copies) {
  Node copy = *node;
  bool changed = false;
  for (int i = 0; i < node->inputCount; i++) {
    copy.inputs[i] = copies[node->inputs[i]->id];
    changed |= copy.inputs[i] != node->inputs[i];
  }
  return nodeMerge(program, seen, changed ? nodeAdd(program, copy) : node);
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
  to->conditions = (NodeArray){0};
  for (size_t i = 0; i < from->conditions.count; i++)
    ARRAY_PUSH(program->arena, to->conditions, copies[from->conditions.items[i]->id]);
}

Part *partRewrite(RowProgram *program, const Part *part, Rewrite rewrite, void *context) {
  Part *rewritten = ARENA_NEW(program->arena, Part, 1);
  *rewritten = *part;
  Node **copies = ARENA_NEW(program->arena, Node *, program->nodes.count);
  Map seen = {0};
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *node = part->nodes.items[i];
    copies[node->id] = rewrite(program, node, withNewInputs(program, &seen, node, copies), context);
  }
  copyOutputs(program, part, rewritten, copies);
  partCollectNodes(program, rewritten);
  VERIFY(partFindFault(program, rewritten));
  return rewritten;
}

static Node *addPrefix(RowProgram *program, const Node *node, Node *copy, void *context) {
  (void)context;
  if (node->kind != NODE_SCAN)
    return copy;
  Node scan = *copy, prefix = *copy;
  prefix.kind = NODE_REDUCE;
  prefix.isPrefix = true;
  prefix.isReverse = prefix.isExclusive = false;
  prefix.reduced = scan.scanned;
  prefix.scanned = 0;
  prefix.varies &= ~scan.scanned;
  scan.inputs[scan.inputCount++] = nodeAdd(program, prefix);
  return nodeAdd(program, scan);
}

Part *partAddPrefixes(RowProgram *program, const Part *part) {
  return partRewrite(program, part, addPrefix, NULL);
}
