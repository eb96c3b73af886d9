// LLVM ends the process when it cannot select an instruction, and the llvm level is valid input.
// So this lets through only what both vendors' code generators are known to take.
#include "lib/gpu/backend/job.h"

#include "lib/gpu/lower/primitives.h"

#include <llvm-c/Comdat.h>
#include <string.h>

enum { MAX_PRIVATE_BYTES = 64 * 1024, MAX_VECTOR_ELEMENTS = 4096 };

// Types

static bool hasSpace(const Job *job, unsigned space) {
  if (space == SPACE_CLUSTER)
    return chipHas(job->chip, ChipClusters);
  return space <= SPACE_GLOBAL || (space >= SPACE_LOCAL && space <= SPACE_PRIVATE);
}

static bool isSupportedType(const Job *job, LLVMTypeRef type, bool allowsPointers) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMVoidTypeKind:
  case LLVMLabelTypeKind:
  case LLVMMetadataTypeKind:
  case LLVMHalfTypeKind:
  case LLVMBFloatTypeKind:
  case LLVMFloatTypeKind:
  case LLVMDoubleTypeKind:
    return true;
  case LLVMIntegerTypeKind:
    return LLVMGetIntTypeWidth(type) <= 64 || LLVMGetIntTypeWidth(type) == 128;
  case LLVMPointerTypeKind:
    return allowsPointers && hasSpace(job, LLVMGetPointerAddressSpace(type));
  case LLVMVectorTypeKind:
    return LLVMGetVectorSize(type) <= MAX_VECTOR_ELEMENTS &&
           isSupportedType(job, LLVMGetElementType(type), allowsPointers);
  case LLVMArrayTypeKind:
    return isSupportedType(job, LLVMGetElementType(type), allowsPointers);
  case LLVMStructTypeKind:
    for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
      if (!isSupportedType(job, LLVMStructGetTypeAtIndex(type, i), allowsPointers))
        return false;
    return LLVMTypeIsSized(type);
  default:
    return false;
  }
}

static unsigned integerBits(LLVMValueRef value) {
  LLVMTypeRef type = llvmScalarType(LLVMTypeOf(value));
  return LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 0;
}

// An i128 may be moved about, and may hold the product of two i64.
static bool takesWideIntegers(LLVMOpcode opcode) {
  static const LLVMOpcode opcodes[] = {LLVMLoad, LLVMStore, LLVMBitCast, LLVMPHI, LLVMSelect,
                                       LLVMZExt, LLVMSExt,  LLVMTrunc,   LLVMMul, LLVMLShr};
  for (size_t i = 0; i < COUNT_OF(opcodes); i++)
    if (opcodes[i] == opcode)
      return true;
  return false;
}

static NormStatus checkType(const Job *job, LLVMValueRef instruction, LLVMValueRef value) {
  if (isSupportedType(job, LLVMTypeOf(value), true) &&
      (integerBits(value) <= 64 || takesWideIntegers(LLVMGetInstructionOpcode(instruction))))
    return normStatusOk();
  char *name = LLVMPrintTypeToString(LLVMTypeOf(value));
  NormStatus status =
      jobError(job, instruction, "%s does not support this op on %s", job->chip->name, name);
  LLVMDisposeMessage(name);
  return status;
}

// Operands

static NormStatus checkSpaceCast(const Job *job, LLVMValueRef instruction, LLVMValueRef cast) {
  unsigned from = llvmSpaceOf(LLVMGetOperand(cast, 0)), to = llvmSpaceOf(cast);
  if (from == SPACE_GENERIC || to == SPACE_GENERIC || (from == SPACE_LOCAL && to == SPACE_CLUSTER))
    return normStatusOk();
  return jobError(job, instruction, "no pointer can be cast from address space %u to %u", from, to);
}

static NormStatus checkOperand(const Job *job, LLVMValueRef instruction, LLVMValueRef operand) {
  RETURN_IF_FAILED(checkType(job, instruction, operand));
  if (!LLVMIsAConstant(operand) || LLVMIsAGlobalVariable(operand))
    return normStatusOk();
  if (LLVMIsAGlobalValue(operand) || LLVMIsABlockAddress(operand))
    return jobError(job, instruction, "a kernel cannot take the address of code or of an alias");
  if (LLVMIsAConstantExpr(operand) && LLVMGetConstOpcode(operand) == LLVMAddrSpaceCast)
    RETURN_IF_FAILED(checkSpaceCast(job, instruction, operand));
  for (int i = 0; i < LLVMGetNumOperands(operand); i++)
    RETURN_IF_FAILED(checkOperand(job, instruction, LLVMGetOperand(operand, (unsigned)i)));
  return normStatusOk();
}

