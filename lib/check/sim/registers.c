// Linear-scan register allocation, which keeps a warp's registers small enough for the cache.
#include "lib/check/sim/program.h"

typedef struct Interval {
  size_t first;
  size_t last;
  bool seen;
  Register assigned;
  struct Interval *nextToEnd; ///< Of those that end at the same instruction.
} Interval;

static size_t registerCount(const Instruction *instruction) {
  return (size_t)instruction->resultCount + instruction->operandCount;
}

static void findIntervals(const Program *program, Interval *intervals) {
  for (size_t at = 0; at < program->code.count; at++) {
    const Instruction *instruction = &program->code.items[at];
    for (size_t i = 0; i < registerCount(instruction); i++) {
      if (instruction->registers[i] < 0)
        continue;
      Interval *interval = &intervals[instruction->registers[i]];
      interval->first = interval->seen ? interval->first : at;
      interval->last = at;
      interval->seen = true;
    }
  }
}

// What is live at the head of a loop stays live until its back edge.
static void extendOverLoops(const Program *program, Interval *intervals, size_t count) {
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t at = 0; at < program->code.count; at++) {
      const Instruction *jump = &program->code.items[at];
      if (jump->opcode != SIM_JUMP || jump->detail > at)
        continue;
      for (Interval *interval = intervals; interval < intervals + count; interval++) {
        if (interval->first < jump->detail && interval->last >= jump->detail &&
            interval->last < at) {
          interval->last = at;
          changed = true;
        }
      }
    }
  }
}

void programAllocateRegisters(Program *program, size_t virtualCount, Arena *scratch) {
  Interval *intervals = ARENA_NEW(scratch, Interval, virtualCount);
  findIntervals(program, intervals);
  extendOverLoops(program, intervals, virtualCount);
  Interval **ending = ARENA_NEW(scratch, Interval *, program->code.count);
  Register *idle = ARENA_NEW(scratch, Register, virtualCount);
  size_t idleCount = 0;
  for (size_t at = 0; at < program->code.count; at++) {
    const Instruction *instruction = &program->code.items[at];
    for (size_t i = 0; i < registerCount(instruction); i++) {
      Register *slot = &instruction->registers[i];
      if (*slot < 0)
        continue;
      Interval *interval = &intervals[*slot];
      if (interval->seen) {
        interval->seen = false;
        interval->assigned = idleCount ? idle[--idleCount] : (Register)program->registerCount++;
        interval->nextToEnd = ending[interval->last];
        ending[interval->last] = interval;
      }
      *slot = interval->assigned;
    }
    // Only now, so that no result shares a register with an operand.
    for (const Interval *interval = ending[at]; interval; interval = interval->nextToEnd)
      idle[idleCount++] = interval->assigned;
  }
}
