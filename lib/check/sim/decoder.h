// The state and helpers that turn one LLVM function into a Program.
#ifndef NORM_CHECK_SIM_DECODER_H
#define NORM_CHECK_SIM_DECODER_H

#include "lib/check/sim/program.h"
#include "lib/gpu/backend/llvm_ir.h"
#include "lib/support/map.h"

#include <llvm-c/Target.h>

/// The scalars of a value, in order. An i128 has two, low half first.
typedef struct Leaves {
  Register *items;
  size_t count;
} Leaves;

typedef struct Decoder {
  Arena *arena;   ///< For the program.
  Arena *scratch; ///< Both jump out when memory runs out, and so does decoderRefuse.
  NormStatus *refusal;
  LLVMTargetDataRef layout;
  Program *program;
  Map values; ///< From an LLVM value to its Leaves.
  size_t registerCount;
  uint32_t site; ///< Of the instruction at hand.
  Register zero;
} Decoder;

/// Stops decoding: the simulator cannot run `what`.
_Noreturn void decoderRefuse(Decoder *decoder, const char *what);

// decode_values.c

/// The bits of a scalar, or of each element of a vector.
unsigned decoderBits(Decoder *decoder, LLVMTypeRef type);
size_t decoderLeafCount(LLVMTypeRef type);
Leaves decoderGet(Decoder *decoder, LLVMValueRef value);
/// One leaf of an operand. A scalar stands for any leaf.
Register decoderOperand(Decoder *decoder, LLVMValueRef user, unsigned operand, size_t leaf);
/// Gives `value` leaves, which the caller fills in.
Leaves decoderDefine(Decoder *decoder, LLVMValueRef value);
Register decoderConstant(Decoder *decoder, uint64_t bits);
Register decoderNewRegister(Decoder *decoder);
/// Places the local memory that the function uses.
void decoderPlaceLocals(Decoder *decoder, LLVMValueRef function);

/// Appends an instruction whose results are new registers. The pointer lasts until the next one.
Instruction *emitInstruction(Decoder *decoder, SimOpcode opcode, size_t resultCount,
                             const Register *operands, size_t operandCount);
/// These three give a constant where the operands are constants.
Register emitLanes(Decoder *decoder, LaneFunction *function, const Register operands[3],
                   uint64_t detail);
Register emitUnary(Decoder *decoder, LaneOp op, Register a, uint64_t detail);
Register emitBinary(Decoder *decoder, LaneOp op, Register a, Register b, uint64_t detail);
Register emitSelect(Decoder *decoder, Register condition, Register ifTrue, Register ifFalse);
/// `bits` bits of `word`, from bit `first` up.
Register emitField(Decoder *decoder, Register word, unsigned first, unsigned bits);

// decode_arithmetic.c

/// Decodes an instruction or a constant expression that neither touches memory nor branches.
void decodeExpression(Decoder *decoder, LLVMValueRef value, LLVMOpcode opcode);
/// These three apply a LaneOp to each element of the leading operands.
void decodeInteger(Decoder *decoder, LLVMValueRef value, int op);
void decodeReal(Decoder *decoder, LLVMValueRef value, int op);
void decodeToInteger(Decoder *decoder, LLVMValueRef value, int op);
/// Defines `value` as its first operand's leaves from `start` on.
Leaves decodeCopy(Decoder *decoder, LLVMValueRef value, size_t start);
Register emitReal(Decoder *decoder, LaneOp op, LLVMTypeRef type, Register operands[3]);

// decode_calls.c

void decodeCall(Decoder *decoder, LLVMValueRef call);

// block_order.c

typedef ARRAY(LLVMBasicBlockRef) BlockArray;
/// The reachable blocks, in the order that program.h describes.
BlockArray orderBlocks(Arena *arena, LLVMValueRef function);

#endif
