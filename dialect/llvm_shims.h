// What the back end and the simulator need that the C APIs of MLIR and LLVM lack.
#ifndef NORM_DIALECT_LLVM_SHIMS_H
#define NORM_DIALECT_LLVM_SHIMS_H

#include <llvm-c/Types.h>
#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Translates the llvm, nvvm and rocdl dialects, and leaves verifying to the caller, since MLIR
/// would print what it finds. Returns NULL after reporting an error.
LLVMModuleRef shimTranslateToLLVM(MlirOperation module, LLVMContextRef context);

/// What the translation does first. Call it before threads translate in one context.
void shimRegisterTranslations(MlirContext context);

/// A type that `op` names and LLVM lacks, which the translation would crash on; or a null one.
MlirType shimFindForeignType(MlirOperation op);

/// Bits 64 * `index` and up of an integer constant; 0 past its end.
uint64_t shimConstantWord(LLVMValueRef constant, unsigned index);

/// An integer field of a kernel in an AMD code object's MessagePack metadata; 0 if there is none.
uint64_t shimKernelMetadata(MlirStringRef metadata, const char *kernel, const char *field);

#ifdef __cplusplus
}
#endif

#endif
