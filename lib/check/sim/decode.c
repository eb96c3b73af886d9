// From bitcode to programs: kernels, control flow and memory accesses.
#include "lib/check/sim/decoder.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <string.h>

// Memory

static SimScope scopeOf(LLVMValueRef atomic) {
  static const struct {
    const char *name;
    SimScope scope;
  } narrow[] = {{"block", SCOPE_BLOCK},
                {"workgroup", SCOPE_BLOCK},
                {"wavefront", SCOPE_BLOCK},
                {"cluster", SCOPE_CLUSTER}};
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(atomic));
  for (size_t i = 0; i < COUNT_OF(narrow); i++)
    if (LLVMGetSyncScopeID(context, narrow[i].name, strlen(narrow[i].name)) ==
        LLVMGetAtomicSyncScopeID(atomic))
      return narrow[i].scope;
  return SCOPE_DEVICE;
}

static void decodeOrdering(Decoder *decoder, LLVMValueRef atomic, Instruction *instruction) {
  LLVMAtomicOrdering ordering = LLVMIsAAtomicCmpXchgInst(atomic)
                                    ? LLVMGetCmpXchgSuccessOrdering(atomic)
                                    : LLVMGetOrdering(atomic);
  instruction->scope = scopeOf(atomic);
  instruction->acquires =
      ordering >= LLVMAtomicOrderingAcquire && ordering != LLVMAtomicOrderingRelease;
  instruction->releases = ordering >= LLVMAtomicOrderingRelease;
  decoder->program->hasAtomics = true;
}

static bool isInvariant(LLVMValueRef access) {
  static const char name[] = "invariant.load";
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(access));
  return LLVMGetMetadata(access, LLVMGetMDKindIDInContext(context, name, sizeof name - 1));
}

static Instruction *emitAccess(Decoder *decoder, SimOpcode opcode, LLVMValueRef access,
                               LLVMValueRef pointer, LLVMTypeRef type, Leaves values) {
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  size_t count = decoderLeafCount(type), bytes = LLVMStoreSizeOfType(decoder->layout, type);
  if (kind == LLVMStructTypeKind || kind == LLVMArrayTypeKind ||
      (count > 1 && decoderBits(decoder, type) % 8))
    decoderRefuse(decoder, "an access to a struct, an array or a packed vector");
  Register *operands = ARENA_NEW(decoder->scratch, Register, 1 + values.count);
  operands[0] = decoderGet(decoder, pointer).items[0];
  for (size_t i = 0; i < values.count; i++)
    operands[1 + i] = values.items[i];
  Instruction *instruction =
      emitInstruction(decoder, opcode, opcode == SIM_STORE ? 0 : count, operands, 1 + values.count);
  instruction->space = (uint8_t)llvmSpaceOf(pointer);
  instruction->elementBytes = (uint8_t)(bytes / count);
  instruction->detail = LLVMGetAlignment(access);
  instruction->isInvariant = isInvariant(access);
  instruction->collides =
      strcmp(siteAt(decoder->program->sites, decoder->site).message, "collides") == 0;
  if (LLVMIsAtomic(access))
    decodeOrdering(decoder, access, instruction);
  else if (LLVMGetVolatile(access))
    instruction->scope = SCOPE_DEVICE;
  return instruction;
}

static void decodeLoad(Decoder *decoder, LLVMValueRef load) {
  Leaves result = decoderDefine(decoder, load);
  const Register *loaded =
      emitAccess(decoder, SIM_LOAD, load, LLVMGetOperand(load, 0), LLVMTypeOf(load), (Leaves){0})
          ->registers;
  unsigned bits = decoderBits(decoder, LLVMTypeOf(load));
  for (size_t i = 0; i < result.count; i++)
    result.items[i] = bits % 8 ? emitField(decoder, loaded[i], 0, bits) : loaded[i];
}

static void decodeStore(Decoder *decoder, LLVMValueRef store) {
  LLVMValueRef value = LLVMGetOperand(store, 0);
  emitAccess(decoder, SIM_STORE, store, LLVMGetOperand(store, 1), LLVMTypeOf(value),
             decoderGet(decoder, value));
}

