// Arithmetic, comparisons, casts, addresses and the rearranging of vectors. Rearranging costs
// nothing at run time: the result's leaves are its operands' registers.
#include "lib/check/sim/decoder.h"

static LLVMTypeRef operandType(LLVMValueRef value, unsigned operand) {
  return LLVMTypeOf(LLVMGetOperand(value, operand));
}

static LLVMTypeKind scalarKind(LLVMTypeRef type) {
  return LLVMGetTypeKind(llvmScalarType(type));
}

// The bits of an element that fits one register.
static unsigned narrowBits(Decoder *decoder, LLVMTypeRef type) {
  unsigned bits = decoderBits(decoder, type);
  if (bits > 64)
    decoderRefuse(decoder, "this operation on more than 64 bits");
  return bits;
}

static void gather(Decoder *decoder, LLVMValueRef value, LaneOp op, size_t leaf, Register out[3]) {
  for (int i = 0; i < 3; i++)
    out[i] = i < laneOpInfo(op)->arity ? decoderOperand(decoder, value, (unsigned)i, leaf)
                                       : decoder->zero;
}

// Integers

void decodeInteger(Decoder *decoder, LLVMValueRef value, int op) {
  unsigned bits = narrowBits(decoder, LLVMTypeOf(value));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register operands[3];
    gather(decoder, value, op, i, operands);
    bool divides = op == LANE_UDIV || op == LANE_UREM || op == LANE_SDIV || op == LANE_SREM;
    if (divides)
      emitInstruction(decoder, SIM_CHECK_DIVISOR, 0, &operands[1], 1);
    result.items[i] = emitLanes(decoder, laneOpInfo(op)->function, operands, bits);
  }
}

// A product of 64-bit integers is an i128 that is multiplied, shifted and truncated.
static void decodeWideProduct(Decoder *decoder, LLVMValueRef value) {
  Leaves a = decoderGet(decoder, LLVMGetOperand(value, 0));
  Leaves b = decoderGet(decoder, LLVMGetOperand(value, 1));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i += 2) {
    result.items[i] = emitBinary(decoder, LANE_MUL, a.items[i], b.items[i], 64);
    Register high = emitBinary(decoder, LANE_MUL_HIGH, a.items[i], b.items[i], 0);
    for (size_t k = 0; k < 2; k++) {
      Register cross = emitBinary(decoder, LANE_MUL, a.items[i + k], b.items[i + 1 - k], 64);
      high = emitBinary(decoder, LANE_ADD, high, cross, 64);
    }
    result.items[i + 1] = high;
  }
}

static void decodeWideShift(Decoder *decoder, LLVMValueRef value) {
  Leaves a = decoderGet(decoder, LLVMGetOperand(value, 0));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i += 2) {
    Register amount = decoderOperand(decoder, value, 1, i);
    Register far = emitField(decoder, amount, 6, 1);
    Register near = emitField(decoder, amount, 0, 6);
    Register high = emitBinary(decoder, LANE_LSHR, a.items[i + 1], near, 64);
    Register low = emitLanes(decoder, laneOpInfo(LANE_FSHR)->function,
                             (Register[]){a.items[i + 1], a.items[i], near}, 64);
    result.items[i] = emitSelect(decoder, far, high, low);
    result.items[i + 1] = emitSelect(decoder, far, decoder->zero, high);
  }
}

static Register emitUntagged(Decoder *decoder, Register value, LLVMTypeRef type) {
  bool isPointer = scalarKind(type) == LLVMPointerTypeKind;
  return isPointer ? emitUnary(decoder, LANE_MASK, value, lowBits(POINTER_TAG_SHIFT)) : value;
}

static void decodeIntegerComparison(Decoder *decoder, LLVMValueRef value) {
  static const struct {
    LaneOp op;
    unsigned left; ///< The operand that goes on the left.
  } forms[] = {
      [LLVMIntEQ] = {LANE_EQUAL, 0},        [LLVMIntNE] = {LANE_UNEQUAL, 0},
      [LLVMIntULT] = {LANE_BELOW, 0},       [LLVMIntUGT] = {LANE_BELOW, 1},
      [LLVMIntULE] = {LANE_NOT_ABOVE, 0},   [LLVMIntUGE] = {LANE_NOT_ABOVE, 1},
      [LLVMIntSLT] = {LANE_LESS, 0},        [LLVMIntSGT] = {LANE_LESS, 1},
      [LLVMIntSLE] = {LANE_NOT_GREATER, 0}, [LLVMIntSGE] = {LANE_NOT_GREATER, 1},
  };
  LLVMIntPredicate predicate = LLVMGetICmpPredicate(value);
  LLVMTypeRef type = operandType(value, 0);
  unsigned bits = narrowBits(decoder, type), left = forms[predicate].left;
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register a = emitUntagged(decoder, decoderOperand(decoder, value, left, i), type);
    Register b = emitUntagged(decoder, decoderOperand(decoder, value, 1 - left, i), type);
    result.items[i] = emitBinary(decoder, forms[predicate].op, a, b, bits);
  }
}

