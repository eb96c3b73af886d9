// norm-number-asserts: gives each assert of a kernel a number, and somewhere to report it.
//
//   norm.kernel @k(%x: !norm.ptr<f32>) { cf.assert %ok, "too large" }
//   norm.entry @f "..." { norm.launch @k grid ["1"] arguments ["x"] }
//
// becomes
//
//   norm.kernel @k(%x: !norm.ptr<f32>, %record: !norm.ptr<i64>, %ticket: i64) {
//     %number = arith.addi %ticket, %c0
//     norm.assert %ok, "too large" report(%record : !norm.ptr<i64>, %number) : i1
//   }
//   norm.entry @f "..." attributes {asserts = ["f.mlir:3:5: too large"]} {
//     norm.launch @k grid ["1"] arguments ["x", "$record", "$ticket"]
//   }
//
// Entries may share kernels, so the numbers run through the whole module.
#include "lib/abi/signature.h"
#include "lib/gpu/tile/passes.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/tile_ops.h"

#include <string.h>

typedef ARRAY(const char *) Messages;

static int64_t numberOf(Pass *pass, Messages *messages, MlirOperation op) {
  Text text = {0};
  irAppendPlace(&text, mlirOperationGetLocation(op));
  const char *message = arenaFormat(pass->arena, "%s: %s", textString(&text), assertMessage(op));
  textDestroy(&text);
  size_t number = 0;
  while (number < messages->count && strcmp(messages->items[number], message) != 0)
    number++;
  if (number == messages->count)
    ARRAY_PUSH(pass->arena, *messages, message);
  return (int64_t)number;
}

// Returns whether the kernel has any.
static bool numberInKernel(Pass *pass, Messages *messages, MlirOperation kernel) {
  Builder *b = pass->builder;
  MlirValue record = noValue, ticket = noValue;
  OpArray ops = opCollect(pass->arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!assertMessage(op) || mlirOperationGetNumOperands(op) > 1)
      continue;
    builderSetBefore(b, op);
    if (!record.ptr) {
      record = mlirBlockAddArgument(opBlock(kernel, 0), pointerTypeGet(b->i64), b->location);
      ticket = mlirBlockAddArgument(opBlock(kernel, 0), b->i64, b->location);
    }
    MlirValue number = buildAdd(b, ticket, buildInt(b, b->i64, numberOf(pass, messages, op)));
    buildElementAssert(b, mlirOperationGetOperand(op, 0), assertMessage(op), record, number);
    mlirOperationDestroy(op);
  }
  return record.ptr != NULL;
}

static Messages stringsOf(Pass *pass, MlirAttribute list) {
  Messages strings = {0};
  for (intptr_t i = 0; list.ptr && i < mlirArrayAttrGetNumElements(list); i++)
    ARRAY_PUSH(pass->arena, strings, attributeString(mlirArrayAttrGetElement(list, i)));
  return strings;
}

static void passRecord(Pass *pass, MlirOperation launch, Messages messages) {
  Builder *b = pass->builder;
  Messages arguments = stringsOf(pass, opAttribute(launch, "arguments"));
  ARRAY_PUSH(pass->arena, arguments, SIGNATURE_FAILURE_RECORD);
  ARRAY_PUSH(pass->arena, arguments, SIGNATURE_FAILURE_TICKET);
  opSetAttribute(launch, "arguments", attributeFromStrings(b, arguments.items, arguments.count));
  opSetAttribute(mlirOperationGetParentOperation(launch), "asserts",
                 attributeFromStrings(b, messages.items, messages.count));
}

static bool run(Pass *pass) {
  OpArray kernels = opCollect(pass->arena, pass->module, "norm.kernel");
  OpArray launches = opCollect(pass->arena, pass->module, "norm.launch");
  Messages messages = {0};
  for (size_t i = 0; i < kernels.count; i++) {
    if (!numberInKernel(pass, &messages, kernels.items[i]))
      continue;
    for (size_t j = 0; j < launches.count; j++)
      if (irStringIs(launchKernelName(launches.items[j]), opString(kernels.items[i], "sym_name")))
        passRecord(pass, launches.items[j], messages);
  }
  return true;
}

const PassInfo numberAssertsPass = {
    "norm-number-asserts", "Give each assert of a kernel a number and a record to report to", run};
