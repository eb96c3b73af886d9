// Orders a function's blocks: reverse post-order, with each loop's blocks then drawn together.
#include "lib/check/sim/decoder.h"

#include <string.h>

typedef struct Node {
  LLVMBasicBlockRef block;
  ARRAY(struct Node *) predecessors;
  unsigned nextSuccessor;
  size_t position;
  const struct Node *loop; ///< The header of the last loop that was found to hold it.
} Node;

typedef ARRAY(Node *) NodeArray;

static Node *addNode(Arena *arena, Map *nodes, LLVMBasicBlockRef block) {
  Node *node = ARENA_NEW(arena, Node, 1);
  node->block = block;
  mapSet(arena, nodes, block, node);
  return node;
}

// Returns the reachable blocks in reverse post-order.
static NodeArray search(Arena *arena, LLVMValueRef function) {
  size_t capacity = LLVMCountBasicBlocks(function), depth = 0, first = capacity;
  Node **stack = ARENA_NEW(arena, Node *, capacity), **order = ARENA_NEW(arena, Node *, capacity);
  Map nodes = {0};
  stack[depth++] = addNode(arena, &nodes, LLVMGetEntryBasicBlock(function));
  while (depth) {
    Node *node = stack[depth - 1];
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(node->block);
    unsigned count = LLVMGetNumSuccessors(terminator);
    if (node->nextSuccessor == count) {
      order[--first] = stack[--depth];
      continue;
    }
    LLVMBasicBlockRef block = LLVMGetSuccessor(terminator, count - ++node->nextSuccessor);
    Node *successor = mapGet(&nodes, block);
    if (!successor)
      stack[depth++] = successor = addNode(arena, &nodes, block);
    ARRAY_PUSH(arena, successor->predecessors, node);
  }
  return (NodeArray){order + first, capacity - first};
}

// Marks the blocks after `header` that lead back to it, and returns the last one's position.
static size_t markLoop(Node *header, Node **stack) {
  size_t depth = 0, last = header->position;
  stack[depth++] = header;
  while (depth) {
    Node *node = stack[--depth];
    last = node->position > last ? node->position : last;
    for (size_t i = 0; i < node->predecessors.count; i++) {
      Node *predecessor = node->predecessors.items[i];
      if (predecessor->position > header->position && predecessor->loop != header) {
        predecessor->loop = header;
        stack[depth++] = predecessor;
      }
    }
  }
  return last;
}

// Moves the blocks that lie among the loop's, but are not in it, to just after it.
static void gatherLoop(NodeArray order, Node *header, Node **spare) {
  size_t last = markLoop(header, spare), kept = header->position + 1, moved = 0;
  for (size_t i = kept; i <= last; i++) {
    if (order.items[i]->loop == header)
      order.items[kept++] = order.items[i];
    else
      spare[moved++] = order.items[i];
  }
  memcpy((void *)(order.items + kept), (void *)spare, moved * sizeof(Node *));
  for (size_t i = header->position; i <= last; i++)
    order.items[i]->position = i;
}

BlockArray orderBlocks(Arena *arena, LLVMValueRef function) {
  NodeArray order = search(arena, function);
  for (size_t i = 0; i < order.count; i++)
    order.items[i]->position = i;
  Node **spare = ARENA_NEW(arena, Node *, order.count);
  BlockArray blocks = {0};
  for (size_t i = 0; i < order.count; i++) {
    gatherLoop(order, order.items[i], spare);
    ARRAY_PUSH(arena, blocks, order.items[i]->block);
  }
  return blocks;
}
