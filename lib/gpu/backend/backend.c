// The back end's stages in order: translate, check, optimize, generate code, assemble or link.
#include "lib/gpu/backend/job.h"

#include "lib/ir/ir.h"

#include <llvm-c/BitWriter.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// The lowering has unrolled and vectorized already, so a short clean-up does what -O3 would.
#define CLEAN_UP                                                                                   \
  "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,correlated-propagation,"    \
  "loop-mssa(licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,adce,simplifycfg),globaldce"

MlirOperation jobFindSource(const Job *job, LLVMValueRef global) {
  FOR_EACH_OP (op, opBlock(job->source, 0)) {
    const char *name = opString(op, "sym_name");
    if (name && !strcmp(name, llvmName(global)))
      return op;
  }
  return noOp;
}

NormStatus jobError(const Job *job, LLVMValueRef place, const char *format, ...) {
  unsigned site = place ? siteOf(place) : 0;
  MlirOperation op = place && !site && LLVMIsAGlobalValue(place) ? jobFindSource(job, place) : noOp;
  if (!mlirOperationIsNull(op))
    site = siteOfLocation(mlirOperationGetLocation(op));
  Text text = {0};
  if (site)
    textAppend(&text, "%s: error: ", siteAt(job->sites, site).location);
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&text, format, arguments);
  va_end(arguments);
  NormStatus status = normStatusCreate(NORM_INVALID_PROGRAM, "%s", textString(&text));
  textDestroy(&text);
  return status;
}

static void registerTargets(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
}

static NormStatus createMachine(Job *job) {
  // LLVM's list of targets belongs to the process.
  static pthread_once_t registered = PTHREAD_ONCE_INIT;
  pthread_once(&registered, registerTargets);
  const Chip *chip = job->chip;
  LLVMTargetRef target;
  if (LLVMGetTargetFromTriple(chip->triple, &target, NULL))
    return normStatusCreate(NORM_UNAVAILABLE, "this LLVM cannot compile for %s", chip->triple);
  LLVMDisposeTargetMachine(job->machine);
  job->machine = LLVMCreateTargetMachine(target, chip->triple, backendCodeTarget(job->code, chip),
                                         chip->llvmFeatures, LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                         LLVMCodeModelDefault);
  return normStatusOk();
}

NormStatus jobKeepEmitted(Job *job, NormCodeFormat format) {
  Text bytes = {0};
  textAppendBytes(&bytes, LLVMGetBufferStart(job->emitted), LLVMGetBufferSize(job->emitted));
  job->code->format = format;
  job->code->size = bytes.length;
  job->code->bytes = textTake(&bytes);
  return job->code->bytes ? normStatusOk() : statusOutOfMemory();
}

// The simulator takes the module as the lowering left it, before LLVM can hide a fault.
static NormStatus emitBitcode(Job *job) {
  llvmAddStrings(job->module, SIMULATOR_METADATA, SIMULATOR_VERSION, job->chip->name);
  sitesWrite(job->sites, job->module);
  job->emitted = LLVMWriteBitcodeToMemoryBuffer(job->module);
  return jobKeepEmitted(job, NORM_CODE_SIMULATOR);
}

// LLVM 22 cannot select some casts to i1: from <2 x i32> for sm_100 and later, and from bf16 for
// AMD. Its optimizer may make them, so they are rewritten last, as a test of the low bit.
static void expandCastToBit(LLVMBuilderRef builder, LLVMValueRef cast) {
  LLVMTypeRef type = LLVMTypeOf(cast);
  bool isVector = type != llvmScalarType(type);
  bool isReal = LLVMIsAFPToSIInst(cast) || LLVMIsAFPToUIInst(cast);
  if (!(isReal || (isVector && LLVMIsATruncInst(cast))) ||
      LLVMGetIntTypeWidth(llvmScalarType(type)) != 1)
    return;
  LLVMPositionBuilderBefore(builder, cast);
  LLVMValueRef source = LLVMGetOperand(cast, 0);
  if (isReal) {
    LLVMTypeRef word = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
    word = isVector ? LLVMVectorType(word, LLVMGetVectorSize(type)) : word;
    source = LLVMBuildFPToSI(builder, source, word, "");
  }
  LLVMValueRef one = LLVMBuildNeg(builder, LLVMConstAllOnes(LLVMTypeOf(source)), "");
  LLVMValueRef low = LLVMBuildAnd(builder, source, one, "");
  LLVMReplaceAllUsesWith(cast, LLVMBuildICmp(builder, LLVMIntEQ, low, one, ""));
}

