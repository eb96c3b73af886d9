// Two steps of LLVM's NVPTX back end take time that grows with the square of a kernel's length.
// Kernels that are long enough for that to show are respelled so that neither step has cause to.
#include "lib/gpu/backend/job.h"

#include <string.h>

enum { MOST_USES = 256, MOST_COUNTDOWNS = 128 };

// An empty assembly, since LLVM would see through any other copy. ptxas does.
LLVMValueRef ptxBuildCopy(LLVMBuilderRef builder, LLVMValueRef value, unsigned bits) {
  const char *constraints = bits == 32 ? "=r,0" : "=l,0";
  LLVMTypeRef type = LLVMTypeOf(value), signature = LLVMFunctionType(type, &type, 1, false);
  LLVMValueRef assembly = LLVMGetInlineAsm(signature, "", 0, constraints, strlen(constraints),
                                           false, false, LLVMInlineAsmDialectATT, false);
  return LLVMBuildCall2(builder, signature, assembly, &value, 1, "");
}

// All the elements of a loaded vector share one list of uses, which instruction selection searches
// at each of them. So an element with very many uses hands them to copies, a few to each.
static void spreadUses(Job *job, LLVMBuilderRef builder, LLVMValueRef element) {
  unsigned long long bits =
      LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(job->module), LLVMTypeOf(element));
  size_t count = 0;
  for (LLVMUseRef use = LLVMGetFirstUse(element); use; use = LLVMGetNextUse(use))
    count++;
  if (count <= MOST_USES || (bits != 32 && bits != 64))
    return;
  LLVMValueRef *users = ARENA_NEW(&job->arena, LLVMValueRef, count), *next = users, copy = NULL;
  for (LLVMUseRef use = LLVMGetFirstUse(element); use; use = LLVMGetNextUse(use))
    *next++ = LLVMGetUser(use);
  LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(element));
  for (size_t i = 0; i < count; i++) {
    if (i % MOST_USES == 0)
      copy = ptxBuildCopy(builder, element, (unsigned)bits);
    for (unsigned k = 0; k < (unsigned)LLVMGetNumOperands(users[i]); k++)
      if (LLVMGetOperand(users[i], k) == element)
        LLVMSetOperand(users[i], k, copy);
  }
}

// The test that ends a loop when its 32-bit counter reaches zero, or NULL.
static LLVMValueRef findCountdown(LLVMValueRef branch) {
  LLVMValueRef test =
      LLVMIsABranchInst(branch) && LLVMIsConditional(branch) ? LLVMGetCondition(branch) : NULL;
  if (!test || !LLVMIsAICmpInst(test) || LLVMGetICmpPredicate(test) != LLVMIntEQ)
    return NULL;
  LLVMTypeRef word = LLVMInt32TypeInContext(LLVMGetTypeContext(LLVMTypeOf(test)));
  bool repeats = LLVMGetSuccessor(branch, 1) == LLVMGetInstructionParent(branch);
  return repeats && LLVMGetOperand(test, 1) == LLVMConstNull(word) ? test : NULL;
}

// CodeGenPrepare turns each such test into an addition that overflows, and then starts again at the
// top of the kernel. Every exact division has one, so a long kernel's tests look at a copy.
static void hideCountdowns(Job *job, LLVMBuilderRef builder, LLVMValueRef function) {
  ARRAY(LLVMValueRef) tests = {0};
  FOR_EACH_INSTRUCTION (instruction, function)
    if (findCountdown(instruction))
      ARRAY_PUSH(&job->arena, tests, findCountdown(instruction));
  for (size_t i = 0; tests.count > MOST_COUNTDOWNS && i < tests.count; i++) {
    LLVMPositionBuilderBefore(builder, tests.items[i]);
    LLVMSetOperand(tests.items[i], 0, ptxBuildCopy(builder, LLVMGetOperand(tests.items[i], 0), 32));
  }
}

void jobRespellLongKernels(Job *job) {
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(job->context);
  FOR_EACH_FUNCTION (function, job->module) {
    hideCountdowns(job, builder, function);
    FOR_EACH_INSTRUCTION (instruction, function)
      if (LLVMIsAExtractElementInst(instruction))
        spreadUses(job, builder, instruction);
  }
  LLVMDisposeBuilder(builder);
}