static Register emitResize(Decoder *decoder, Register value, unsigned from, unsigned to,
                           bool isSigned) {
  if (isSigned && to > from)
    return emitResize(decoder, emitUnary(decoder, LANE_SIGN_EXTEND, value, from), 64, to, false);
  return to < from ? emitUnary(decoder, LANE_MASK, value, lowBits(to)) : value;
}

static void decodeResize(Decoder *decoder, LLVMValueRef value, bool isSigned) {
  LLVMTypeRef type = operandType(value, 0);
  unsigned from = decoderBits(decoder, type), to = decoderBits(decoder, LLVMTypeOf(value));
  size_t fromStep = from > 64 ? 2 : 1, toStep = to > 64 ? 2 : 1;
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count / toStep; i++) {
    Register low = emitUntagged(decoder, decoderOperand(decoder, value, 0, i * fromStep), type);
    low = emitResize(decoder, low, from > 64 ? 64 : from, to > 64 ? 64 : to, isSigned);
    result.items[i * toStep] = low;
    if (to > 64)
      result.items[2 * i + 1] =
          isSigned ? emitBinary(decoder, LANE_ASHR, low, decoderConstant(decoder, 63), 64)
                   : decoder->zero;
  }
}

// Floats. What has no f32 form, and every 16-bit operation, is done in f64 and rounded once.

static SmallFloat smallFloatOf(LLVMTypeRef type) {
  return scalarKind(type) == LLVMHalfTypeKind ? SMALL_F16 : SMALL_BF16;
}

static Register emitToDouble(Decoder *decoder, Register value, LLVMTypeRef type) {
  if (scalarKind(type) == LLVMDoubleTypeKind)
    return value;
  if (scalarKind(type) == LLVMFloatTypeKind)
    return emitUnary(decoder, LANE_SINGLE_TO_DOUBLE, value, 0);
  return emitUnary(decoder, LANE_WIDEN, value, smallFloatOf(type));
}

static Register emitFromDouble(Decoder *decoder, Register value, LLVMTypeRef type) {
  if (scalarKind(type) == LLVMDoubleTypeKind)
    return value;
  if (scalarKind(type) == LLVMFloatTypeKind)
    return emitUnary(decoder, LANE_DOUBLE_TO_SINGLE, value, 0);
  return emitUnary(decoder, LANE_NARROW, value, smallFloatOf(type));
}

// Runs `op` in f32 if it can, and else in f64. Sets `out_isDouble` to say which.
static Register emitInSomeWidth(Decoder *decoder, LaneOp op, LLVMTypeRef type, Register operands[3],
                                uint64_t detail, bool *out_isDouble) {
  const LaneOpInfo *info = laneOpInfo(op);
  *out_isDouble = !info->single || scalarKind(type) != LLVMFloatTypeKind;
  for (int i = 0; *out_isDouble && i < info->arity; i++)
    operands[i] = emitToDouble(decoder, operands[i], type);
  return emitLanes(decoder, *out_isDouble ? info->function : info->single, operands, detail);
}

Register emitReal(Decoder *decoder, LaneOp op, LLVMTypeRef type, Register operands[3]) {
  uint64_t nan = decoder->program->chip->defaultNan;
  bool isDouble;
  Register result = emitInSomeWidth(decoder, op, type, operands, nan, &isDouble);
  return isDouble ? emitFromDouble(decoder, result, type) : result;
}

void decodeReal(Decoder *decoder, LLVMValueRef value, int op) {
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register operands[3];
    gather(decoder, value, op, i, operands);
    result.items[i] = emitReal(decoder, op, LLVMTypeOf(value), operands);
  }
}

static void decodeRealComparison(Decoder *decoder, LLVMValueRef value) {
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register operands[3];
    gather(decoder, value, LANE_COMPARE, i, operands);
    bool isDouble;
    result.items[i] = emitInSomeWidth(decoder, LANE_COMPARE, operandType(value, 0), operands,
                                      LLVMGetFCmpPredicate(value), &isDouble);
  }
}

