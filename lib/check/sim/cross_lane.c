// Votes and the moves between lanes. NVIDIA's name their lanes in a mask, which is checked. AMD's
// see the lanes that arrive together.
#include "lib/check/sim/machine.h"

#include <inttypes.h>

enum { ROW_LANES = 16, NO_LANE = MAX_LANES, MAX_OPERANDS = 6 };

static const uint64_t garbageWord = SIM_GARBAGE & UINT32_MAX;

bool warpCheckMask(const Warp *warp, size_t operand, const char *what) {
  const uint64_t *masks = warpOperand(warp, operand);
  uint64_t checked = 0;
  FOR_EACH_LANE (lane, warp->active) {
    uint64_t mask = masks[lane];
    if (!hasLane(mask, lane))
      return warpFault(warp, lane, "a lane runs a %s whose mask 0x%08" PRIx64 " leaves it out",
                       what, mask);
    if (hasLane(checked, lane))
      continue;
    FOR_EACH_LANE (other, mask & warp->present) {
      if (!hasLane(warp->active, other))
        return warpFault(warp, other, "a lane in the mask 0x%08" PRIx64 " never reaches this %s",
                         mask, what);
      if (masks[other] != mask)
        return warpFault(warp, other,
                         "lanes of one %s give different masks, 0x%08" PRIx64 " and 0x%08" PRIx64,
                         what, mask, masks[other]);
    }
    checked |= mask;
  }
  return true;
}

typedef struct Exchange {
  const Instruction *instruction;
  const uint64_t *operands[MAX_OPERANDS];
  uint64_t *result;
  uint64_t active;
  uint64_t lanes;
  uint64_t ballot; ///< Of a vote's predicate.
} Exchange;

static uint64_t operandOf(const Exchange *exchange, size_t operand, uint64_t lane) {
  return exchange->operands[operand][lane];
}

// The operand as lane `source` has it, or `otherwise` if that lane is not here.
static uint64_t fetch(const Exchange *exchange, size_t operand, uint64_t source,
                      uint64_t otherwise) {
  return hasLane(exchange->active, source) ? operandOf(exchange, operand, source) : otherwise;
}

// NVIDIA

static uint64_t vote(const Exchange *exchange, uint64_t lane) {
  uint64_t members = operandOf(exchange, 0, lane) & exchange->active;
  uint64_t ballot = exchange->ballot & members;
  switch ((SimVote)exchange->instruction->detail) {
  case VOTE_ANY:
    return ballot != 0;
  case VOTE_ALL:
    return ballot == members;
  case VOTE_UNIFORM:
    return !ballot || ballot == members;
  default:
    return ballot;
  }
}

static uint64_t shuffle(const Exchange *exchange, uint64_t lane) {
  int self = (int)lane, offset = (int)(operandOf(exchange, 2, lane) & 31);
  uint64_t control = operandOf(exchange, 3, lane);
  int segment = (int)(control >> 8 & 31);
  int limit = (self & segment) | ((int)(control & 31) & ~segment);
  SimShuffle kind = (SimShuffle)exchange->instruction->detail;
  const int sources[] = {[SHUFFLE_INDEX] = (self & segment) | (offset & ~segment),
                         [SHUFFLE_XOR] = self ^ offset,
                         [SHUFFLE_UP] = self - offset,
                         [SHUFFLE_DOWN] = self + offset};
  bool inRange = kind == SHUFFLE_UP ? sources[kind] >= limit : sources[kind] <= limit;
  uint64_t source = inRange ? (uint64_t)sources[kind] : lane;
  return hasLane(operandOf(exchange, 0, lane), source) ? fetch(exchange, 1, source, garbageWord)
                                                       : garbageWord;
}

static uint64_t reduce(const Exchange *exchange, uint64_t lane) {
  uint64_t members = operandOf(exchange, 1, lane) & exchange->active;
  if (lane != firstLane(members))
    return exchange->result[firstLane(members)];
  uint64_t total = operandOf(exchange, 0, lane);
  FOR_EACH_LANE (other, members & (members - 1))
    total = laneApply(exchange->instruction->function, total, operandOf(exchange, 0, other), 0,
                      exchange->instruction->detail);
  return total;
}

// AMD

static uint64_t readLane(const Exchange *exchange) {
  uint64_t source = firstLane(exchange->active);
  uint64_t own = operandOf(exchange, 0, source);
  if (exchange->instruction->operandCount > 1)
    source = operandOf(exchange, 1, source) % exchange->lanes;
  // The result from an inactive lane is undefined; this one fits a value of any width.
  return fetch(exchange, 0, source, own ^ 1);
}

static uint64_t quadSource(uint64_t lane, uint64_t selectors) {
  return (lane & ~UINT64_C(3)) | (selectors >> 2 * (lane & 3) & 3);
}

