// Vector clocks: for each agent, a time before which its accesses are known to have happened. A
// grid has too many agents to copy a clock at each fence, so a clock is a tree over the agents'
// numbers that never changes. Two that derive from one share most nodes, and a join skips those.
#include "lib/check/sim/machine.h"

#include <string.h>

enum { DIGIT_BITS = 3, BRANCHES = 1 << DIGIT_BITS };

typedef struct KnowledgeNode {
  union {
    Knowledge children[BRANCHES];
    uint64_t times[BRANCHES]; ///< At level 0.
  };
} KnowledgeNode;

static int topLevel(const Launch *launch) {
  uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  int bits = AGENT_BITS + 64 - __builtin_clzll(blocks | 1);
  return ((bits < 64 ? bits : 64) - 1) / DIGIT_BITS;
}

static size_t digitOf(uint64_t agent, int level) {
  return agent >> level * DIGIT_BITS & (BRANCHES - 1);
}

Time knowledgeTime(const Launch *launch, Knowledge knowledge, uint64_t agent) {
  for (int level = topLevel(launch); knowledge && level > 0; level--)
    knowledge = knowledge->children[digitOf(agent, level)];
  return knowledge ? (Time)knowledge->times[digitOf(agent, 0)] : 0;
}

static Knowledge keep(Arena *arena, const KnowledgeNode *node) {
  return memcpy(ARENA_NEW(arena, KnowledgeNode, 1), node, sizeof *node);
}

static Knowledge set(Arena *arena, Knowledge old, int level, uint64_t agent, Time time) {
  KnowledgeNode node = old ? *old : (KnowledgeNode){0};
  size_t digit = digitOf(agent, level);
  if (level)
    node.children[digit] = set(arena, node.children[digit], level - 1, agent, time);
  else
    node.times[digit] = time;
  return keep(arena, &node);
}

Knowledge knowledgeAdd(const Cluster *cluster, Knowledge knowledge, uint64_t agent, Time time) {
  if (time <= knowledgeTime(cluster->launch, knowledge, agent))
    return knowledge;
  return set(&cluster->worker->arena, knowledge, topLevel(cluster->launch), agent, time);
}

static Knowledge join(Arena *arena, Knowledge a, Knowledge b, int level) {
  if (!a || !b || a == b)
    return a ? a : b;
  KnowledgeNode node;
  for (size_t i = 0; i < BRANCHES; i++) {
    if (level)
      node.children[i] = join(arena, a->children[i], b->children[i], level - 1);
    else
      node.times[i] = a->times[i] > b->times[i] ? a->times[i] : b->times[i];
  }
  if (!memcmp(node.times, a->times, sizeof node.times))
    return a;
  return memcmp(node.times, b->times, sizeof node.times) != 0 ? keep(arena, &node) : b;
}

Knowledge knowledgeJoin(const Cluster *cluster, Knowledge a, Knowledge b) {
  return join(&cluster->worker->arena, a, b, topLevel(cluster->launch));
}
