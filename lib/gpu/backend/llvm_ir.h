// What the back end and the simulator both ask of LLVM IR.
#ifndef NORM_GPU_BACKEND_LLVM_IR_H
#define NORM_GPU_BACKEND_LLVM_IR_H

#include "lib/gpu/lower/assembly.h"
#include "lib/support/arena.h"
#include "lib/support/text.h"
#include "lib/target/chip.h"

#include <llvm-c/Core.h> // IWYU pragma: export

/// Both vendors number these alike.
typedef enum AddressSpace {
  SPACE_GENERIC = 0,
  SPACE_GLOBAL = 1,
  SPACE_LOCAL = 3,
  SPACE_CONSTANT = 4,
  SPACE_PRIVATE = 5,
  SPACE_CLUSTER = 7,
} AddressSpace;

/// The metadata that marks bitcode as the simulator's: a format version and the chip's name.
#define SIMULATOR_METADATA "norm.simulator"
#define SIMULATOR_VERSION "1"

#define FOR_EACH_FUNCTION(function, module)                                                        \
  for (LLVMValueRef function = LLVMGetFirstFunction(module); (function);                           \
       (function) = LLVMGetNextFunction(function))
#define FOR_EACH_GLOBAL(global, module)                                                            \
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); (global);                                 \
       (global) = LLVMGetNextGlobal(global))
#define FOR_EACH_INSTRUCTION(instruction, function)                                                \
  for (LLVMValueRef instruction = llvmFirstInstruction(function); (instruction);                   \
       (instruction) = llvmNextInstruction(instruction))
LLVMValueRef llvmFirstInstruction(LLVMValueRef function);
LLVMValueRef llvmNextInstruction(LLVMValueRef instruction);

/// A context whose errors are appended to `errors`, which must outlive it, and never printed.
LLVMContextRef llvmContextCreate(Text *errors);

/// It lives until the value is renamed or destroyed.
const char *llvmName(LLVMValueRef value);
bool llvmIsKernel(LLVMValueRef function);
void llvmSetAttribute(LLVMValueRef function, const char *name, const char *value);
/// Whether an instruction of `function` uses `value`, directly or inside a constant.
bool llvmIsUsedIn(LLVMValueRef value, LLVMValueRef function);
/// A vector's element type; any other type is its own.
LLVMTypeRef llvmScalarType(LLVMTypeRef type);
/// The address space of a pointer, or of a vector of them.
unsigned llvmSpaceOf(LLVMValueRef pointer);

/// Adds a tuple of strings to the named metadata.
void llvmAddStrings(LLVMModuleRef module, const char *name, const char *first, const char *second);
typedef const char *StringPair[2];
/// Copies the named metadata's tuples. What is not a string reads as "".
StringPair *llvmGetStrings(Arena *arena, LLVMModuleRef module, const char *name, size_t *out_count);

/// The row of intrinsics.def for a function, or -1.
int llvmFindIntrinsic(LLVMValueRef function);
bool llvmChipHasIntrinsic(const Chip *chip, int row);
/// Whether the module calls an intrinsic that needs any of these ChipFeature bits.
bool llvmUsesFeatures(LLVMModuleRef module, unsigned features);
/// Whether `call` is one of CUDA's vprintf, with its type.
bool llvmIsPrint(LLVMValueRef call);
/// Which entry of assembly.h a call of inline assembly is, or ASSEMBLY_COUNT.
AssemblyKind llvmFindAssembly(LLVMValueRef call);

#endif
