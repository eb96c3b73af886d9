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
