// Finds the first place of a maximum, as norm.argmax is written out:
//
//   min(x == max(x) or isnan(x) ? index : largest)     becomes     first((index, x), max(x))
//
// It then takes one pass. With or without that, its indices are 32-bit if the facts allow.
#include "lib/rows/part.h"

typedef struct Finding {
  AxisSet columns;
  bool merges, found;
} Finding;

static bool isMaximumOf(const Node *max, const Node *x, const Node *min) {
  return max->kind == NODE_REDUCE && max->reduction == REDUCE_MAX && max->inputs[0] == x &&
         max->reduced == min->reduced && max->spans == min->spans;
}

static bool compares(const Node *node, ElementOp op, int64_t predicate) {
  return nodeIs(node, op) && nodePredicate(node) == predicate;
}

// The comparison of an element with the maximum, if `test` says that it attains that.
static const Node *findComparison(const Node *test, const Node *min) {
  const Node *equal = nodeIs(test, OP_ORI) ? test->inputs[0] : test;
  if (!compares(equal, equal == test ? OP_CMPI : OP_CMPF, equal == test ? INT_EQ : FLOAT_OEQ) ||
      !isMaximumOf(equal->inputs[1], equal->inputs[0], min))
    return NULL;
  const Node *other = test->inputs[1], *x = equal->inputs[0];
  return equal == test || (compares(other, OP_CMPF, FLOAT_UNO) && other->inputs[0] == x &&
                           other->inputs[1] == x)
             ? equal
             : NULL;
}

static bool fitsIn32Bits(RowProgram *program, const Node *index) {
  Sizes *sizes = &program->sizes;
  Access access;
  bool isNarrow = false;
  if (!nodeIsAffine(program, index, &access, &isNarrow))
    return false;
  Size last = access.starts[0];
  for (size_t i = 0; i < access.terms.count; i++) {
    const Term *term = &access.terms.items[i];
    last = sizeAdd(sizes, last, sizeMul(sizes, term->axis->size, term->step));
  }
  Range range = sizeRange(sizes, last);
  return range.min >= 0 && range.max <= INT32_MAX;
}

// `added` has the sets of `model`, which are no smaller than its own.
static Node *like(Node *added, const Node *model) {
  added->varies = model->varies;
  added->domain = model->domain;
  return added;
}

static Node *findFirst(RowProgram *program, const Node *node, Node *min, void *context) {
  (void)node;
  Finding *finding = context;
  if (min->kind != NODE_REDUCE || min->reduction != REDUCE_MIN ||
      !nodeIs(min->inputs[0], OP_SELECT))
    return min;
  const Node *select = min->inputs[0], *equal = findComparison(select->inputs[0], min);
  const Node *largest = select->inputs[2];
  if (!equal || largest->kind != NODE_CONSTANT || !mlirTypeIsAInteger(min->type) ||
      mlirIntegerAttrGetValueInt(largest->attribute) != INT64_MAX >> (64 - typeBits(min->type)))
    return min;
  Node *index = select->inputs[1], first = *min;
  bool narrows = typeBits(min->type) == 64 && fitsIn32Bits(program, index) &&
                 sizeRange(&program->sizes, axisSetSize(program, min->reduced)).min > 0;
  if (narrows) {
    first.type = program->builder->i32;
    index = like(nodeAddResize(program, index, first.type), index);
  }
  if (finding->merges && min->reduced == finding->columns) {
    first.reduction = REDUCE_FIRST;
    first.inputs[0] =
        like(nodeAddBundle(program, (Node *[]){index, equal->inputs[0]}, 2, 0), select);
    first.inputs[first.inputCount++] = equal->inputs[1];
  } else if (narrows) {
    Node *none = nodeAddInt(program, first.type, min->location, INT32_MAX);
    first.inputs[0] = like(nodeAddSelect(program, select->inputs[0], index, none), select);
  } else {
    return min;
  }
  finding->found = true;
  return like(nodeAddResize(program, nodeAdd(program, first), min->type), min);
}

Part *partFindFirsts(RowProgram *program, const Part *part, bool merges) {
  Finding finding = {.merges = merges, .columns = part->levels[0]};
  bool hasMinimum = false;
  for (size_t i = 0; i < part->nodes.count; i++)
    hasMinimum |= part->nodes.items[i]->reduced && part->nodes.items[i]->reduction == REDUCE_MIN;
  Part *rewritten = hasMinimum ? partRewrite(program, part, findFirst, &finding) : NULL;
  return finding.found ? rewritten : NULL;
}
