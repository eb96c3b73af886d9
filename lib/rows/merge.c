// Finds the sums that a reducer with anchors can gather in the same pass as the statistic that they
// are measured from, however a front end wrote them:
//
//   sum(exp(x - max(x)))         becomes   exponentials(x, max(x))
//   sum((x - sum(x) / n)^2)      becomes   deviations(x, sum(1), sum(x))
//
// Every op of a pattern has the type of the sum, which is f32 or wider, so no cast is crossed.
#include "lib/rows/part.h"

#include <math.h>
#include <string.h>

typedef struct Merging {
  const bool *marks;
  bool found;
} Merging;

static bool isOp(const Node *node, const char *name) {
  return node->kind == NODE_OP && !strcmp(node->opName, name);
}

static double numberOf(const Node *node) {
  if (node->kind != NODE_CONSTANT)
    return NAN;
  return mlirAttributeIsAFloat(node->attribute)
             ? mlirFloatAttrGetValueDouble(node->attribute)
             : (double)mlirIntegerAttrGetValueInt(node->attribute);
}

// Whether `node` reduces `x` over the same elements as `sum` has.
static bool reducesAlike(const Node *node, ReduceKind kind, const Node *x, const Node *sum) {
  return node->kind == NODE_REDUCE && node->reduction == kind && node->inputs[0] == x &&
         node->reduced == sum->reduced && node->spans == sum->spans;
}

static Node *asExponentials(RowProgram *program, const Node *sum) {
  const Node *term = sum->inputs[0];
  if (!isOp(term, "math.exp") || !isOp(term->inputs[0], "arith.subf"))
    return NULL;
  Node *x = term->inputs[0]->inputs[0], *max = term->inputs[0]->inputs[1];
  if (!reducesAlike(max, REDUCE_MAX, x, sum))
    return NULL;
  Node merged = *sum;
  merged.reduction = REDUCE_EXPONENTIALS;
  merged.source = term->source;
  merged.inputs[0] = x;
  merged.inputs[merged.inputCount++] = max;
  return nodeAdd(program, merged);
}

// Whether `mean` divides its first input by `count`, or multiplies it by the rounded reciprocal.
static bool dividesBy(RowProgram *program, const Node *mean, Size count) {
  if (!isOp(mean, "arith.divf") && !isOp(mean, "arith.mulf"))
    return false;
  const Node *factor = mean->inputs[1];
  if (isOp(factor, "arith.sitofp") && factor->inputs[0]->kind == NODE_SCALAR)
    return isOp(mean, "arith.divf") && sizeEqual(&program->sizes, factor->inputs[0]->size, count);
  int64_t known = 0;
  if (!sizeIsConstant(&program->sizes, count, &known) || !known)
    return false;
  double wanted = isOp(mean, "arith.divf") ? (double)known : 1 / (double)known;
  return numberOf(factor) == (mlirTypeIsAF32(mean->type) ? (float)wanted : wanted);
}

static const Node *squareRootOf(const Node *node) {
  bool isPower = isOp(node, "math.powf") || isOp(node, "math.fpowi");
  bool isSquare = isPower ? numberOf(node->inputs[1]) == 2
                          : isOp(node, "arith.mulf") && node->inputs[0] == node->inputs[1];
  return isSquare ? node->inputs[0] : NULL;
}

static Node *asDeviations(RowProgram *program, const Node *sum) {
  const Node *difference = squareRootOf(sum->inputs[0]);
  for (int side = 0; side < 2 && difference && isOp(difference, "arith.subf"); side++) {
    Node *x = difference->inputs[side], *mean = difference->inputs[1 - side];
    if (!dividesBy(program, mean, axisSetSize(program, sum->reduced)) ||
        !reducesAlike(mean->inputs[0], REDUCE_SUM, x, sum))
      continue;
    Node count = *sum, merged = *sum;
    count.inputs[0] = nodeAddFloat(program, sum->type, sum->location, 1);
    count.varies = 0;
    count.domain = count.spans;
    merged.reduction = REDUCE_DEVIATIONS;
    merged.inputs[0] = x;
    merged.inputs[merged.inputCount++] = nodeAdd(program, count);
    merged.inputs[merged.inputCount++] = mean->inputs[0];
    return nodeAdd(program, merged);
  }
  return NULL;
}

static Node *merge(RowProgram *program, const Node *node, Node *copy, void *context) {
  Merging *merging = context;
  if (!merging->marks[node->id] || node->kind != NODE_REDUCE || node->reduction != REDUCE_SUM)
    return copy;
  Node *merged = asExponentials(program, copy);
  merged = merged ? merged : asDeviations(program, copy);
  merging->found |= merged != NULL;
  return merged ? merged : copy;
}

Part *partMergeReductions(RowProgram *program, const Part *part, const bool *marks) {
  Merging merging = {.marks = marks};
  Part *merged = partRewrite(program, part, merge, &merging);
  return merging.found ? merged : NULL;
}