static LaneOp atomicOp(Decoder *decoder, LLVMValueRef atomic) {
  static const LaneOp ops[] = {
      [LLVMAtomicRMWBinOpXchg] = LANE_REPLACE,
      [LLVMAtomicRMWBinOpAdd] = LANE_ADD,
      [LLVMAtomicRMWBinOpSub] = LANE_SUB,
      [LLVMAtomicRMWBinOpAnd] = LANE_AND,
      [LLVMAtomicRMWBinOpOr] = LANE_OR,
      [LLVMAtomicRMWBinOpXor] = LANE_XOR,
      [LLVMAtomicRMWBinOpMax] = LANE_SMAX,
      [LLVMAtomicRMWBinOpMin] = LANE_SMIN,
      [LLVMAtomicRMWBinOpUMax] = LANE_UMAX,
      [LLVMAtomicRMWBinOpUMin] = LANE_UMIN,
      [LLVMAtomicRMWBinOpFAdd] = LANE_FADD,
      [LLVMAtomicRMWBinOpFMaximum] = LANE_MAXIMUM,
      [LLVMAtomicRMWBinOpFMinimum] = LANE_MINIMUM,
  };
  if (LLVMIsAAtomicCmpXchgInst(atomic))
    return LANE_REPLACE_IF_EQUAL;
  LLVMAtomicRMWBinOp op = LLVMGetAtomicRMWBinOp(atomic);
  if (op >= COUNT_OF(ops) || ops[op] == LANE_MOVE)
    decoderRefuse(decoder, "this atomic operation");
  return ops[op];
}

static void decodeAtomic(Decoder *decoder, LLVMValueRef atomic) {
  LaneOp op = atomicOp(decoder, atomic);
  Register values[2] = {decoderOperand(decoder, atomic, 1, 0)};
  values[1] = decoderOperand(decoder, atomic, (unsigned)LLVMGetNumOperands(atomic) - 1, 0);
  Instruction *instruction = emitAccess(decoder, SIM_ATOMIC, atomic, LLVMGetOperand(atomic, 0),
                                        LLVMTypeOf(LLVMGetOperand(atomic, 1)), (Leaves){values, 2});
  const LaneOpInfo *info = laneOpInfo(op);
  instruction->isReal = info->single != NULL;
  instruction->isBf16 = LLVMGetTypeKind(LLVMTypeOf(atomic)) == LLVMBFloatTypeKind;
  instruction->function =
      info->single && instruction->elementBytes == sizeof(float) ? info->single : info->function;
  Leaves result = decoderDefine(decoder, atomic);
  result.items[0] = instruction->registers[0];
  if (op == LANE_REPLACE_IF_EQUAL)
    result.items[1] = emitBinary(decoder, LANE_EQUAL, result.items[0], values[0], 0);
}

static void decodeAlloca(Decoder *decoder, LLVMValueRef allocation) {
  size_t *end = &decoder->program->privateBytes;
  if (!LLVMIsAConstantInt(LLVMGetOperand(allocation, 0)))
    decoderRefuse(decoder, "an alloca of a size that is not constant");
  *end += -*end % LLVMGetAlignment(allocation);
  uint64_t tag = llvmSpaceOf(allocation) == SPACE_GENERIC ? TAG_PRIVATE : 0;
  decoderDefine(decoder, allocation).items[0] =
      decoderConstant(decoder, *end | tag << POINTER_TAG_SHIFT);
  *end += LLVMConstIntGetZExtValue(LLVMGetOperand(allocation, 0)) *
          LLVMABISizeOfType(decoder->layout, LLVMGetAllocatedType(allocation));
}

// Control flow

typedef struct Jump {
  size_t position;
  LLVMBasicBlockRef target;
} Jump;

typedef struct Flow {
  Map starts; ///< From each block that has been decoded to its position.
  ARRAY(Jump) jumps;
} Flow;

#define FOR_EACH_PHI(phi, block)                                                                   \
  for (LLVMValueRef phi = LLVMGetFirstInstruction(block); LLVMIsAPHINode(phi);                     \
       (phi) = LLVMGetNextInstruction(phi))

static Leaves incoming(Decoder *decoder, LLVMValueRef phi, LLVMBasicBlockRef from) {
  unsigned i = 0;
  while (LLVMGetIncomingBlock(phi, i) != from)
    i++;
  return decoderGet(decoder, LLVMGetIncomingValue(phi, i));
}

static Instruction *emitMove(Decoder *decoder, Register source) {
  Register operands[] = {source, decoder->zero, decoder->zero};
  Instruction *move = emitInstruction(decoder, SIM_LANEWISE, 1, operands, 3);
  move->function = laneOpInfo(LANE_MOVE)->function;
  return move;
}

