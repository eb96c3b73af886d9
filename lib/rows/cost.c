// What a node costs: its row of the op table, read for its types, flags and inputs.
#include "lib/rows/program.h"
#include "lib/rows/reducer.h"

#include <math.h>

enum {
  SHARED_DIVISION_COST = 5, // A product with the reciprocal, its correction, and a check of both.
  RANDOM_COST = 12,         // Ten rounds of two wide products and two xors, for four elements.
  COMBINER_COST = 3,        // For each value of a state.
  SMALL_EXPONENT = 4,       // Up to here lib/math multiplies.
};

static int tableCost(ElementOp op, bool isWide, bool isApproximate) {
  const ElementOpInfo *info = elementOpInfo(op);
  return isWide ? info->wideCost : isApproximate ? info->approximateCost : info->cost;
}

static bool hasCheapDivisor(const Node *node) {
  const Node *divisor = node->inputs[1];
  return divisor->kind == NODE_CONSTANT ||
         (mlirTypeIsAFloat(node->type) && divisor->varies != node->varies);
}

static int opCost(const Node *node, bool isWide, bool isApproximate) {
  int cost = tableCost(node->op, isWide, isApproximate);
  if (nodeHas(node, OP_DIVIDES) && hasCheapDivisor(node))
    return cost > SHARED_DIVISION_COST ? SHARED_DIVISION_COST : 1;
  double exponent = nodeHas(node, OP_RAISES) ? nodeNumber(node->inputs[1]) : NAN;
  if (!(fabs(exponent) <= SMALL_EXPONENT) || exponent != trunc(exponent))
    return cost;
  int products = fabs(exponent) > 2 ? 2 : fabs(exponent) > 1;
  return products + (exponent < 0 ? tableCost(OP_DIVF, isWide, false) : 0);
}

// An anchored sum subtracts its centre, and adds up the squares or the exponentials of that.
static int reductionCost(const Node *node, bool isWide, bool isApproximate) {
  if (nodeIsCombined(node))
    return COMBINER_COST;
  if (node->reduction == REDUCE_LOGSUMEXP)
    return tableCost(OP_EXP, isWide, false) + tableCost(OP_LOG1P, isWide, false);
  int cost =
      tableCost(elementOpCombining(reducerOf(node->reduction).adds, node->type), isWide, false);
  if (node->inputCount > 1)
    cost += tableCost(OP_SUBF, isWide, false);
  if (node->reduction == REDUCE_EXPONENTIALS)
    cost += tableCost(OP_EXP, isWide, isApproximate);
  return cost;
}

int nodeCost(const Node *node) {
  if (node->kind == NODE_RANDOM)
    return RANDOM_COST;
  if (node->kind != NODE_OP && !node->spans)
    return 0;
  bool isWide = typeBits(node->type) == 64 || typeBits(node->inputs[0]->type) == 64;
  bool isApproximate = node->source.ptr && (opFastMath(node->source) & FAST_MATH_AFN);
  if (node->kind == NODE_OP)
    return opCost(node, isWide, isApproximate);
  // A scan combines each element with those of its thread, with those before, and with a carry.
  return reductionCost(node, isWide, isApproximate) * (node->kind == NODE_SCAN ? 3 : 1);
}
