#include "lib/ir/ops.h"

#include <string.h>

static const ElementOpInfo ops[OP_COUNT] = {
#define ELEMENT_OP(id, name, arity, cost, afn, wide, size, classes, derivative, how)               \
  [id] = {name, arity, cost, afn, wide, size, classes, derivative},
#include "lib/ir/ops.def"
#undef ELEMENT_OP
};

const ElementOpInfo *elementOpInfo(ElementOp op) {
  return &ops[op];
}

ElementOp elementOpNamed(const char *name) {
  for (int op = OP_NONE + 1; op < OP_COUNT; op++)
    if (!strcmp(ops[op].name, name))
      return (ElementOp)op;
  return OP_NONE;
}

ElementOp elementOpCombining(ReduceKind kind, MlirType element) {
  return elementOpNamed(reduceCombiningOp(kind, element));
}
