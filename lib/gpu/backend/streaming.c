// LLVM's NVPTX back end ignores `nontemporal`, so such 16-byte accesses to global memory become
// inline assembly that keeps them out of the first-level cache.
#include "lib/gpu/backend/job.h"

#include <string.h>

enum { WORDS = 4 };

static bool hasMetadata(const Job *job, LLVMValueRef access, const char *name) {
  return LLVMGetMetadata(access,
                         LLVMGetMDKindIDInContext(job->context, name, (unsigned)strlen(name)));
}

static bool isStreaming(const Job *job, LLVMValueRef access, LLVMValueRef value,
                        LLVMValueRef pointer) {
  return hasMetadata(job, access, "nontemporal") && llvmSpaceOf(pointer) == SPACE_GLOBAL &&
         LLVMGetTypeKind(llvmScalarType(LLVMTypeOf(value))) != LLVMPointerTypeKind &&
         LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(job->module), LLVMTypeOf(value)) ==
             32ULL * WORDS &&
         LLVMGetAlignment(access) >= 4 * WORDS && !LLVMGetVolatile(access) && !LLVMIsAtomic(access);
}

static LLVMValueRef callAssembly(LLVMBuilderRef builder, const char *text, const char *constraints,
                                 LLVMTypeRef result, LLVMValueRef *operands, unsigned count) {
  LLVMTypeRef types[1 + WORDS];
  for (unsigned i = 0; i < count; i++)
    types[i] = LLVMTypeOf(operands[i]);
  LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
  LLVMValueRef assembly =
      LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints), true, false,
                       LLVMInlineAsmDialectATT, false);
  return LLVMBuildCall2(builder, type, assembly, operands, count, "");
}

static void replaceLoad(const Job *job, LLVMBuilderRef builder, LLVMValueRef load) {
  LLVMTypeRef word = LLVMInt32TypeInContext(job->context);
  LLVMTypeRef words =
      LLVMStructTypeInContext(job->context, (LLVMTypeRef[]){word, word, word, word}, WORDS, false);
  const char *text = hasMetadata(job, load, "invariant.load")
                         ? "ld.global.nc.L1::no_allocate.v4.b32 {$0, $1, $2, $3}, [$4];"
                         : "ld.global.L1::no_allocate.v4.b32 {$0, $1, $2, $3}, [$4];";
  LLVMValueRef pointer = LLVMGetOperand(load, 0);
  LLVMValueRef loaded = callAssembly(builder, text, "=r,=r,=r,=r,l,~{memory}", words, &pointer, 1);
  LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(word, WORDS));
  for (unsigned i = 0; i < WORDS; i++)
    vector = LLVMBuildInsertElement(builder, vector, LLVMBuildExtractValue(builder, loaded, i, ""),
                                    LLVMConstInt(word, i, false), "");
  LLVMReplaceAllUsesWith(load, LLVMBuildBitCast(builder, vector, LLVMTypeOf(load), ""));
}

static void replaceStore(const Job *job, LLVMBuilderRef builder, LLVMValueRef store) {
  LLVMTypeRef word = LLVMInt32TypeInContext(job->context);
  LLVMValueRef operands[1 + WORDS] = {LLVMGetOperand(store, 1)};
  LLVMValueRef vector =
      LLVMBuildBitCast(builder, LLVMGetOperand(store, 0), LLVMVectorType(word, WORDS), "");
  for (unsigned i = 0; i < WORDS; i++)
    operands[1 + i] = LLVMBuildExtractElement(builder, vector, LLVMConstInt(word, i, false), "");
  callAssembly(builder, "st.global.L1::no_allocate.v4.b32 [$0], {$1, $2, $3, $4};",
               "l,r,r,r,r,~{memory}", LLVMVoidTypeInContext(job->context), operands, 1 + WORDS);
}

static void replaceIfStreaming(const Job *job, LLVMBuilderRef builder, LLVMValueRef access) {
  LLVMPositionBuilderBefore(builder, access);
  if (LLVMIsALoadInst(access) && isStreaming(job, access, access, LLVMGetOperand(access, 0)))
    replaceLoad(job, builder, access);
  else if (LLVMIsAStoreInst(access) &&
           isStreaming(job, access, LLVMGetOperand(access, 0), LLVMGetOperand(access, 1)))
    replaceStore(job, builder, access);
  else
    return;
  LLVMInstructionEraseFromParent(access);
}

void jobSpellStreaming(Job *job) {
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(job->context);
  FOR_EACH_FUNCTION (function, job->module) {
    for (LLVMValueRef next = llvmFirstInstruction(function); next;) {
      LLVMValueRef instruction = next;
      next = llvmNextInstruction(instruction);
      replaceIfStreaming(job, builder, instruction);
    }
  }
  LLVMDisposeBuilder(builder);
}
