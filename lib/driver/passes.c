#include "lib/driver/passes.h"

#include "dialect/dialect.h"
#include "dialect/options_pass.h"
#include "lib/driver/options.h"
#include "lib/frontend/autodiff/autodiff.h"
#include "lib/frontend/decompose/passes.h"
#include "lib/frontend/linalg/passes.h"
#include "lib/frontend/outline/outline.h"
#include "lib/frontend/source/passes.h"
#include "lib/gpu/backend/toolchain.h"
#include "lib/gpu/emit/passes.h"
#include "lib/gpu/lower/passes.h"
#include "lib/gpu/schedule/passes.h"
#include "lib/gpu/tile/passes.h"
#include "lib/math/passes.h"
#include "lib/rows/passes.h"

#include <pthread.h>

static bool isRowProgram(MlirOperation module) {
  return passesRun(module, STAGE_SIGNATURE) == NORM_OK;
}

static bool runOutline(Pass *pass) {
  return outlineModule(pass, isRowProgram);
}

static const PassInfo outlinePass = {
    "norm-outline", "Move each row program of a larger function into a function of its own",
    runOutline};

typedef struct Step {
  const PassInfo *pass;
  Stage stage;
  NormStatusCode failure; // What it means when this pass fails.
} Step;

static const Step steps[] = {
    {&outlinePass, STAGE_NONE, NORM_INVALID_PROGRAM},
    {&outlinedToGpuPass, STAGE_NONE, NORM_INVALID_PROGRAM},
    {&markHostPass, STAGE_NONE, NORM_INVALID_PROGRAM},
    {&differentiatePass, STAGE_NONE, NORM_INVALID_PROGRAM},
    {&inlineHelpersPass, STAGE_SIGNATURE, NORM_INVALID_PROGRAM},
    {&fromLinalgPass, STAGE_SIGNATURE, NORM_INVALID_PROGRAM},
    {&decomposePass, STAGE_SIGNATURE, NORM_INVALID_PROGRAM},
    {&inferSignaturePass, STAGE_SIGNATURE, NORM_INVALID_PROGRAM},
    {&schedulePass, STAGE_TILE, NORM_DOES_NOT_FIT},
    {&emitTilePass, STAGE_TILE, NORM_INVALID_PROGRAM},
    {&numberAssertsPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
    {&assignLayoutsPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
    {&checkLimitsPass, STAGE_LLVM, NORM_DOES_NOT_FIT},
    {&expandConversionsPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
    {&expandReductionsPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
    {&placeBarriersPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
    {&placeBuffersPass, STAGE_LLVM, NORM_DOES_NOT_FIT},
    {&expandMathPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
    {&lowerToLlvmPass, STAGE_LLVM, NORM_INVALID_PROGRAM},
};

static MlirPass createFromInfo(const void *info) {
  return info == &outlinedToGpuPass ? passCreateForHost(info) : passCreate(info);
}

static bool recordOptions(MlirOperation module, const NormCompileOptions *options) {
  return irReport(mlirOperationGetLocation(module),
                  optionsRecord(module, options, optionsDefaultChip(NORM_EMIT_NONE)));
}

MlirPass passesCreateSetOptions(const NormCompileOptions *options) {
  return shimCreateOptionsPass(recordOptions, options);
}

static MlirPass createSetOptions(const void *options) {
  return passesCreateSetOptions(options);
}

static void addPassesToTile(MlirOpPassManager manager) {
  passesAddForHost(manager, STAGE_TILE);
}

static void addPassesToLlvm(MlirOpPassManager manager) {
  passesAddForHost(manager, STAGE_LLVM);
}

static void registerOnce(void) {
  static const NormCompileOptions noOptions = {0};
  shimRegisterPass(createSetOptions, &noOptions);
  shimRegisterPipeline("norm-to-tile", "Compile row programs to tile kernels", recordOptions,
                       addPassesToTile);
  shimRegisterPipeline("norm-to-llvm", "Compile row programs and tile kernels to the llvm dialect",
                       recordOptions, addPassesToLlvm);
  for (size_t i = 0; i < COUNT_OF(steps); i++)
    shimRegisterPass(createFromInfo, steps[i].pass);
}

void passesRegister(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, registerOnce);
}

Stage passesStageOf(NormEmitKind kind) {
  return kind == NORM_EMIT_GRAPH  ? STAGE_SIGNATURE
         : kind == NORM_EMIT_TILE ? STAGE_TILE
                                  : STAGE_LLVM;
}

void passesAdd(MlirOpPassManager manager, Stage last) {
  for (size_t i = 0; i < COUNT_OF(steps); i++)
    if (steps[i].stage <= last)
      mlirOpPassManagerAddOwnedPass(manager, passCreate(steps[i].pass));
}

void passesAddForHost(MlirOpPassManager manager, Stage last) {
  mlirOpPassManagerAddOwnedPass(manager, passCreate(&inlineHelpersPass));
  mlirOpPassManagerAddOwnedPass(manager, passCreate(&markHostPass));
  passesAdd(manager, last);
}

// Loading a dialect takes as long as a pass does, so each stage loads only what it builds.
void passesLoadDialects(MlirOperation module, Stage last) {
  static const char *const common[] = {"norm", "arith", "math", "func", "scf", "cf", "tensor"};
  MlirContext context = mlirOperationGetContext(module);
  for (size_t i = 0; i < COUNT_OF(common); i++)
    mlirContextGetOrLoadDialect(context, irString(common[i]));
  const Chip *chip = chipFind(opString(module, "norm.target"));
  if (last == STAGE_LLVM && chip) {
    mlirContextGetOrLoadDialect(context, irString("llvm"));
    mlirContextGetOrLoadDialect(context, irString(toolchainOf(chip)->dialect));
  }
}

NormStatusCode passesRun(MlirOperation module, Stage last) {
  passesLoadDialects(module, last);
  for (size_t i = 0; i < COUNT_OF(steps); i++)
    if (steps[i].stage <= last && !(passRun(steps[i].pass, module) && mlirOperationVerify(module)))
      return steps[i].failure;
  return NORM_OK;
}

// The executable's builder checks what an entry says.
static bool verifyKernels(MlirOperation module) {
  FOR_EACH_OP (op, opBlock(module, 0))
    if (!opIs(op, "norm.entry") && !mlirOperationVerify(op))
      return false;
  return true;
}

NormStatusCode passesRunAfterSignature(MlirOperation module, Stage last) {
  if (last == STAGE_SIGNATURE)
    return NORM_OK;
  passesLoadDialects(module, last);
  if (!passRun(&scheduleAndEmitPass, module))
    return NORM_DOES_NOT_FIT;
  bool isChecked = opHasAttribute(module, "norm.checked");
  if (!(isChecked ? mlirOperationVerify(module) : verifyKernels(module)))
    return NORM_INVALID_PROGRAM;
  if (last == STAGE_TILE)
    return NORM_OK;
  for (size_t i = 0; i < COUNT_OF(steps); i++)
    if (steps[i].stage == STAGE_LLVM &&
        !(passRun(steps[i].pass, module) && (!isChecked || verifyKernels(module))))
      return steps[i].failure;
  return isChecked || verifyKernels(module) ? NORM_OK : NORM_INVALID_PROGRAM;
}