// Sets the target's phis, and jumps. On a back edge one phi may feed another, so all are read
// first.
static void emitEdge(Decoder *decoder, Flow *flow, LLVMBasicBlockRef from, LLVMBasicBlockRef to) {
  bool isBackEdge = mapGet(&flow->starts, to);
  ARRAY(Register) sources = {0};
  FOR_EACH_PHI (phi, to) {
    Leaves leaves = incoming(decoder, phi, from);
    for (size_t i = 0; i < leaves.count; i++)
      ARRAY_PUSH(decoder->scratch, sources,
                 isBackEdge ? emitMove(decoder, leaves.items[i])->registers[0] : leaves.items[i]);
  }
  size_t next = 0;
  FOR_EACH_PHI (phi, to) {
    Leaves leaves = decoderGet(decoder, phi);
    for (size_t i = 0; i < leaves.count && next < sources.count; i++)
      emitMove(decoder, sources.items[next++])->registers[0] = leaves.items[i];
  }
  // Lanes meet only where a jump lands, and resolveJumps may send others to this back edge.
  if (isBackEdge) {
    size_t after = decoder->program->code.count + 1;
    emitInstruction(decoder, SIM_JUMP, 0, NULL, 0)->detail = after;
  }
  ARRAY_PUSH(decoder->scratch, flow->jumps, (Jump){decoder->program->code.count, to});
  emitInstruction(decoder, SIM_JUMP, 0, NULL, 0);
}

static Register caseCondition(Decoder *decoder, LLVMValueRef terminator, unsigned successor) {
  if (LLVMIsABranchInst(terminator))
    return decoderGet(decoder, LLVMGetCondition(terminator)).items[0];
  Register label = decoderGet(decoder, LLVMGetSwitchCaseValue(terminator, successor)).items[0];
  return emitBinary(decoder, LANE_EQUAL, decoderOperand(decoder, terminator, 0, 0), label, 0);
}

// A branch or a switch is a chain of tests, which ends in the edge that needs none.
static void decodeBranch(Decoder *decoder, Flow *flow, LLVMValueRef terminator) {
  LLVMBasicBlockRef from = LLVMGetInstructionParent(terminator);
  unsigned count = LLVMGetNumSuccessors(terminator);
  unsigned otherwise = LLVMIsABranchInst(terminator) ? count - 1 : 0;
  for (unsigned i = 0; i < count; i++) {
    if (i == otherwise)
      continue;
    Register condition = caseCondition(decoder, terminator, i);
    size_t test = decoder->program->code.count;
    emitInstruction(decoder, SIM_JUMP_UNLESS, 0, &condition, 1);
    emitEdge(decoder, flow, from, LLVMGetSuccessor(terminator, i));
    decoder->program->code.items[test].detail = decoder->program->code.count;
  }
  emitEdge(decoder, flow, from, LLVMGetSuccessor(terminator, otherwise));
}

static void decodeInstruction(Decoder *decoder, Flow *flow, LLVMValueRef instruction) {
  decoder->site = siteOf(instruction);
  LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  switch (opcode) {
  case LLVMPHI:
    break;
  case LLVMBr:
  case LLVMSwitch:
    decodeBranch(decoder, flow, instruction);
    break;
  case LLVMRet:
    emitInstruction(decoder, SIM_RETURN, 0, NULL, 0);
    break;
  case LLVMUnreachable:
    emitInstruction(decoder, SIM_TRAP, 0, NULL, 0);
    break;
  case LLVMFence:
    decodeOrdering(decoder, instruction, emitInstruction(decoder, SIM_FENCE, 0, NULL, 0));
    break;
  case LLVMLoad:
    decodeLoad(decoder, instruction);
    break;
  case LLVMStore:
    decodeStore(decoder, instruction);
    break;
  case LLVMAtomicRMW:
  case LLVMAtomicCmpXchg:
    decodeAtomic(decoder, instruction);
    break;
  case LLVMAlloca:
    decodeAlloca(decoder, instruction);
    break;
  case LLVMCall:
    decodeCall(decoder, instruction);
    break;
  default:
    decodeExpression(decoder, instruction, opcode);
  }
}

// A loop's other back edges go by way of its last, so that lanes start each round together.
static void resolveJumps(Decoder *decoder, const Flow *flow) {
  Map latches = {0};
  for (size_t i = flow->jumps.count; i--;) {
    const Jump *jump = &flow->jumps.items[i], *latch = mapGet(&latches, jump->target);
    const size_t *start = mapGet(&flow->starts, jump->target);
    bool isBackEdge = *start <= jump->position;
    if (isBackEdge && !latch)
      mapSet(decoder->scratch, &latches, jump->target, jump);
    decoder->program->code.items[jump->position].detail =
        isBackEdge && latch ? latch->position : *start;
  }
}

