// What one part leaves in the workspace for another.
#include "lib/rows/part.h"

Access temporaryAdd(RowProgram *program, const Node *node, AxisArray axes) {
  Axis *joined = axesJoin(program, axes);
  const char *name = arenaFormat(program->arena, "temporary %d", program->temporaryCount++);
  Operand *operand = ARENA_NEW(program->arena, Operand, 1);
  *operand = (Operand){.name = name,
                       .element = node->type,
                       .location = node->location,
                       .isTensor = true,
                       .rank = 1,
                       .sizes = {axisSize(program, joined)},
                       .value = sizeName(&program->sizes, name),
                       .isWritten = true,
                       .isTemporary = true};
  operandPack(program, operand);
  Access access = accessWhole(program, operand, &joined);
  return accessFlatten(program, &access);
}

Node *temporaryLoad(RowProgram *program, Access access) {
  INVARIANT(access.operand->isTemporary);
  return nodeAdd(program, (Node){.kind = NODE_LOAD,
                                 .type = access.operand->element,
                                 .location = access.operand->location,
                                 .access = access});
}