static void decodeNegation(Decoder *decoder, LLVMValueRef value) {
  Register sign =
      decoderConstant(decoder, lowBits(decoderBits(decoder, LLVMTypeOf(value)) - 1) + 1);
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++)
    result.items[i] = emitBinary(decoder, LANE_XOR, decoderOperand(decoder, value, 0, i), sign, 0);
}

void decodeToInteger(Decoder *decoder, LLVMValueRef value, int op) {
  unsigned bits = narrowBits(decoder, LLVMTypeOf(value));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register source = decoderOperand(decoder, value, 0, i);
    source = emitToDouble(decoder, source, operandType(value, 0));
    result.items[i] = emitUnary(decoder, op, source, bits);
  }
}

static void decodeFromInteger(Decoder *decoder, LLVMValueRef value, LaneOp toSingle,
                              LaneOp toDouble) {
  unsigned bits = narrowBits(decoder, operandType(value, 0));
  bool isSingle = scalarKind(LLVMTypeOf(value)) == LLVMFloatTypeKind;
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register source = decoderOperand(decoder, value, 0, i);
    Register real = emitUnary(decoder, isSingle ? toSingle : toDouble, source, bits);
    result.items[i] = isSingle ? real : emitFromDouble(decoder, real, LLVMTypeOf(value));
  }
}

static void decodeRealCast(Decoder *decoder, LLVMValueRef value) {
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register source = decoderOperand(decoder, value, 0, i);
    source = emitToDouble(decoder, source, operandType(value, 0));
    result.items[i] = emitFromDouble(decoder, source, LLVMTypeOf(value));
  }
}

// Pointers

static Register emitGenericPointer(Decoder *decoder, Register pointer, unsigned space) {
  bool isLocal = space == SPACE_LOCAL || space == SPACE_CLUSTER;
  if (!isLocal && space != SPACE_PRIVATE)
    return pointer;
  Register tag = decoderConstant(decoder, isLocal ? TAG_LOCAL : TAG_PRIVATE);
  pointer = emitUnary(decoder, LANE_MASK, pointer, UINT32_MAX);
  return emitBinary(decoder, LANE_DEPOSIT, pointer, tag, POINTER_TAG_SHIFT);
}

static void decodeSpaceCast(Decoder *decoder, LLVMValueRef value) {
  unsigned from = llvmSpaceOf(LLVMGetOperand(value, 0)), to = llvmSpaceOf(value);
  bool toOffset = to == SPACE_LOCAL || to == SPACE_CLUSTER || to == SPACE_PRIVATE;
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register source = decoderOperand(decoder, value, 0, i);
    result.items[i] = toOffset ? emitUnary(decoder, LANE_MASK, source, UINT32_MAX)
                               : emitGenericPointer(decoder, source, from);
  }
}

static Register emitAddress(Decoder *decoder, LLVMValueRef value, size_t leaf) {
  Register address = decoderOperand(decoder, value, 0, leaf);
  LLVMTypeRef type = LLVMGetGEPSourceElementType(value);
  for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(value); i++) {
    Register index = decoderOperand(decoder, value, i, leaf);
    uint64_t scale = 1;
    if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
      unsigned field = (unsigned)decoder->program->uniforms.items[~index];
      index = decoderConstant(decoder, LLVMOffsetOfElement(decoder->layout, type, field));
      type = LLVMStructGetTypeAtIndex(type, field);
    } else {
      type = i > 1 ? LLVMGetElementType(type) : type;
      scale = LLVMABISizeOfType(decoder->layout, type);
      index = emitResize(decoder, index, narrowBits(decoder, operandType(value, i)), 64, true);
    }
    address = emitBinary(decoder, LANE_ADD_SCALED, address, index, scale);
  }
  return emitResize(decoder, address, 64, decoderBits(decoder, LLVMTypeOf(value)), false);
}

static void decodeAddress(Decoder *decoder, LLVMValueRef value) {
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++)
    result.items[i] = emitAddress(decoder, value, i);
}

// Rearranging

static unsigned leafBits(Decoder *decoder, LLVMTypeRef type) {
  unsigned bits = decoderBits(decoder, type);
  return bits > 64 ? 64 : bits;
}

