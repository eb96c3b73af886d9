// Values as registers: leaves, constants and globals, and the emitting of instructions.
#include "lib/check/sim/decoder.h"

#include "dialect/llvm_shims.h"

#include <string.h>

enum { MAX_LEAVES = 4096, LOCAL_ALIGNMENT = 16 };

_Noreturn void decoderRefuse(Decoder *decoder, const char *what) {
  *decoder->refusal =
      normStatusCreate(NORM_INVALID_PROGRAM, "%s: the simulator cannot run %s",
                       siteAt(decoder->program->sites, decoder->site).location, what);
  longjmp(*decoder->scratch->onExhausted, 1);
}

unsigned decoderBits(Decoder *decoder, LLVMTypeRef type) {
  return (unsigned)LLVMSizeOfTypeInBits(decoder->layout, llvmScalarType(type));
}

size_t decoderLeafCount(LLVMTypeRef type) {
  size_t count = 0;
  switch (LLVMGetTypeKind(type)) {
  case LLVMVoidTypeKind:
    return 0;
  case LLVMIntegerTypeKind:
    return (LLVMGetIntTypeWidth(type) + 63) / 64;
  case LLVMVectorTypeKind:
    return LLVMGetVectorSize(type) * decoderLeafCount(LLVMGetElementType(type));
  case LLVMArrayTypeKind:
    return LLVMGetArrayLength2(type) * decoderLeafCount(LLVMGetElementType(type));
  case LLVMStructTypeKind:
    for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
      count += decoderLeafCount(LLVMStructGetTypeAtIndex(type, i));
    return count;
  default:
    return 1;
  }
}

Leaves decoderDefine(Decoder *decoder, LLVMValueRef value) {
  size_t count = decoderLeafCount(LLVMTypeOf(value));
  if (count > MAX_LEAVES)
    decoderRefuse(decoder, "a value of more than 4096 elements");
  Leaves *leaves = ARENA_NEW(decoder->scratch, Leaves, 1);
  *leaves = (Leaves){ARENA_NEW(decoder->scratch, Register, count), count};
  mapSet(decoder->scratch, &decoder->values, value, leaves);
  return *leaves;
}

Register decoderConstant(Decoder *decoder, uint64_t bits) {
  Program *program = decoder->program;
  // Equal constants tend to come close together.
  size_t first = program->parameters.count;
  for (size_t i = program->uniforms.count; i > first && i + 64 > program->uniforms.count; i--)
    if (program->uniforms.items[i - 1] == bits)
      return -(Register)i;
  ARRAY_PUSH(decoder->arena, program->uniforms, bits);
  return -(Register)program->uniforms.count;
}

Register decoderNewRegister(Decoder *decoder) {
  return (Register)decoder->registerCount++;
}

// Constants and globals

static unsigned elementCount(LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMVectorTypeKind:
    return LLVMGetVectorSize(type);
  case LLVMArrayTypeKind:
    return (unsigned)LLVMGetArrayLength2(type);
  case LLVMStructTypeKind:
    return LLVMCountStructElementTypes(type);
  default:
    return 0;
  }
}

static bool isAggregate(LLVMTypeRef type) {
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  return kind == LLVMVectorTypeKind || kind == LLVMArrayTypeKind || kind == LLVMStructTypeKind;
}

// Bits 64 * leaf and up of a number.
static uint64_t scalarBits(Decoder *decoder, LLVMValueRef constant, size_t leaf) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(constant));
  unsigned bits = decoderBits(decoder, LLVMTypeOf(constant));
  if (LLVMIsUndef(constant))
    return SIM_GARBAGE & lowBits(bits);
  if (LLVMIsNull(constant))
    return 0;
  if (LLVMIsAConstantFP(constant))
    constant = LLVMConstBitCast(constant, LLVMIntTypeInContext(context, bits));
  if (!LLVMIsAConstantInt(constant) || bits > 128)
    decoderRefuse(decoder, "this constant");
  return shimConstantWord(constant, (unsigned)leaf);
}

static void serialize(Decoder *decoder, LLVMValueRef constant, uint8_t *out) {
  LLVMTypeRef type = LLVMTypeOf(constant);
  if (LLVMIsNull(constant))
    return;
  if (LLVMIsAConstantDataSequential(constant)) {
    size_t size;
    const char *bytes = LLVMGetRawDataValues(constant, &size);
    memcpy(out, bytes, size);
  } else if (isAggregate(type)) {
    bool isStruct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    if (LLVMGetTypeKind(type) == LLVMVectorTypeKind && decoderBits(decoder, type) % 8)
      decoderRefuse(decoder, "a packed vector in a constant");
    for (unsigned i = 0; i < elementCount(type); i++) {
      size_t offset = isStruct ? LLVMOffsetOfElement(decoder->layout, type, i)
                               : i * LLVMABISizeOfType(decoder->layout, LLVMGetElementType(type));
      serialize(decoder, LLVMGetAggregateElement(constant, i), out + offset);
    }
  } else {
    uint64_t bits[] = {scalarBits(decoder, constant, 0), scalarBits(decoder, constant, 1)};
    memcpy(out, bits, LLVMStoreSizeOfType(decoder->layout, type));
  }
}

