// Respells what ptxas 13.0 is known to compile wrongly. The simulator cannot show these faults,
// so the tests look at the PTX.
#include "lib/gpu/backend/job.h"

enum { MOST_MOVES = 8 };

// Whether it may come down to a move between registers.
static bool onlyMoves(LLVMValueRef value) {
  return LLVMIsABitCastInst(value) || LLVMIsAExtractElementInst(value) ||
         LLVMIsAInsertElementInst(value) || LLVMIsAShuffleVectorInst(value) ||
         LLVMIsASelectInst(value) || LLVMIsAPHINode(value) || LLVMIsAFreezeInst(value) ||
         LLVMIsAUnaryOperator(value) ||
         (LLVMIsACallInst(value) && LLVMIsAInlineAsm(LLVMGetCalledValue(value)));
}

// Where the bits of a `mul.f32` go to an integer product with a constant, or to a shift, ptxas may
// regroup the two as if they were of one type. It leaves a `mul.rn.f32` alone.
static void roundProductsBehind(LLVMBuilderRef builder, LLVMValueRef user, int depth) {
  for (int i = 0; depth && i < LLVMGetNumOperands(user); i++) {
    LLVMValueRef value = LLVMGetOperand(user, (unsigned)i);
    if (onlyMoves(value))
      roundProductsBehind(builder, value, depth - 1);
    if (LLVMGetInstructionOpcode(value) != LLVMFMul || !LLVMGetFastMathFlags(value))
      continue;
    // The C API can add flags, but not take them away.
    LLVMPositionBuilderBefore(builder, value);
    LLVMReplaceAllUsesWith(
        value, LLVMBuildFMul(builder, LLVMGetOperand(value, 0), LLVMGetOperand(value, 1), ""));
  }
}

static bool isCopySign(LLVMValueRef instruction) {
  return LLVMIsAIntrinsicInst(instruction) &&
         startsWith(llvmName(LLVMGetCalledValue(instruction)), "llvm.copysign.");
}

static void copySignAsBits(LLVMBuilderRef builder, LLVMValueRef call, unsigned bits) {
  LLVMTypeRef type = LLVMTypeOf(call);
  LLVMTypeRef word = LLVMIntTypeInContext(LLVMGetTypeContext(type), bits);
  word = type == llvmScalarType(type) ? word : LLVMVectorType(word, LLVMGetVectorSize(type));
  LLVMPositionBuilderBefore(builder, call);
  LLVMValueRef sign =
      LLVMBuildBitCast(builder, LLVMBuildFNeg(builder, LLVMConstNull(type), ""), word, "");
  LLVMValueRef x = LLVMBuildBitCast(builder, LLVMGetOperand(call, 0), word, "");
  LLVMValueRef y = LLVMBuildBitCast(builder, LLVMGetOperand(call, 1), word, "");
  LLVMValueRef joined = LLVMBuildOr(builder, LLVMBuildAnd(builder, x, LLVMConstNot(sign), ""),
                                    LLVMBuildAnd(builder, y, sign, ""), "");
  LLVMReplaceAllUsesWith(call, LLVMBuildBitCast(builder, joined, type, ""));
}

// LLVM makes a 16-bit copysign a select of 16-bit values. ptxas packs two of those into a register,
// and if that spills, it stores the low half for both. LLVM also moves a wider copysign behind a
// narrowing cast, unless it is hidden.
static void respellCopySign(const Job *job, LLVMBuilderRef builder, LLVMValueRef call) {
  LLVMTypeRef type = LLVMTypeOf(call), scalar = llvmScalarType(type);
  unsigned bits = (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(job->module), scalar);
  if (bits == 16 || type != scalar) {
    copySignAsBits(builder, call, bits);
    return;
  }
  LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(call));
  LLVMValueRef copy = ptxBuildCopy(builder, call, bits);
  LLVMReplaceAllUsesWith(call, copy);
  LLVMSetOperand(copy, 0, call);
}

void jobAvoidPtxasFaults(Job *job) {
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(job->context);
  FOR_EACH_FUNCTION (function, job->module)
    FOR_EACH_INSTRUCTION (instruction, function) {
      LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
      if (opcode == LLVMMul || opcode == LLVMShl)
        roundProductsBehind(builder, instruction, MOST_MOVES);
      else if (isCopySign(instruction))
        respellCopySign(job, builder, instruction);
    }
  LLVMDisposeBuilder(builder);
}
