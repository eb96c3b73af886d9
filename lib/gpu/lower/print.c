// norm.print, as calls of CUDA's vprintf, which the simulator has too. It takes a format, and a
// buffer in which each argument here has 8 bytes:
//
//   block (1, 0, 0) thread 5: label 7 0.25
//   block (1, 0, 0) element [2, 40]: label 0.5
#include "lib/gpu/lower/lowering.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

enum { GRID_AXES = 3, MOST_VALUES = 16, SLOT_BYTES = 8 };

static const char printFunction[] = "vprintf";

static void declareFunction(Lowering *l) {
  Builder *b = l->b;
  MlirBlock module = mlirOperationGetBlock(l->function);
  FOR_EACH_OP (op, module) {
    const char *name = opString(op, "sym_name");
    if (!name || strcmp(name, printFunction) != 0)
      continue;
    if (!opIs(op, "llvm.func") || opBlock(op, 0).ptr)
      builderFail(b, "norm.print needs the name @%s, which the module has taken", printFunction);
    return;
  }
  MlirType pointer = codePointerType(l->c, 0);
  MlirType type = mlirLLVMFunctionTypeGet(b->i32, 2, (MlirType[]){pointer, pointer}, false);
  b->at = (InsertionPoint){module, l->function};
  buildOp(b, (OpSpec){.name = "llvm.func",
                      .regions = 1,
                      .attributes = ATTRIBUTES({"sym_name", attributeFromString(b, printFunction)},
                                               {"function_type", mlirTypeAttrGet(type)})});
}

void printDeclare(Lowering *l) {
  if (!opCollect(l->arena, l->original, "norm.print").count)
    return;
  declareFunction(l);
  MlirType variable = codePointerType(l->c, l->primitives->variableAddressSpace);
  MlirValue slots = codeI32(l->c, GRID_AXES + LAYOUT_MAX_RANK + MOST_VALUES);
  l->printBuffer = codePinned(l->c, "llvm.alloca", variable, VALUES(slots),
                              ATTRIBUTES({"elem_type", mlirTypeAttrGet(l->b->i64)},
                                         {"alignment", attributeI64(l->b, SLOT_BYTES)}));
}

typedef struct Print {
  MlirOperation op;
  intptr_t valueCount;
  MlirValue mask;
  MlirValue tile; // Any operand that is one; null if there are only scalars.
  MlirValue format;
} Print;

// Enough digits to tell a type's numbers apart.
static const char *conversionOf(MlirType type) {
  if (!mlirTypeIsAFloat(type))
    return "%lld";
  return typeBits(type) == 64 ? "%.17g" : typeBits(type) == 32 ? "%.9g" : "%.5g";
}

static MlirValue addFormat(Lowering *l, const Print *print) {
  Text text = {0};
  int rank = print->tile.ptr ? typeRank(mlirValueGetType(print->tile)) : 0;
  textAppend(&text, "%s%s", "block (%lld, %lld, %lld) ", rank ? "element [%lld" : "thread %lld");
  for (int d = 1; d < rank; d++)
    textAppend(&text, ", %%lld");
  const char *label = opString(print->op, "label");
  textAppend(&text, "%s:%s", rank ? "]" : "", *label ? " " : "");
  for (; *label; label++)
    textAppend(&text, "%c%s", *label, *label == '%' ? "%" : "");
  for (intptr_t i = 0; i < print->valueCount; i++)
    textAppend(&text, " %s", conversionOf(valueElementType(mlirOperationGetOperand(print->op, i))));
  const char *format = arenaFormat(l->arena, "%s\n", textString(&text));
  textDestroy(&text);
  return addGlobal(l, (GlobalSpec){.suffix = "format",
                                   .addressSpace = GLOBAL_ADDRESS_SPACE,
                                   .bytes = strlen(format) + 1,
                                   .contents = format});
}