static void decodeBody(Decoder *decoder, LLVMValueRef function) {
  BlockArray blocks = orderBlocks(decoder->scratch, function);
  for (size_t i = 0; i < blocks.count; i++) {
    FOR_EACH_PHI (phi, blocks.items[i]) {
      Leaves leaves = decoderDefine(decoder, phi);
      for (size_t k = 0; k < leaves.count; k++)
        leaves.items[k] = decoderNewRegister(decoder);
    }
  }
  Flow flow = {0};
  size_t *starts = ARENA_NEW(decoder->scratch, size_t, blocks.count);
  for (size_t i = 0; i < blocks.count; i++) {
    starts[i] = decoder->program->code.count;
    mapSet(decoder->scratch, &flow.starts, blocks.items[i], &starts[i]);
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(blocks.items[i]); instruction;
         instruction = LLVMGetNextInstruction(instruction))
      decodeInstruction(decoder, &flow, instruction);
  }
  resolveJumps(decoder, &flow);
}

// Kernels

static void decodeParameters(Decoder *decoder, LLVMValueRef function) {
  Program *program = decoder->program;
  for (unsigned i = 0; i < LLVMCountParams(function); i++) {
    LLVMValueRef parameter = LLVMGetParam(function, i);
    LLVMTypeRef type = LLVMTypeOf(parameter);
    if (decoderLeafCount(type) != 1)
      decoderRefuse(decoder, "a parameter that is not one scalar");
    ARRAY_PUSH(decoder->arena, program->parameters,
               (ProgramParameter){lowBits(decoderBits(decoder, type)),
                                  LLVMGetTypeKind(type) == LLVMPointerTypeKind});
    ARRAY_PUSH(decoder->arena, program->uniforms, 0);
    decoderDefine(decoder, parameter).items[0] = ~(Register)i;
  }
}

static void decodeKernel(Decoder decoder, LLVMValueRef function) {
  decoder.site = siteOf(function);
  decodeParameters(&decoder, function);
  decoder.zero = decoderConstant(&decoder, 0);
  decoderPlaceLocals(&decoder, function);
  decodeBody(&decoder, function);
  programAllocateRegisters(decoder.program, decoder.registerCount, decoder.scratch);
}

static NormStatus checkOrigin(Arena *scratch, LLVMModuleRef module, const Chip *chip) {
  size_t count;
  StringPair *origin = llvmGetStrings(scratch, module, SIMULATOR_METADATA, &count);
  if (count != 1 || strcmp(origin[0][0], SIMULATOR_VERSION) != 0)
    return normStatusCreate(
        NORM_DAMAGED_DATA,
        "the simulator's code is from another version of norm; compile it again");
  if (strcmp(origin[0][1], chip->name) != 0)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "code for %s cannot run on sim:%s", origin[0][1],
                            chip->name);
  return normStatusOk();
}

// Any failure jumps back here, with `*out_status` set unless memory ran out.
static void decodeModule(LLVMModuleRef module, const Chip *chip, Arena *arena, Arena *scratch,
                         ProgramArray *out_programs, NormStatus *out_status) {
  jmp_buf escape;
  arena->onExhausted = scratch->onExhausted = &escape;
  if (setjmp(escape)) {
    *out_status = normStatusIsOk(*out_status) ? statusOutOfMemory() : *out_status;
  } else if (normStatusIsOk(*out_status = checkOrigin(scratch, module, chip))) {
    SiteTable sites = sitesRead(arena, module);
    FOR_EACH_FUNCTION (function, module) {
      if (!llvmIsKernel(function))
        continue;
      Program program = {arenaFormat(arena, "%s", llvmName(function)), chip, .sites = sites};
      decodeKernel((Decoder){arena, scratch, out_status, LLVMGetModuleDataLayout(module),
                             .program = &program},
                   function);
      ARRAY_PUSH(arena, *out_programs, program);
    }
  }
  arena->onExhausted = scratch->onExhausted = NULL;
}

NormStatus programsDecode(const void *code, size_t size, const Chip *chip, Arena *arena,
                          ProgramArray *out_programs) {
  *out_programs = (ProgramArray){0};
  Text errors = {0};
  Arena scratch = {0};
  LLVMContextRef context = llvmContextCreate(&errors);
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(code, size, "", false);
  LLVMModuleRef module = NULL;
  NormStatus status = normStatusOk();
  if (LLVMParseBitcodeInContext2(context, buffer, &module) ||
      LLVMVerifyModule(module, LLVMReturnStatusAction, NULL))
    status = normStatusCreate(NORM_DAMAGED_DATA, "the simulator's code is damaged: %s",
                              errors.length ? textString(&errors) : "it does not verify");
  else
    decodeModule(module, chip, arena, &scratch, out_programs, &status);
  LLVMDisposeMemoryBuffer(buffer);
  LLVMContextDispose(context);
  arenaDestroy(&scratch);
  textDestroy(&errors);
  return status;
}