// Calls

static bool isValidDpp(const Chip *chip, uint64_t control) {
  uint64_t amount = control & 15;
  switch (control >> 4) {
  case 0x10: // The shifts and the rotation within a row.
  case 0x11:
  case 0x12:
    return amount != 0;
  case 0x13: // The shifts and rotations of the whole wave.
    return amount % 4 == 0 && chipHas(chip, ChipDppRowBroadcast);
  case 0x14: // The mirrors and the row broadcasts.
    return amount < 2 || (amount < 4 && chipHas(chip, ChipDppRowBroadcast));
  case 0x16:
    return chipHas(chip, ChipDppRowShare);
  default:
    return control <= 0xff || control >> 4 == 0x15;
  }
}

// UINT64_MAX if the argument is not a constant.
static uint64_t immediate(LLVMValueRef call, unsigned index) {
  LLVMValueRef value = LLVMGetOperand(call, index);
  return LLVMIsAConstantInt(value) ? LLVMConstIntGetZExtValue(value) : UINT64_MAX;
}

static bool hasValidArguments(const Chip *chip, LLVMValueRef call, const char *name) {
  if (startsWith(name, "llvm.amdgcn.update.dpp"))
    return isValidDpp(chip, immediate(call, 2)) && (immediate(call, 3) | immediate(call, 4)) < 16;
  if (startsWith(name, "llvm.amdgcn.ds.swizzle"))
    return immediate(call, 1) < 0x8100;
  if (startsWith(name, "llvm.amdgcn.cvt.f32."))
    return immediate(call, 1) < 4;
  if (startsWith(name, "llvm.amdgcn.ballot"))
    return integerBits(call) >= (unsigned)chip->lanes;
  if (startsWith(name, "llvm.amdgcn.read"))
    return LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMFloatTypeKind ||
           (LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMIntegerTypeKind &&
            integerBits(call) % 32 == 0);
  if (startsWith(name, "llvm.nvvm.barrier.cta"))
    return immediate(call, 0) < 16;
  return true;
}

static bool isEmptyAsm(const Job *job, LLVMValueRef call, LLVMValueRef assembly) {
  size_t length, textLength;
  const char *constraints = LLVMGetInlineAsmConstraintString(assembly, &length);
  LLVMGetInlineAsmAsmString(assembly, &textLength);
  if (textLength)
    return false;
  if (!length || !strcmp(constraints, "~{memory}"))
    return true;
  LLVMTypeRef word = LLVMInt32TypeInContext(job->context);
  return !strcmp(constraints, primitivesOf(job->chip)->sameRegister) && LLVMTypeOf(call) == word &&
         LLVMTypeOf(LLVMGetOperand(call, 0)) == word;
}

static bool isKnownAsm(const Job *job, LLVMValueRef call) {
  AssemblyKind kind = llvmFindAssembly(call);
  if (kind == ASSEMBLY_KEEP_ORDER)
    return primitivesOf(job->chip) == &nvvmPrimitives;
  return kind != ASSEMBLY_COUNT && chipHas(job->chip, ChipClusters);
}

static NormStatus checkCall(const Job *job, LLVMValueRef call) {
  LLVMValueRef callee = LLVMGetCalledValue(call);
  if (LLVMIsAInlineAsm(callee))
    return isEmptyAsm(job, call, callee) || isKnownAsm(job, call)
               ? normStatusOk()
               : jobError(job, call,
                          "inline assembly must be empty, with at most one i32 operand "
                          "that is tied to its result");
  if (!LLVMIsAFunction(callee))
    return jobError(job, call, "a kernel cannot call through a pointer");
  const char *name = llvmName(callee);
  if (!LLVMIsDeclaration(callee))
    return jobError(job, call, "the call of @%s cannot be inlined", name);
  if (llvmIsPrint(call) && (job->output == BackendSimulator || primitivesOf(job->chip)->prints))
    return normStatusOk();
  if (!LLVMGetIntrinsicID(callee))
    return jobError(job, call, "@%s is not defined, and kernels link no library", name);
  int row = llvmFindIntrinsic(callee);
  if (row < 0)
    return jobError(job, call, "the intrinsic %s is not supported", name);
  if (!llvmChipHasIntrinsic(job->chip, row))
    return jobError(job, call, "%s has no %s", job->chip->name, name);
  if (!hasValidArguments(job->chip, call, name) || LLVMGetNumOperandBundles(call))
    return jobError(job, call, "%s has no %s with these types and operands", job->chip->name, name);
  return normStatusOk();
}

