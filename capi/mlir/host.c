// Registration and compiling for a host's MLIR.
#include "norm/Mlir.h"

#include "lib/driver/options.h"
#include "lib/driver/passes.h"
#include "lib/driver/program.h"

void normRegisterDialects(MlirDialectRegistry registry) {
  unitRegisterDialects(registry);
}

void normRegisterPasses(void) {
  passesRegister();
}

NormStatus normPassManagerAddPipeline(MlirOpPassManager manager, const NormCompileOptions *options,
                                      NormEmitKind stage) {
  NormCompileOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &own, options));
  RETURN_IF_FAILED(optionsCheck(&own));
  if (stage != NORM_EMIT_TILE && stage != NORM_EMIT_LLVM)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "a pipeline ends at NORM_EMIT_TILE or NORM_EMIT_LLVM");
  mlirOpPassManagerAddOwnedPass(manager, passesCreateSetOptions(&own));
  passesAddForHost(manager, stage == NORM_EMIT_TILE ? STAGE_TILE : STAGE_LLVM);
  return normStatusOk();
}

NormStatus normProgramCreateFromModule(MlirModule module, const NormProgramOptions *options,
                                       NormProgram **out_program) {
  *out_program = NULL;
  Text bytecode = {0};
  mlirOperationWriteBytecode(mlirModuleGetOperation(module), irAppendToText, &bytecode);
  NormStatus status = bytecode.failed ? statusOutOfMemory()
                                      : programCreateFromSource(bytecode.data, bytecode.length,
                                                                true, options, out_program);
  textDestroy(&bytecode);
  return status;
}
