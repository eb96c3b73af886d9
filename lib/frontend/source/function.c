#include "lib/frontend/source/function.h"

#include "dialect/dialect.h"
#include "dialect/host_shims.h"
#include "lib/frontend/source/diagnostics.h"
#include "lib/frontend/source/limits.h"
#include "lib/frontend/source/passes.h"
#include "lib/ir/tile_ops.h"

#include <mlir-c/Pass.h>
#include <mlir-c/Transforms.h>

#include <pthread.h>
#include <string.h>

static bool isEntry(MlirOperation op) {
  return opIs(op, "norm.entry");
}

static bool isFunction(MlirOperation op) {
  return isEntry(op) ||
         (opIs(op, "func.func") && opBlock(op, 0).ptr && !opHasAttribute(op, "norm.host"));
}

bool functionIsPublic(MlirOperation op) {
  const char *visibility = opString(op, "sym_visibility");
  return isFunction(op) && (!visibility || strcmp(visibility, "public") == 0) && !shimIsHelper(op);
}

static MlirOperation findOnly(MlirOperation module, bool (*matches)(MlirOperation op)) {
  MlirOperation found = noOp;
  FOR_EACH_OP (op, opBlock(module, 0)) {
    if (matches(op) && found.ptr)
      return noOp;
    if (matches(op))
      found = op;
  }
  return found;
}

static MlirOperation findNamed(MlirOperation module, MlirStringRef name) {
  FOR_EACH_OP (op, opBlock(module, 0))
    if (isFunction(op) && irStringIs(name, opString(op, "sym_name")))
      return op;
  return noOp;
}

static MlirOperation findDefault(MlirOperation module) {
  bool (*const rules[])(MlirOperation) = {isEntry, functionIsPublic, isFunction};
  for (size_t i = 0; i < COUNT_OF(rules); i++) {
    MlirOperation found = findOnly(module, rules[i]);
    if (found.ptr)
      return found;
  }
  return findNamed(module, irString("main"));
}

static NormStatus describeMissing(MlirOperation module, const char *name) {
  Text names = {0};
  FOR_EACH_OP (op, opBlock(module, 0))
    if (isFunction(op))
      textAppend(&names, "%s%s", names.length ? ", " : "", opString(op, "sym_name"));
  NormStatus status;
  if (names.length == 0)
    status = normStatusCreate(NORM_INVALID_PROGRAM, "there is no func.func and no norm.entry");
  else if (name)
    status = normStatusCreate(NORM_INVALID_ARGUMENT, "no function is named '%s'; there are: %s",
                              name, textString(&names));
  else
    status = normStatusCreate(NORM_INVALID_ARGUMENT,
                              "there are several functions, so one must be named (--function): %s",
                              textString(&names));
  textDestroy(&names);
  return diagnosticsLocate(status, mlirOperationGetLocation(module));
}

NormStatus functionFind(MlirOperation module, const char *name, MlirOperation *out_function) {
  *out_function = name ? findNamed(module, irString(name + (name[0] == '@'))) : findDefault(module);
  return out_function->ptr ? normStatusOk() : describeMissing(module, name);
}

MlirOperation functionGetReference(MlirOperation function) {
  if (!isEntry(function))
    return function;
  MlirAttribute reference = opAttribute(function, "reference");
  if (!reference.ptr || !mlirAttributeIsASymbolRef(reference))
    return noOp;
  MlirOperation found = findNamed(mlirOperationGetParentOperation(function),
                                  mlirSymbolRefAttrGetRootReference(reference));
  return isEntry(found) ? noOp : found;
}

static MlirWalkResult noteCall(MlirOperation op, void *found) {
  if (!opIs(op, "func.call"))
    return MlirWalkResultAdvance;
  *(MlirOperation *)found = op;
  return MlirWalkResultInterrupt;
}

static MlirOperation findCall(MlirOperation root) {
  MlirOperation call = noOp;
  mlirOperationWalk(root, noteCall, &call, MlirWalkPreOrder);
  return call;
}

static void discard(MlirStringRef text, void *data) {
  (void)text;
  (void)data;
}

static bool inlineCalls(MlirOperation module) {
  if (!limitsAllowInlining(module))
    return false;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, mlirRegisterTransformsInliner);
  MlirPassManager manager = mlirPassManagerCreate(mlirOperationGetContext(module));
  // The inliner's default is to canonicalize, which would change what the author wrote.
  MlirStringRef pipeline = irString("builtin.module(inline{default-pipeline=})");
  bool succeeded = mlirLogicalResultIsSuccess(mlirParsePassPipeline(
                       mlirPassManagerGetAsOpPassManager(manager), pipeline, discard, NULL)) &&
                   mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, module));
  mlirPassManagerDestroy(manager);
  return succeeded;
}

static bool inlineHelpers(MlirOperation module) {
  return passRun(&inlineHelpersPass, module);
}

bool functionInlineCalls(MlirOperation function) {
  if (isEntry(function) && !inlineHelpers(mlirOperationGetParentOperation(function)))
    return false;
  MlirOperation program = functionGetReference(function);
  if (!program.ptr || !findCall(program).ptr)
    return true;
  // The inliner erases private functions that nothing calls.
  opSetAttribute(program, "sym_visibility", noAttribute);
  return inlineCalls(mlirOperationGetParentOperation(function));
}

static bool hasCallInRowProgram(MlirOperation module) {
  FOR_EACH_OP (op, opBlock(module, 0))
    if (isFunction(op) && findCall(op).ptr)
      return true;
  return false;
}

bool functionsKeepCompiled(MlirOperation module) {
  if (!inlineHelpers(module) || (hasCallInRowProgram(module) && !inlineCalls(module)))
    return false;
  FOR_EACH_OP (entry, opBlock(module, 0)) {
    MlirOperation reference = isEntry(entry) ? functionGetReference(entry) : noOp;
    if (reference.ptr)
      opSetAttribute(reference, "norm.is_reference", opAttribute(entry, "reference"));
    if (isEntry(entry))
      opSetAttribute(entry, "reference", noAttribute);
  }
  FOR_EACH_OP (op, opBlock(module, 0))
    if (opHasAttribute(op, "norm.is_reference"))
      mlirOperationDestroy(op);
  return true;
}

static bool launches(MlirOperation function, MlirOperation kernel) {
  FOR_EACH_OP (op, opBlock(function, 0))
    if (opIs(op, "norm.launch") && irStringIs(launchKernelName(op), opString(kernel, "sym_name")))
      return true;
  return false;
}

static bool isKernel(MlirOperation op) {
  return opIs(op, "norm.kernel") || (opIs(op, "llvm.func") && opHasAttribute(op, "norm.threads"));
}

void functionIsolate(MlirOperation function) {
  // A call that is left could not be inlined. Its callee stays, so that the call itself is refused.
  bool keepsCallees = findCall(function).ptr != NULL;
  FOR_EACH_OP (op, mlirOperationGetBlock(function)) {
    bool isOtherFunction = (isEntry(op) || (shimOpIsFunction(op) && !opInDialect(op, "llvm"))) &&
                           !mlirOperationEqual(op, function);
    if ((isOtherFunction && !keepsCallees) || (isKernel(op) && !launches(function, op)))
      mlirOperationDestroy(op);
  }
  if (isEntry(function))
    opSetAttribute(function, "reference", noAttribute);
}