// Memory

static bool hasScope(const Job *job, unsigned scope) {
  const AtomicScope *scopes = job->toolchain->scopes;
  for (size_t i = 0; i < COUNT_OF(job->toolchain->scopes); i++) {
    if (chipHas(job->chip, scopes[i].features) &&
        LLVMGetSyncScopeID(job->context, scopes[i].name, strlen(scopes[i].name)) == scope)
      return true;
  }
  return false;
}

static NormStatus checkAtomic(const Job *job, LLVMValueRef atomic) {
  if (!hasScope(job, LLVMGetAtomicSyncScopeID(atomic)))
    return jobError(job, atomic, "%s has no such synchronization scope", job->chip->name);
  if (LLVMIsAFenceInst(atomic))
    return normStatusOk();
  bool stores = LLVMIsAStoreInst(atomic);
  LLVMValueRef value = LLVMIsALoadInst(atomic) ? atomic : LLVMGetOperand(atomic, stores ? 0 : 1);
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
  uint64_t bits =
      kind == LLVMVectorTypeKind || kind == LLVMPointerTypeKind
          ? 0
          : LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(job->module), LLVMTypeOf(value));
  unsigned space = llvmSpaceOf(LLVMGetOperand(atomic, stores ? 1 : 0));
  if ((bits != 16 && bits != 32 && bits != 64) || LLVMGetAlignment(atomic) < bits / 8 ||
      space == SPACE_PRIVATE || space == SPACE_CONSTANT)
    return jobError(
        job, atomic,
        "atomics need an aligned number of 16, 32 or 64 bits in global or local memory");
  return normStatusOk();
}

static NormStatus checkAlloca(const Job *job, LLVMValueRef allocation) {
  LLVMBasicBlockRef block = LLVMGetInstructionParent(allocation);
  LLVMTypeRef type = LLVMGetAllocatedType(allocation);
  unsigned space = job->toolchain->allocaSpace;
  uint64_t count =
      integerBits(LLVMGetOperand(allocation, 0)) > 64 ? UINT64_MAX : immediate(allocation, 0);
  if (block == LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block)) &&
      llvmSpaceOf(allocation) == space && isSupportedType(job, type, true) &&
      LLVMGetAlignment(allocation) <= 256 && count <= MAX_PRIVATE_BYTES &&
      LLVMABISizeOfType(LLVMGetModuleDataLayout(job->module), type) <=
          MAX_PRIVATE_BYTES / (count ? count : 1))
    return normStatusOk();
  return jobError(job, allocation,
                  "an alloca must be in the entry block and address space %u, with a constant size "
                  "of at most %d bytes",
                  space, MAX_PRIVATE_BYTES);
}

static NormStatus checkAccess(const Job *job, LLVMValueRef access, LLVMValueRef value) {
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
  unsigned bits = integerBits(value);
  if (kind == LLVMStructTypeKind || kind == LLVMArrayTypeKind ||
      (kind == LLVMVectorTypeKind && (bits % 8 || bits & (bits - 1))))
    return jobError(job, access, "an access moves a scalar, or a vector of 8- to 128-bit elements");
  return normStatusOk();
}

static NormStatus checkOpcode(const Job *job, LLVMValueRef instruction) {
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMCall:
    return checkCall(job, instruction);
  case LLVMAlloca:
    return checkAlloca(job, instruction);
  case LLVMAddrSpaceCast:
    return checkSpaceCast(job, instruction, instruction);
  case LLVMLoad:
    return checkAccess(job, instruction, instruction);
  case LLVMStore:
    if (llvmSpaceOf(LLVMGetOperand(instruction, 1)) == SPACE_CONSTANT)
      return jobError(job, instruction, "a store to constant memory");
    return checkAccess(job, instruction, LLVMGetOperand(instruction, 0));
  case LLVMFRem:
    return jobError(job, instruction, "llvm.frem is not exact on every chip; use arith.remf");
  case LLVMIndirectBr:
  case LLVMInvoke:
  case LLVMCallBr:
  case LLVMVAArg:
  case LLVMResume:
  case LLVMLandingPad:
    return jobError(job, instruction, "a kernel cannot use this op");
  default:
    return normStatusOk();
  }
}