static void decodeBitCast(Decoder *decoder, LLVMValueRef value) {
  unsigned from = leafBits(decoder, operandType(value, 0));
  unsigned to = leafBits(decoder, LLVMTypeOf(value));
  Leaves source = decoderGet(decoder, LLVMGetOperand(value, 0));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    for (unsigned done = 0, take; done < to; done += take) {
      size_t position = i * to + done;
      unsigned first = position % from;
      take = from - first < to - done ? from - first : to - done;
      Register part = source.items[position / from];
      part = take < from ? emitField(decoder, part, first, take) : part;
      result.items[i] =
          done ? emitBinary(decoder, LANE_DEPOSIT, result.items[i], part, done) : part;
    }
  }
}

static void decodeSelect(Decoder *decoder, LLVMValueRef value) {
  Leaves condition = decoderGet(decoder, LLVMGetOperand(value, 0));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++) {
    Register ifTrue = decoderOperand(decoder, value, 1, i);
    Register ifFalse = decoderOperand(decoder, value, 2, i);
    result.items[i] =
        emitSelect(decoder, condition.items[i * condition.count / result.count], ifTrue, ifFalse);
  }
}

// `chosen` where the index is `position`, and else `other`.
static Register emitAtIndex(Decoder *decoder, LLVMValueRef index, size_t position, Register chosen,
                            Register other) {
  if (LLVMIsAConstantInt(index) && decoderBits(decoder, LLVMTypeOf(index)) <= 64)
    return LLVMConstIntGetZExtValue(index) == position ? chosen : other;
  Register dynamic = decoderGet(decoder, index).items[0];
  Register match = emitBinary(decoder, LANE_EQUAL, dynamic, decoderConstant(decoder, position), 0);
  return emitSelect(decoder, match, chosen, other);
}

static Register garbageOf(Decoder *decoder, LLVMValueRef value) {
  return decoderConstant(decoder, SIM_GARBAGE & lowBits(narrowBits(decoder, LLVMTypeOf(value))));
}

static void decodeExtractElement(Decoder *decoder, LLVMValueRef value) {
  Leaves source = decoderGet(decoder, LLVMGetOperand(value, 0));
  Register element = garbageOf(decoder, value);
  for (size_t i = 0; i < source.count; i++)
    element = emitAtIndex(decoder, LLVMGetOperand(value, 1), i, source.items[i], element);
  decoderDefine(decoder, value).items[0] = element;
}

static void decodeInsertElement(Decoder *decoder, LLVMValueRef value) {
  narrowBits(decoder, LLVMTypeOf(value));
  Leaves source = decoderGet(decoder, LLVMGetOperand(value, 0));
  Register element = decoderOperand(decoder, value, 1, 0);
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++)
    result.items[i] = emitAtIndex(decoder, LLVMGetOperand(value, 2), i, element, source.items[i]);
}

static void decodeShuffleVector(Decoder *decoder, LLVMValueRef value) {
  if (!LLVMIsAInstruction(value))
    decoderRefuse(decoder, "this constant");
  Register garbage = garbageOf(decoder, value);
  size_t count = decoderLeafCount(operandType(value, 0));
  Leaves result = decoderDefine(decoder, value);
  for (unsigned i = 0; i < result.count; i++) {
    int pick = LLVMGetMaskValue(value, i);
    result.items[i] = pick < 0 ? garbage
                               : decoderOperand(decoder, value, (unsigned)((size_t)pick / count),
                                                (size_t)pick % count);
  }
}

// The first leaf of the member that an extractvalue or insertvalue names.
static size_t memberStart(LLVMValueRef value) {
  LLVMTypeRef type = operandType(value, 0);
  size_t start = 0;
  for (unsigned i = 0; i < LLVMGetNumIndices(value); i++) {
    unsigned index = LLVMGetIndices(value)[i];
    bool isStruct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    for (unsigned k = 0; isStruct && k < index; k++)
      start += decoderLeafCount(LLVMStructGetTypeAtIndex(type, k));
    type = isStruct ? LLVMStructGetTypeAtIndex(type, index) : LLVMGetElementType(type);
    start += isStruct ? 0 : index * decoderLeafCount(type);
  }
  return start;
}

Leaves decodeCopy(Decoder *decoder, LLVMValueRef value, size_t start) {
  Leaves source = decoderGet(decoder, LLVMGetOperand(value, 0));
  Leaves result = decoderDefine(decoder, value);
  for (size_t i = 0; i < result.count; i++)
    result.items[i] = source.items[start + i];
  return result;
}