/// An i64 or an f64.
static MlirValue argumentOf(Lowering *l, MlirValue operand, int64_t reg) {
  Tile *tile = tileOf(l, operand);
  Element element = tileElement(l, tile, tile->count > 1 ? reg : 0);
  if (mlirTypeIsAFloat(tile->type))
    return codeCast(l->c, "llvm.fpext", floatWiden(l, tile->type, element), l->b->f64);
  return codeResize(l->c, elementValue(l, tile->type, element), l->b->i64,
                    typeBits(tile->type) > 1);
}

static MlirValue genericPointer(Lowering *l, MlirValue pointer) {
  return codeCast(l->c, "llvm.addrspacecast", pointer, codePointerType(l->c, 0));
}

static void printLine(Lowering *l, const Print *print, int64_t reg) {
  Code *c = l->c;
  MlirValue arguments[GRID_AXES + LAYOUT_MAX_RANK + MOST_VALUES];
  size_t count = 0;
  for (int axis = 0; axis < GRID_AXES; axis++)
    arguments[count++] = l->primitives->blockId(c, axis);
  MlirValue owns = noValue;
  if (print->tile.ptr) {
    Distribution tile = distributionOf(print->tile);
    owns = isOwner(l, &tile, false);
    for (int d = 0; d < tile.shape.rank; d++)
      arguments[count++] = elementValue(l, l->b->i32, registerIndex(l, &tile, d, reg));
  } else {
    arguments[count++] = l->threadId;
  }
  for (size_t i = 0; i < count; i++)
    arguments[i] = codeResize(c, arguments[i], l->b->i64, false);
  for (intptr_t i = 0; i < print->valueCount; i++)
    arguments[count++] = argumentOf(l, mlirOperationGetOperand(print->op, i), reg);
  Tile *mask = tileOf(l, print->mask);
  MlirValue isWanted = maskValue(l, mask, mask && mask->count > 1 ? reg : 0);

  Guard guard = codeBeginGuard(c, codeBoth(c, owns, isWanted), noValues);
  for (size_t i = 0; i < count; i++) {
    MlirValue slot = codeAdvanceBytes(c, l->printBuffer, (int64_t)i * SLOT_BYTES);
    codeOp(c, (OpSpec){.name = "llvm.store",
                       .operands = VALUES(arguments[i], slot),
                       .attributes = ATTRIBUTES({"alignment", attributeI64(l->b, SLOT_BYTES)})});
  }
  MlirValue format = genericPointer(l, print->format);
  MlirValue buffer = genericPointer(l, l->printBuffer);
  codePinned(
      c, "llvm.call", l->b->i32, VALUES(format, buffer),
      ATTRIBUTES({"callee", mlirFlatSymbolRefAttrGet(l->b->context, irString(printFunction))},
                 {"operandSegmentSizes", attributeI32Array(l->b, (int32_t[]){2, 0}, 2)},
                 {"op_bundle_sizes", attributeI32Array(l->b, NULL, 0)}));
  codeEndGuard(c, guard, NULL, 0);
}

bool lowerPrint(Lowering *l, MlirOperation op) {
  if (!opIs(op, "norm.print"))
    return false;
  if (!l->isChecked && !l->primitives->prints) {
    builderFail(l->b, "%s cannot print; run the kernel on the device sim:%s", l->chip->name,
                l->chip->name);
    return true;
  }
  Print print = {.op = op, .mask = opOptionalOperand(op, 1)};
  print.valueCount = mlirOperationGetNumOperands(op) - (print.mask.ptr != NULL);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (mlirTypeIsATensor(mlirValueGetType(mlirOperationGetOperand(op, i))))
      print.tile = mlirOperationGetOperand(op, i);
  print.format = addFormat(l, &print);
  int64_t lines = print.tile.ptr ? tileOf(l, print.tile)->count : 1;
  for (int64_t reg = 0; reg < lines; reg++)
    printLine(l, &print, reg);
  return true;
}