static size_t alignUp(size_t value, size_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

static size_t globalAlignment(LLVMValueRef global) {
  return LLVMGetAlignment(global) > LOCAL_ALIGNMENT ? LLVMGetAlignment(global) : LOCAL_ALIGNMENT;
}

static uint64_t placeConstant(Decoder *decoder, LLVMValueRef global) {
  Program *program = decoder->program;
  if (!LLVMGetInitializer(global) || program->constants.count >= TAG_PRIVATE / 2)
    decoderRefuse(decoder, "this use of a global variable");
  size_t size = LLVMABISizeOfType(decoder->layout, LLVMGlobalGetValueType(global));
  size_t alignment = globalAlignment(global);
  uint8_t *bytes = ARENA_NEW(decoder->arena, uint8_t, size + alignment);
  bytes += -(uintptr_t)bytes % alignment;
  serialize(decoder, LLVMGetInitializer(global), bytes);
  const char *name = arenaFormat(decoder->arena, "@%s", llvmName(global));
  ARRAY_PUSH(decoder->arena, program->constants, (ProgramConstant){name, bytes, size});
  return (uintptr_t)bytes | (uint64_t)program->constants.count << POINTER_TAG_SHIFT;
}

void decoderPlaceLocals(Decoder *decoder, LLVMValueRef function) {
  size_t *end = &decoder->program->staticLocalBytes;
  for (int dynamic = 0; dynamic < 2; dynamic++) {
    FOR_EACH_GLOBAL (global, LLVMGetGlobalParent(function)) {
      if (llvmSpaceOf(global) != SPACE_LOCAL || !llvmIsUsedIn(global, function))
        continue;
      size_t size = LLVMABISizeOfType(decoder->layout, LLVMGlobalGetValueType(global));
      if ((size == 0) != dynamic)
        continue;
      *end = alignUp(*end, globalAlignment(global));
      decoderDefine(decoder, global).items[0] = decoderConstant(decoder, *end);
      *end += size;
    }
  }
}

static void decodeConstant(Decoder *decoder, LLVMValueRef constant) {
  if (LLVMIsAConstantExpr(constant)) {
    decodeExpression(decoder, constant, LLVMGetConstOpcode(constant));
    return;
  }
  LLVMTypeRef type = LLVMTypeOf(constant);
  Leaves leaves = decoderDefine(decoder, constant);
  if (LLVMIsAGlobalVariable(constant)) {
    leaves.items[0] = decoderConstant(decoder, placeConstant(decoder, constant));
  } else if (isAggregate(type)) {
    for (unsigned i = 0, next = 0; i < elementCount(type); i++) {
      Leaves part = decoderGet(decoder, LLVMGetAggregateElement(constant, i));
      for (size_t k = 0; k < part.count; k++)
        leaves.items[next++] = part.items[k];
    }
  } else {
    for (size_t i = 0; i < leaves.count; i++)
      leaves.items[i] = decoderConstant(decoder, scalarBits(decoder, constant, i));
  }
}

Leaves decoderGet(Decoder *decoder, LLVMValueRef value) {
  const Leaves *leaves = mapGet(&decoder->values, value);
  if (leaves)
    return *leaves;
  if (!LLVMIsAConstant(value))
    decoderRefuse(decoder, "an operand of this kind");
  decodeConstant(decoder, value);
  return decoderGet(decoder, value);
}

Register decoderOperand(Decoder *decoder, LLVMValueRef user, unsigned operand, size_t leaf) {
  Leaves leaves = decoderGet(decoder, LLVMGetOperand(user, operand));
  return leaves.items[leaves.count > 1 ? leaf : 0];
}

// Instructions

Instruction *emitInstruction(Decoder *decoder, SimOpcode opcode, size_t resultCount,
                             const Register *operands, size_t operandCount) {
  Program *program = decoder->program;
  Register *registers = ARENA_NEW(decoder->arena, Register, resultCount + operandCount);
  for (size_t i = 0; i < resultCount; i++)
    registers[i] = decoderNewRegister(decoder);
  for (size_t i = 0; i < operandCount; i++)
    registers[resultCount + i] = operands[i];
  ARRAY_PUSH(decoder->arena, program->code,
             (Instruction){.opcode = opcode,
                           .site = decoder->site,
                           .resultCount = (uint16_t)resultCount,
                           .operandCount = (uint16_t)operandCount,
                           .registers = registers});
  return &program->code.items[program->code.count - 1];
}

static bool isConstant(const Decoder *decoder, Register value) {
  return value < 0 && ~(size_t)value >= decoder->program->parameters.count;
}

Register emitLanes(Decoder *decoder, LaneFunction *function, const Register operands[3],
                   uint64_t detail) {
  if (isConstant(decoder, operands[0]) && isConstant(decoder, operands[1]) &&
      isConstant(decoder, operands[2])) {
    uint64_t values[3];
    for (int i = 0; i < 3; i++)
      values[i] = decoder->program->uniforms.items[~operands[i]];
    return decoderConstant(decoder, laneApply(function, values[0], values[1], values[2], detail));
  }
  Instruction *instruction = emitInstruction(decoder, SIM_LANEWISE, 1, operands, 3);
  instruction->function = function;
  instruction->detail = detail;
  return instruction->registers[0];
}

Register emitBinary(Decoder *decoder, LaneOp op, Register a, Register b, uint64_t detail) {
  return emitLanes(decoder, laneOpInfo(op)->function, (Register[]){a, b, decoder->zero}, detail);
}

Register emitUnary(Decoder *decoder, LaneOp op, Register a, uint64_t detail) {
  return emitBinary(decoder, op, a, decoder->zero, detail);
}

Register emitSelect(Decoder *decoder, Register condition, Register ifTrue, Register ifFalse) {
  Register operands[] = {condition, ifTrue, ifFalse};
  return emitLanes(decoder, laneOpInfo(LANE_SELECT)->function, operands, 0);
}

Register emitField(Decoder *decoder, Register word, unsigned first, unsigned bits) {
  return emitBinary(decoder, LANE_FIELD, word, decoderConstant(decoder, lowBits(bits)), first);
}