static void decodeInsertValue(Decoder *decoder, LLVMValueRef value) {
  Leaves member = decoderGet(decoder, LLVMGetOperand(value, 1));
  Register *target = decodeCopy(decoder, value, 0).items + memberStart(value);
  for (size_t i = 0; i < member.count; i++)
    target[i] = member.items[i];
}

typedef struct Form {
  void (*decode)(Decoder *decoder, LLVMValueRef value, int op);
  LaneOp op;
} Form;

static const Form forms[] = {
    [LLVMAdd] = {decodeInteger, LANE_ADD},
    [LLVMSub] = {decodeInteger, LANE_SUB},
    [LLVMMul] = {decodeInteger, LANE_MUL},
    [LLVMUDiv] = {decodeInteger, LANE_UDIV},
    [LLVMSDiv] = {decodeInteger, LANE_SDIV},
    [LLVMURem] = {decodeInteger, LANE_UREM},
    [LLVMSRem] = {decodeInteger, LANE_SREM},
    [LLVMShl] = {decodeInteger, LANE_SHL},
    [LLVMLShr] = {decodeInteger, LANE_LSHR},
    [LLVMAShr] = {decodeInteger, LANE_ASHR},
    [LLVMAnd] = {decodeInteger, LANE_AND},
    [LLVMOr] = {decodeInteger, LANE_OR},
    [LLVMXor] = {decodeInteger, LANE_XOR},
    [LLVMFAdd] = {decodeReal, LANE_FADD},
    [LLVMFSub] = {decodeReal, LANE_FSUB},
    [LLVMFMul] = {decodeReal, LANE_FMUL},
    [LLVMFDiv] = {decodeReal, LANE_FDIV},
    [LLVMFPToSI] = {decodeToInteger, LANE_DOUBLE_TO_SIGNED},
    [LLVMFPToUI] = {decodeToInteger, LANE_DOUBLE_TO_UNSIGNED},
};

static void decodeIrregular(Decoder *decoder, LLVMValueRef value, LLVMOpcode opcode) {
  switch (opcode) {
  case LLVMICmp:
    decodeIntegerComparison(decoder, value);
    break;
  case LLVMFCmp:
    decodeRealComparison(decoder, value);
    break;
  case LLVMFNeg:
    decodeNegation(decoder, value);
    break;
  case LLVMTrunc:
  case LLVMZExt:
  case LLVMSExt:
  case LLVMPtrToInt:
  case LLVMIntToPtr:
    decodeResize(decoder, value, opcode == LLVMSExt);
    break;
  case LLVMSIToFP:
    decodeFromInteger(decoder, value, LANE_SIGNED_TO_SINGLE, LANE_SIGNED_TO_DOUBLE);
    break;
  case LLVMUIToFP:
    decodeFromInteger(decoder, value, LANE_UNSIGNED_TO_SINGLE, LANE_UNSIGNED_TO_DOUBLE);
    break;
  case LLVMFPExt:
  case LLVMFPTrunc:
    decodeRealCast(decoder, value);
    break;
  case LLVMAddrSpaceCast:
    decodeSpaceCast(decoder, value);
    break;
  case LLVMGetElementPtr:
    decodeAddress(decoder, value);
    break;
  case LLVMBitCast:
    decodeBitCast(decoder, value);
    break;
  case LLVMSelect:
    decodeSelect(decoder, value);
    break;
  case LLVMExtractElement:
    decodeExtractElement(decoder, value);
    break;
  case LLVMInsertElement:
    decodeInsertElement(decoder, value);
    break;
  case LLVMShuffleVector:
    decodeShuffleVector(decoder, value);
    break;
  case LLVMFreeze:
  case LLVMExtractValue:
    decodeCopy(decoder, value, opcode == LLVMFreeze ? 0 : memberStart(value));
    break;
  case LLVMInsertValue:
    decodeInsertValue(decoder, value);
    break;
  default:
    decoderRefuse(decoder, "this instruction");
  }
}

void decodeExpression(Decoder *decoder, LLVMValueRef value, LLVMOpcode opcode) {
  if (opcode == LLVMMul && decoderBits(decoder, LLVMTypeOf(value)) == 128)
    decodeWideProduct(decoder, value);
  else if (opcode == LLVMLShr && decoderBits(decoder, LLVMTypeOf(value)) == 128)
    decodeWideShift(decoder, value);
  else if (opcode < COUNT_OF(forms) && forms[opcode].decode)
    forms[opcode].decode(decoder, value, (int)forms[opcode].op);
  else
    decodeIrregular(decoder, value, opcode);
}