static void expandCastsToBits(Job *job) {
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(job->context);
  FOR_EACH_FUNCTION (function, job->module)
    FOR_EACH_INSTRUCTION (instruction, function)
      expandCastToBit(builder, instruction);
  LLVMDisposeBuilder(builder);
}

NormStatus jobOptimize(Job *job, const char *morePasses) {
  RETURN_IF_FAILED(jobRunPasses(job, arenaFormat(&job->arena, CLEAN_UP "%s", morePasses)));
  expandCastsToBits(job);
  return normStatusOk();
}

NormStatus jobGenerate(Job *job, LLVMCodeGenFileType type) {
  char *message = NULL;
  if (LLVMTargetMachineEmitToMemoryBuffer(job->machine, job->module, type, &message, &job->emitted))
    textAppend(&job->errors, "%s", message);
  LLVMDisposeMessage(message);
  if (job->errors.length)
    return jobError(job, NULL, "cannot generate code for %s: %s", job->chip->name,
                    textString(&job->errors));
  return normStatusOk();
}

static NormStatus runStages(Job *job, MlirModule module) {
  jmp_buf escape;
  job->arena.onExhausted = &escape;
  if (setjmp(escape))
    return statusOutOfMemory();
  RETURN_IF_FAILED(createMachine(job));
  RETURN_IF_FAILED(jobTranslate(job, module));
  RETURN_IF_FAILED(jobCheck(job));
  RETURN_IF_FAILED(jobPrepareKernels(job));
  if (job->output == BackendSimulator)
    return emitBitcode(job);
  jobResolveLines(job);
  job->code->isExclusive = llvmUsesFeatures(job->module, job->chip->exclusiveFeatures);
  if (job->code->isExclusive)
    RETURN_IF_FAILED(createMachine(job));
  return job->toolchain->emit(job);
}

NormStatus backendCompile(MlirModule module, const Chip *chip, BackendOutput output,
                          BackendCode *out_code) {
  *out_code = (BackendCode){0};
  Job job = {.chip = chip,
             .toolchain = toolchainOf(chip),
             .output = output,
             .keepsLines = opHasAttribute(mlirModuleGetOperation(module), "norm.line_info"),
             .code = out_code,
             .thread = pthread_self()};
  job.context = llvmContextCreate(&job.errors);
  LLVMContextSetDiscardValueNames(job.context, true);
  NormStatus status = runStages(&job, module);
  LLVMDisposeMemoryBuffer(job.emitted);
  LLVMContextDispose(job.context);
  LLVMDisposeTargetMachine(job.machine);
  if (!mlirOperationIsNull(job.source))
    mlirOperationDestroy(job.source);
  textDestroy(&job.errors);
  arenaDestroy(&job.arena);
  if (!normStatusIsOk(status))
    backendCodeDestroy(out_code);
  return status;
}

NormStatus backendCompileForDriver(MlirModule module, const Chip *chip, int driverVersion,
                                   BackendCode *out_code) {
  RETURN_IF_FAILED(backendCompile(module, chip, BackendLoadable, out_code));
  if (backendDriverLoads(out_code, driverVersion))
    return normStatusOk();
  backendCodeDestroy(out_code);
  return backendCompile(module, chip, BackendAssembly, out_code);
}

void backendCodeDestroy(BackendCode *code) {
  for (size_t i = 0; i < code->kernelCount; i++) {
    free((char *)code->kernels[i].sourceName);
    free((char *)code->kernels[i].info.name);
    free((void *)code->kernels[i].info.code);
  }
  free(code->kernels);
  free(code->bytes);
  *code = (BackendCode){0};
}

const BackendKernel *backendCodeFindKernel(const BackendCode *code, MlirStringRef sourceName) {
  for (size_t i = 0; i < code->kernelCount; i++)
    if (irStringIs(sourceName, code->kernels[i].sourceName))
      return &code->kernels[i];
  return NULL;
}
