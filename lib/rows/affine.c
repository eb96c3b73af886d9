// Finds the indices that are no more than a strided view, such as `n - 1 - i` or `8 * i + j`.
#include "lib/rows/bounds.h"

enum { MOST_OPS = 64 };

typedef struct Finder {
  RowProgram *program;
  int visits;
  bool isNarrow;
} Finder;

static void addTerm(RowProgram *program, Access *sum, Term term) {
  Term *known = (Term *)accessTerm(sum, term.axis);
  if (known)
    known->step = sizeAdd(&program->sizes, known->step, term.step);
  else
    ARRAY_PUSH(program->arena, sum->terms, term);
}

static void addScaled(RowProgram *program, Access *sum, const Access *index, Size factor) {
  Sizes *sizes = &program->sizes;
  Access flat = accessFlatten(program, index);
  sum->starts[0] = sizeAdd(sizes, sum->starts[0], sizeMul(sizes, flat.starts[0], factor));
  for (const Term *term = flat.terms.items; term != flat.terms.items + flat.terms.count; term++)
    addTerm(program, sum, (Term){term->axis, 0, sizeMul(sizes, term->step, factor)});
}

static bool addNode(Finder *f, Access *sum, const Node *node, Size factor);

static bool addProduct(Finder *f, Access *sum, const Node *node, Size factor) {
  int side = node->inputs[0]->isUniform ? 0 : 1;
  Access scale = accessWhole(f->program, NULL, (Axis *[]){NULL});
  return node->inputs[side]->isUniform && addNode(f, &scale, node->inputs[side], factor) &&
         addNode(f, sum, node->inputs[1 - side], scale.starts[0]);
}

// Sums and products wrap alike in 32 and 64 bits, so a narrow step changes only the upper bits.
static bool addNode(Finder *f, Access *sum, const Node *node, Size factor) {
  Sizes *sizes = &f->program->sizes;
  if (f->visits++ > MOST_OPS || !mlirTypeIsAInteger(node->type) || typeBits(node->type) < 32)
    return false;
  f->isNarrow |= typeBits(node->type) < 64;
  if (node->kind == NODE_INDEX) {
    addScaled(f->program, sum, &node->access, factor);
    return true;
  }
  if (node->kind == NODE_CONSTANT || node->kind == NODE_SCALAR) {
    Size value = node->kind == NODE_SCALAR
                     ? node->size
                     : sizeConstant(sizes, mlirIntegerAttrGetValueInt(node->attribute));
    addScaled(f->program, sum, &(Access){.starts = {value}}, factor);
    return true;
  }
  switch (node->op) {
  case OP_EXTSI:
  case OP_EXTUI:
  case OP_TRUNCI:
    return addNode(f, sum, node->inputs[0], factor);
  case OP_ADDI:
  case OP_SUBI:
    return addNode(f, sum, node->inputs[0], factor) &&
           addNode(f, sum, node->inputs[1],
                   sizeApplyInt(sizes, EXPR_MUL, factor, node->op == OP_ADDI ? 1 : -1));
  case OP_MULI:
    return addProduct(f, sum, node, factor);
  default:
    return false;
  }
}

bool nodeIsAffine(RowProgram *program, const Node *node, Access *out_index, bool *out_isNarrow) {
  Finder finder = {.program = program};
  Sizes *sizes = &program->sizes;
  *out_index = accessWhole(program, NULL, (Axis *[]){NULL});
  if (!addNode(&finder, out_index, node, sizeConstant(sizes, 1)))
    return false;
  out_index->starts[0] = sizeDifference(sizes, out_index->starts[0], sizeConstant(sizes, 0));
  *out_isNarrow = finder.isNarrow;
  return true;
}
