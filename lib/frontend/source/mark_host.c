// norm-mark-host: in a host's module, says which functions norm's passes must leave alone.
//
//   func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> { tosa.abs ... }
//
// becomes
//
//   func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {norm.host} { tosa.abs ... }
//
// A function is norm's if it has one of norm's ops, or if it gives tensors and has either facts
// or only ops of the dialects that row programs are written in.
#include "lib/frontend/source/passes.h"

#include <string.h>

static bool mayBeInRowProgram(MlirOperation op) {
  static const char *const dialects[] = {"arith", "math", "tensor", "linalg"};
  static const char *const heavyOps[] = {"matmul", "matvec", "vecmat", "conv", "pool", "contract"};
  for (size_t i = 0; i < COUNT_OF(heavyOps); i++)
    if (opInDialect(op, "linalg") && strstr(opName(op), heavyOps[i]))
      return false;
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    if (opInDialect(op, dialects[i]))
      return true;
  return opIs(op, "func.return") || opIs(op, "cf.assert");
}

static bool givesTensors(MlirOperation function) {
  MlirType type = mlirTypeAttrGetValue(opAttribute(function, "function_type"));
  return mlirFunctionTypeGetNumResults(type) > 0 &&
         mlirTypeIsATensor(mlirFunctionTypeGetResult(type, 0));
}

static bool isOurs(Pass *pass, MlirOperation function) {
  if (opHasAttribute(function, "norm.host") || !opBlock(function, 0).ptr)
    return false;
  if (opHasAttribute(function, "norm.facts") && givesTensors(function))
    return true;
  bool isPlain = givesTensors(function);
  OpArray ops = opCollect(pass->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    if (opInDialect(ops.items[i], "norm"))
      return true;
    isPlain &= mlirOperationEqual(ops.items[i], function) || mayBeInRowProgram(ops.items[i]);
  }
  return isPlain;
}

// A row program becomes a norm.entry, which nothing in the module can call.
static bool checkCalls(Pass *pass) {
  OpArray calls = opCollect(pass->arena, pass->module, "func.call");
  MlirSymbolTable symbols = mlirSymbolTableCreate(pass->module);
  bool isValid = true;
  for (size_t i = 0; i < calls.count && isValid; i++) {
    MlirStringRef name = mlirSymbolRefAttrGetRootReference(opAttribute(calls.items[i], "callee"));
    MlirOperation callee = mlirSymbolTableLookup(symbols, name);
    if (callee.ptr && !opHasAttribute(callee, "norm.host"))
      isValid = irError(mlirOperationGetLocation(calls.items[i]),
                        "this calls the row program '%.*s'; to launch it from here, run "
                        "norm-outline and norm-outlined-to-gpu, or else mark it norm.host",
                        (int)name.length, name.data);
  }
  mlirSymbolTableDestroy(symbols);
  return isValid;
}

static bool run(Pass *pass) {
  FOR_EACH_OP (op, opBlock(pass->module, 0))
    if (opIs(op, "func.func") && !isOurs(pass, op))
      opSetAttribute(op, "norm.host", attributeUnit(pass->builder, true));
  return checkCalls(pass);
}

const PassInfo markHostPass = {"norm-mark-host", "Mark the functions that are not row programs",
                               run};
