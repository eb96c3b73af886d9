// Choosing the regions of a host's graph.
#include "lib/frontend/outline/regions.h"
#include "lib/support/status.h"

static NormStatus checkNode(const NormNode *node, size_t index) {
  if (node->role < NORM_NODE_HOST || node->role > NORM_NODE_WORK)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "node %zu has the unknown role %d", index,
                            node->role);
  for (size_t i = 0; i < node->operandCount; i++)
    if (node->operands[i] < 0 || (size_t)node->operands[i] >= index)
      return normStatusCreate(NORM_INVALID_ARGUMENT,
                              "node %zu has the operand %d, which is not an earlier node", index,
                              node->operands[i]);
  return normStatusOk();
}

NormStatus normFindRegions(const NormNode *nodes, size_t count, NormRegionTest accepts,
                           void *userData, int32_t *out_regions) {
  if (count >= INT32_MAX)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "a graph of %zu nodes is too large", count);
  for (size_t i = 0; i < count; i++)
    RETURN_IF_FAILED(checkNode(&nodes[i], i));
  regionsFind(nodes, (int32_t)count, accepts, userData, out_regions);
  return normStatusOk();
}