static NormStatus checkInstruction(const Job *job, LLVMValueRef instruction) {
  RETURN_IF_FAILED(checkType(job, instruction, instruction));
  int count = LLVMGetNumOperands(instruction) - (LLVMIsACallInst(instruction) ? 1 : 0);
  for (int i = 0; i < count; i++)
    RETURN_IF_FAILED(checkOperand(job, instruction, LLVMGetOperand(instruction, (unsigned)i)));
  RETURN_IF_FAILED(checkOpcode(job, instruction));
  return LLVMIsAtomic(instruction) ? checkAtomic(job, instruction) : normStatusOk();
}

// Kernels and globals

static bool fitsSlot(const Job *job, LLVMValueRef function, unsigned index) {
  static const char *const byMemory[] = {"byval", "byref", "inreg"};
  for (size_t i = 0; i < COUNT_OF(byMemory); i++)
    if (LLVMGetEnumAttributeAtIndex(
            function, index + 1, LLVMGetEnumAttributeKindForName(byMemory[i], strlen(byMemory[i]))))
      return false;
  LLVMValueRef parameter = LLVMGetParam(function, index);
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(parameter));
  if (kind == LLVMPointerTypeKind)
    return llvmSpaceOf(parameter) <= SPACE_GLOBAL;
  return kind != LLVMVectorTypeKind && kind != LLVMArrayTypeKind && kind != LLVMStructTypeKind &&
         isSupportedType(job, LLVMTypeOf(parameter), false) && integerBits(parameter) <= 64;
}

static NormStatus checkKernel(const Job *job, LLVMValueRef function) {
  if (LLVMGetFunctionCallConv(function) != job->toolchain->kernelConvention)
    return jobError(job, function, "@%s is not a kernel for %s, which takes %s.kernel",
                    llvmName(function), job->chip->name, job->toolchain->dialect);
  if (LLVMGetTypeKind(LLVMGetReturnType(LLVMGlobalGetValueType(function))) != LLVMVoidTypeKind ||
      LLVMGetGC(function) || LLVMGetComdat(function) || LLVMHasPersonalityFn(function))
    return jobError(job, function, "a kernel has no result, collector, comdat or personality");
  for (unsigned i = 0; i < LLVMCountParams(function); i++)
    if (!fitsSlot(job, function, i))
      return jobError(job, function,
                      "parameter %u of @%s is not a global pointer or a number of at most 64 bits",
                      i, llvmName(function));
  FOR_EACH_INSTRUCTION (instruction, function)
    RETURN_IF_FAILED(checkInstruction(job, instruction));
  return normStatusOk();
}

static bool isValidGlobal(const Job *job, LLVMValueRef global) {
  LLVMValueRef initializer = LLVMGetInitializer(global);
  LLVMTypeRef type = LLVMGlobalGetValueType(global);
  unsigned space = llvmSpaceOf(global);
  if (LLVMIsThreadLocal(global) || LLVMGetComdat(global) ||
      LLVMGetLinkage(global) == LLVMAppendingLinkage ||
      !isSupportedType(job, type, space == SPACE_LOCAL))
    return false;
  if (space == SPACE_LOCAL)
    return !initializer || LLVMIsUndef(initializer);
  return (space == SPACE_GLOBAL || space == SPACE_CONSTANT) && initializer &&
         LLVMIsGlobalConstant(global);
}

NormStatus jobCheck(Job *job) {
  if (LLVMGetFirstGlobalAlias(job->module) || LLVMGetFirstGlobalIFunc(job->module))
    return jobError(job, NULL, "a module of kernels cannot have aliases or ifuncs");
  FOR_EACH_GLOBAL (global, job->module)
    if (!isValidGlobal(job, global))
      return jobError(job, global,
                      "@%s must be local memory with no initial value, or constant numbers in "
                      "address space 1 or 4",
                      llvmName(global));
  FOR_EACH_FUNCTION (function, job->module)
    if (llvmIsKernel(function))
      RETURN_IF_FAILED(checkKernel(job, function));
  return normStatusOk();
}