static uint64_t swizzleSource(uint64_t lane, uint64_t pattern) {
  if (pattern & 0x8000)
    return quadSource(lane, pattern);
  return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
}

static uint64_t dppWaveSource(uint64_t lane, uint64_t control) {
  uint64_t row = lane / ROW_LANES * ROW_LANES;
  switch (control) {
  case 0x130: // wave_shl:1
    return lane + 1;
  case 0x134: // wave_rol:1
    return (lane + 1) % MAX_LANES;
  case 0x138: // wave_shr:1
    return lane ? lane - 1 : NO_LANE;
  case 0x13c: // wave_ror:1
    return (lane + MAX_LANES - 1) % MAX_LANES;
  case 0x140: // row_mirror
    return lane ^ 15;
  case 0x141: // row_half_mirror
    return lane ^ 7;
  case 0x142: // row_bcast:15
    return row ? row - 1 : NO_LANE;
  default: // row_bcast:31
    return lane >= 32 ? 31 : NO_LANE;
  }
}

static uint64_t dppSource(uint64_t lane, uint64_t control) {
  uint64_t column = lane % ROW_LANES, row = lane - column, amount = control & 15;
  switch (control >> 4) {
  case 0x10: // row_shl
    return column + amount < ROW_LANES ? lane + amount : NO_LANE;
  case 0x11: // row_shr
    return column >= amount ? lane - amount : NO_LANE;
  case 0x12: // row_ror
    return row + (column + ROW_LANES - amount) % ROW_LANES;
  case 0x15: // row_share, which CDNA calls row_newbcast
    return row + amount;
  case 0x16: // row_xmask
    return lane ^ amount;
  default:
    return control <= 0xff ? quadSource(lane, control) : dppWaveSource(lane, control);
  }
}

static uint64_t dpp(const Exchange *exchange, uint64_t lane) {
  uint64_t old = operandOf(exchange, 0, lane);
  if (!hasLane(operandOf(exchange, 3, lane), lane / ROW_LANES) ||
      !hasLane(operandOf(exchange, 4, lane), lane / 4 % 4))
    return old;
  return fetch(exchange, 1, dppSource(lane, operandOf(exchange, 2, lane)),
               operandOf(exchange, 5, lane) ? 0 : old);
}

static uint64_t permuteRows(const Exchange *exchange, uint64_t lane) {
  uint64_t selectors = operandOf(exchange, 2, lane) | operandOf(exchange, 3, lane) << 32;
  uint64_t column = lane % ROW_LANES;
  uint64_t source = ((lane - column) ^ ROW_LANES) + (selectors >> 4 * column & 15);
  uint64_t otherwise = operandOf(exchange, 5, lane) ? 0 : operandOf(exchange, 0, lane);
  return fetch(exchange, 1, source, operandOf(exchange, 4, lane) ? garbageWord : otherwise);
}

static uint64_t resultOf(const Exchange *exchange, uint64_t lane) {
  switch (exchange->instruction->opcode) {
  case SIM_VOTE:
    return vote(exchange, lane);
  case SIM_SHUFFLE:
    return shuffle(exchange, lane);
  case SIM_WARP_REDUCE:
    return reduce(exchange, lane);
  case SIM_READ_LANE:
    return readLane(exchange);
  case SIM_BPERMUTE:
    return fetch(exchange, 1, operandOf(exchange, 0, lane) / 4 % exchange->lanes, 0);
  case SIM_SWIZZLE:
    return fetch(exchange, 0, swizzleSource(lane, operandOf(exchange, 1, lane)), 0);
  case SIM_DPP:
    return dpp(exchange, lane);
  case SIM_PERMUTE_ROWS:
    return permuteRows(exchange, lane);
  default:
    return exchange->ballot;
  }
}

bool warpExchange(Warp *warp) {
  const Instruction *instruction = warp->instruction;
  SimOpcode opcode = instruction->opcode;
  if ((opcode == SIM_VOTE && !warpCheckMask(warp, 0, "vote")) ||
      (opcode == SIM_SHUFFLE && !warpCheckMask(warp, 0, "shuffle")) ||
      (opcode == SIM_WARP_REDUCE && !warpCheckMask(warp, 1, "warp reduction")))
    return false;
  Exchange exchange = {.instruction = instruction,
                       .result = warpResult(warp, 0),
                       .active = warp->active,
                       .lanes = warp->launch->lanes};
  for (size_t i = 0; i < MAX_OPERANDS; i++)
    exchange.operands[i] = warpOperand(warp, i < instruction->operandCount ? i : 0);
  if (opcode == SIM_VOTE || opcode == SIM_BALLOT)
    exchange.ballot = warpTest(warp, instruction->operandCount - 1U);
  FOR_EACH_LANE (lane, exchange.active) {
    exchange.result[lane] = resultOf(&exchange, lane);
    warp->metAt[lane] = warp->cluster->now + 1;
  }
  return warpAdvanceClock(warp);
}
