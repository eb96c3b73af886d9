#include "lib/ir/pass.h"

#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/GPU.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/NVVM.h>
#include <mlir-c/Dialect/ROCDL.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>

#include "dialect/dialect.h"
#include "dialect/host_shims.h"

const Chip *passChip(const Pass *pass) {
  const char *name = opString(pass->module, "norm.target");
  const Chip *chip = chipFind(name);
  MlirLocation location = mlirOperationGetLocation(pass->module);
  if (!name)
    irError(location, "the module needs a norm.target attribute, which --target sets: one of %s",
            chipNames());
  else if (!chip)
    irError(location, "unknown target '%s'; the known ones are %s", name, chipNames());
  return chip;
}

static bool runUntilExhausted(const PassInfo *info, Pass *pass) {
  jmp_buf onExhausted;
  pass->arena->onExhausted = &onExhausted;
  bool succeeded = false;
  if (setjmp(onExhausted))
    irError(mlirOperationGetLocation(pass->module), "%s ran out of host memory", info->name);
  else
    succeeded = info->run(pass);
  pass->arena->onExhausted = NULL;
  return succeeded;
}

bool passRun(const PassInfo *info, MlirOperation module) {
  return passRunWith(info, module, NULL);
}

bool passRunWith(const PassInfo *info, MlirOperation module, void *context) {
  Arena arena = {0};
  Builder builder = builderCreate(mlirOperationGetContext(module));
  builder.location = mlirOperationGetLocation(module);
  Pass pass = {module, &arena, &builder, context};
  bool succeeded = runUntilExhausted(info, &pass);
  arenaDestroy(&arena);
  return succeeded && !builder.failed;
}

static void ignore(void *info) {
  (void)info;
}

static void *share(void *info) {
  return info;
}

static void runExternal(MlirOperation module, MlirExternalPass pass, void *info) {
  if (!passRun(info, module))
    mlirExternalPassSignalFailure(pass);
}

// The last few dialects are only for passes that build a host's code.
enum { HOST_DIALECTS = 3 };

static MlirPass create(const PassInfo *info, bool forHost) {
  MlirDialectHandle dialects[] = {
      mlirGetDialectHandle__norm__(),
      mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__math__(),
      mlirGetDialectHandle__func__(),
      mlirGetDialectHandle__scf__(),
      mlirGetDialectHandle__cf__(),
      mlirGetDialectHandle__tensor__(),
      mlirGetDialectHandle__llvm__(),
      mlirGetDialectHandle__nvvm__(),
      mlirGetDialectHandle__rocdl__(),
      mlirGetDialectHandle__gpu__(),
      mlirGetDialectHandle__memref__(),
      mlirGetDialectHandle__shim_bufferization__(),
  };
  MlirExternalPassCallbacks callbacks = {
      .construct = ignore, .destruct = ignore, .clone = share, .run = runExternal};
  return mlirCreateExternalPass(mlirTypeIDCreate(info), irString(info->name), irString(info->name),
                                irString(info->summary), irString("builtin.module"),
                                (intptr_t)COUNT_OF(dialects) - (forHost ? 0 : HOST_DIALECTS),
                                dialects, callbacks, (void *)info);
}

MlirPass passCreate(const PassInfo *info) {
  return create(info, false);
}

MlirPass passCreateForHost(const PassInfo *info) {
  return create(info, true);
}
