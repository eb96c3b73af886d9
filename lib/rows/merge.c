// Finds the sums that a reducer with anchors can gather in the same pass as the statistic that they
// are measured from, however a front end wrote them:
//
//   sum(exp(x - max(x)))         becomes   exponentials(x, max(x))
//   sum((x - sum(x) / n)^2)      becomes   deviations(x, sum(1), sum(x))
//
// Every op of a pattern has the type of the sum, which is f32 or wider, so no cast is crossed.
#include "lib/rows/part.h"

typedef struct Merging {
  const bool *marks;
  bool found;
} Merging;

// Whether `node` reduces `x` over the same elements as `sum` has.
static bool reducesAlike(const Node *node, ReduceKind kind, const Node *x, const Node *sum) {
  return node->kind == NODE_REDUCE && node->reduction == kind && node->inputs[0] == x &&
         node->reduced == sum->reduced && node->spans == sum->spans;
}

static Node *asExponentials(RowProgram *program, const Node *sum) {
  INVARIANT(sum->inputCount == 1);
  const Node *term = sum->inputs[0];
  if (!nodeIs(term, OP_EXP) || !nodeIs(term->inputs[0], OP_SUBF))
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
  if (!nodeIs(mean, OP_DIVF) && !nodeIs(mean, OP_MULF))
    return false;
  const Node *factor = mean->inputs[1];
  if (nodeIs(factor, OP_SITOFP) && factor->inputs[0]->kind == NODE_SCALAR)
    return nodeIs(mean, OP_DIVF) && sizeEqual(&program->sizes, factor->inputs[0]->size, count);
  int64_t known = 0;
  if (!sizeIsConstant(&program->sizes, count, &known) || !known)
    return false;
  double wanted = nodeIs(mean, OP_DIVF) ? (double)known : 1 / (double)known;
  return nodeNumber(factor) == (mlirTypeIsAF32(mean->type) ? (float)wanted : wanted);
}

static const Node *squareRootOf(const Node *node) {
  bool isPower = nodeHas(node, OP_RAISES);
  bool isSquare = isPower ? nodeNumber(node->inputs[1]) == 2
                          : nodeIs(node, OP_MULF) && node->inputs[0] == node->inputs[1];
  return isSquare ? node->inputs[0] : NULL;
}

static bool followsReduction(RowProgram *program, const Node *x) {
  bool *marks = nodeNewMarks(program);
  marks[x->id] = true;
  nodeMarkInputs(program, marks);
  for (size_t i = 0; i <= x->id; i++)
    if (marks[i] && (program->nodes.items[i]->reduced || program->nodes.items[i]->scanned))
      return true;
  return false;
}

// The count must be gathered in the same pass as `x`. In the first one, all rows can share it.
static Node *countOf(RowProgram *program, const Node *sum, Node *x) {
  Node count = *sum;
  count.inputs[0] = nodeAddFloat(program, sum->type, sum->location, 1);
  if (followsReduction(program, x)) {
    count.inputs[0] = nodeAddBundle(program, (Node *[]){count.inputs[0], x}, 2, 0);
    count.inputs[0]->varies = x->varies;
    count.inputs[0]->domain = x->domain;
  } else {
    count.varies = 0;
    count.domain = count.spans;
  }
  return nodeAdd(program, count);
}

static Node *asDeviations(RowProgram *program, const Node *sum) {
  INVARIANT(sum->inputCount == 1);
  const Node *difference = squareRootOf(sum->inputs[0]);
  for (int side = 0; side < 2 && difference && nodeIs(difference, OP_SUBF); side++) {
    Node *x = difference->inputs[side], *mean = difference->inputs[1 - side];
    if (!dividesBy(program, mean, axisSetSize(program, sum->reduced)) ||
        !reducesAlike(mean->inputs[0], REDUCE_SUM, x, sum))
      continue;
    Node merged = *sum;
    merged.reduction = REDUCE_DEVIATIONS;
    merged.inputs[0] = x;
    merged.inputs[merged.inputCount++] = countOf(program, sum, x);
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
