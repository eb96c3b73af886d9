// Orders a function's blocks: reverse post-order, with each loop's blocks then drawn together.
#include "lib/check/sim/decoder.h"

#include <string.h>

typedef struct FlowBlock {
  LLVMBasicBlockRef block;
  ARRAY(struct FlowBlock *) predecessors;
  unsigned nextSuccessor;
  size_t position;
  const struct FlowBlock *loop; ///< The header of the last loop that was found to hold it.
} FlowBlock;

typedef ARRAY(FlowBlock *) FlowBlockArray;

static FlowBlock *addFlowBlock(Arena *arena, Map *flowBlocks, LLVMBasicBlockRef block) {
  FlowBlock *flowBlock = ARENA_NEW(arena, FlowBlock, 1);
  flowBlock->block = block;
  mapSet(arena, flowBlocks, block, flowBlock);
  return flowBlock;
}

// Returns the reachable blocks in reverse post-order.
static FlowBlockArray search(Arena *arena, LLVMValueRef function) {
  size_t capacity = LLVMCountBasicBlocks(function), depth = 0, first = capacity;
  FlowBlock **stack = ARENA_NEW(arena, FlowBlock *, capacity),
            **order = ARENA_NEW(arena, FlowBlock *, capacity);
  Map flowBlocks = {0};
  stack[depth++] = addFlowBlock(arena, &flowBlocks, LLVMGetEntryBasicBlock(function));
  while (depth) {
    FlowBlock *flowBlock = stack[depth - 1];
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(flowBlock->block);
    unsigned count = LLVMGetNumSuccessors(terminator);
    if (flowBlock->nextSuccessor == count) {
      order[--first] = stack[--depth];
      continue;
    }
    LLVMBasicBlockRef block = LLVMGetSuccessor(terminator, count - ++flowBlock->nextSuccessor);
    FlowBlock *successor = mapGet(&flowBlocks, block);
    if (!successor)
      stack[depth++] = successor = addFlowBlock(arena, &flowBlocks, block);
    ARRAY_PUSH(arena, successor->predecessors, flowBlock);
  }
  return (FlowBlockArray){order + first, capacity - first};
}

// Marks the blocks after `header` that lead back to it, and returns the last one's position.
static size_t markLoop(FlowBlock *header, FlowBlock **stack) {
  size_t depth = 0, last = header->position;
  stack[depth++] = header;
  while (depth) {
    FlowBlock *flowBlock = stack[--depth];
    last = flowBlock->position > last ? flowBlock->position : last;
    for (size_t i = 0; i < flowBlock->predecessors.count; i++) {
      FlowBlock *predecessor = flowBlock->predecessors.items[i];
      if (predecessor->position > header->position && predecessor->loop != header) {
        predecessor->loop = header;
        stack[depth++] = predecessor;
      }
    }
  }
  return last;
}

// Moves the blocks that lie among the loop's, but are not in it, to just after it.
static void gatherLoop(FlowBlockArray order, FlowBlock *header, FlowBlock **spare) {
  size_t last = markLoop(header, spare), kept = header->position + 1, moved = 0;
  for (size_t i = kept; i <= last; i++) {
    if (order.items[i]->loop == header)
      order.items[kept++] = order.items[i];
    else
      spare[moved++] = order.items[i];
  }
  memcpy((void *)(order.items + kept), (void *)spare, moved * sizeof(FlowBlock *));
  for (size_t i = header->position; i <= last; i++)
    order.items[i]->position = i;
}

BlockArray orderBlocks(Arena *arena, LLVMValueRef function) {
  FlowBlockArray order = search(arena, function);
  for (size_t i = 0; i < order.count; i++)
    order.items[i]->position = i;
  FlowBlock **spare = ARENA_NEW(arena, FlowBlock *, order.count);
  BlockArray blocks = {0};
  for (size_t i = 0; i < order.count; i++) {
    gatherLoop(order, order.items[i], spare);
    ARRAY_PUSH(arena, blocks, order.items[i]->block);
  }
  return blocks;
}
