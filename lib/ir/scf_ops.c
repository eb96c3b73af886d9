#include "lib/ir/scf_ops.h"

MlirOperation beginFor(Builder *b, MlirValue from, MlirValue to, MlirValue step,
                       ValueList initial) {
  MlirValue operands[initial.count + 3];
  MlirType types[initial.count + 1];
  operands[0] = from;
  operands[1] = to;
  operands[2] = step;
  types[0] = mlirValueGetType(from);
  for (size_t i = 0; i < initial.count; i++) {
    operands[i + 3] = initial.items[i];
    types[i + 1] = mlirValueGetType(initial.items[i]);
  }
  MlirOperation loop = buildOp(b, (OpSpec){.name = "scf.for",
                                           .operands = {operands, initial.count + 3},
                                           .results = {types + 1, initial.count},
                                           .regions = 1});
  builderEnterNewBlock(b, loop, 0, (TypeList){types, initial.count + 1});
  return loop;
}

MlirValue forIndex(MlirOperation loop) {
  return mlirBlockGetArgument(opBlock(loop, 0), 0);
}

MlirValue forCarried(MlirOperation loop, size_t position) {
  return mlirBlockGetArgument(opBlock(loop, 0), (intptr_t)position + 1);
}

void forKeepRolled(Builder *b, MlirOperation loop) {
  opSetAttribute(loop, "loop_annotation",
                 attributeParse(b, "#llvm.loop_annotation<unroll = <disable = true>>"));
}

MlirOperation beginIf(Builder *b, MlirValue condition, TypeList results) {
  MlirOperation branch = buildOp(
      b,
      (OpSpec){.name = "scf.if", .operands = VALUES(condition), .results = results, .regions = 2});
  builderEnterNewBlock(b, branch, 0, noTypes);
  return branch;
}

static void buildYield(Builder *b, ValueList yielded) {
  buildOp(b, (OpSpec){.name = "scf.yield", .operands = yielded});
}

void ifKeepApart(Builder *b, MlirOperation branch) {
  opSetAttribute(branch, "norm.apart", attributeUnit(b, true));
}

void beginElse(Builder *b, MlirOperation branch, ValueList yielded) {
  buildYield(b, yielded);
  builderEnterNewBlock(b, branch, 1, noTypes);
}

void endRegion(Builder *b, MlirOperation op, ValueList yielded) {
  buildYield(b, yielded);
  builderSetAfter(b, op);
}

void buildAssert(Builder *b, MlirValue condition, const char *message) {
  buildOp(b, (OpSpec){.name = "cf.assert",
                      .operands = VALUES(condition),
                      .attributes = ATTRIBUTES({"msg", attributeFromString(b, message)})});
}

static intptr_t copyOperandsAndAppend(MlirOperation op, MlirValue last, MlirValue *out_operands) {
  intptr_t count = mlirOperationGetNumOperands(op);
  for (intptr_t i = 0; i < count; i++)
    out_operands[i] = mlirOperationGetOperand(op, i);
  out_operands[count] = last;
  return count + 1;
}

void forExtend(Builder *b, MlirOperation loop, MlirValue initial, MlirValue yielded) {
  size_t count = (size_t)mlirOperationGetNumResults(loop) + 1;
  MlirValue values[count + 3];
  MlirType types[count];
  MlirOperation yield = mlirBlockGetTerminator(opBlock(loop, 0));
  mlirOperationSetOperands(yield, copyOperandsAndAppend(yield, yielded, values), values);
  for (size_t i = 0; i < count; i++)
    types[i] = mlirValueGetType(values[i]);
  copyOperandsAndAppend(loop, initial, values);
  builderSetBefore(b, loop);
  MlirOperation extended = buildOp(
      b, (OpSpec){.name = "scf.for",
                  .operands = {values, count + 3},
                  .results = {types, count},
                  .attributes = ATTRIBUTES({"unsignedCmp", opAttribute(loop, "unsignedCmp")}),
                  .regions = 1});
  mlirRegionTakeBody(mlirOperationGetRegion(extended, 0), mlirOperationGetRegion(loop, 0));
  for (size_t i = 0; i < count; i++)
    values[i] = mlirOperationGetResult(extended, (intptr_t)i);
  opReplace(loop, values);
  builderSetAfter(b, extended);
}

// Operand `first + i` of `op` goes to argument `firstArgument + i` of `block` and to result i of
// `owner`, where those are not null.
static void addEdges(Arena *arena, ValueEdges *edges, MlirOperation op, intptr_t first,
                     MlirBlock block, intptr_t firstArgument, MlirOperation owner) {
  for (intptr_t i = 0; first + i < mlirOperationGetNumOperands(op); i++) {
    MlirValue from = mlirOperationGetOperand(op, first + i);
    if (block.ptr)
      ARRAY_PUSH(arena, *edges, (ValueEdge){from, mlirBlockGetArgument(block, firstArgument + i)});
    if (owner.ptr)
      ARRAY_PUSH(arena, *edges, (ValueEdge){from, mlirOperationGetResult(owner, i)});
  }
}

ValueEdges controlEdges(Arena *arena, OpArray ops) {
  ValueEdges edges = {0};
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i], parent = mlirOperationGetParentOperation(op);
    bool isYield = opIs(op, "scf.yield");
    if (opIs(op, "scf.for"))
      addEdges(arena, &edges, op, 3, opBlock(op, 0), 1, op);
    else if (opIs(op, "scf.while"))
      addEdges(arena, &edges, op, 0, opBlock(op, 0), 0, noOp);
    else if (opIs(op, "scf.condition"))
      addEdges(arena, &edges, op, 1, opBlock(parent, 1), 0, parent);
    else if (isYield && opIs(parent, "scf.for"))
      addEdges(arena, &edges, op, 0, opBlock(parent, 0), 1, parent);
    else if (isYield && opIs(parent, "scf.while"))
      addEdges(arena, &edges, op, 0, opBlock(parent, 0), 0, noOp);
    else if (isYield)
      addEdges(arena, &edges, op, 0, (MlirBlock){0}, 0, parent);
  }
  return edges;
}
