// A kernel in the form that the simulator runs: a flat list of instructions on registers, each of
// which holds one scalar for every lane of a warp. Vectors and structs take several registers.
//
// Blocks are laid out so that every edge goes forward but a loop's back edge, and a loop's exits
// follow its whole body. Running the lanes with the lowest position first then rejoins divergent
// lanes as early as possible.
#ifndef NORM_CHECK_SIM_PROGRAM_H
#define NORM_CHECK_SIM_PROGRAM_H

#include "lib/check/sim/lanewise.h"
#include "lib/gpu/backend/sites.h"
#include "lib/support/arena.h"
#include "lib/support/status.h"
#include "lib/target/chip.h"

/// A warp's own register, or if negative the complement of an index among the launch's uniform
/// values: the kernel's parameters, and then its constants.
typedef int32_t Register;

// Pointers. Bits from POINTER_TAG_SHIFT up say what a generic or global pointer was derived from:
// 0 if that is unknown, else a region's index plus 1, or one of the two tags below. A pointer into
// local memory is an offset, with a peer's rank plus 1 from PEER_SHIFT up.
enum { POINTER_TAG_SHIFT = 52, TAG_LOCAL = 0xf00, TAG_PRIVATE = 0xe00, PEER_SHIFT = 24 };

typedef enum SimOpcode {
  SIM_LANEWISE,       ///< `function` on three operands.
  SIM_ID,             ///< detail: SimId.
  SIM_JUMP,           ///< detail: the target.
  SIM_JUMP_UNLESS,    ///< (condition); detail: the target.
  SIM_RETURN,         ///<
  SIM_TRAP,           ///<
  SIM_ASSUME,         ///< (condition)
  SIM_CHECK_DIVISOR,  ///< (divisor)
  SIM_LOAD,           ///< (address)
  SIM_STORE,          ///< (address, values...)
  SIM_ATOMIC,         ///< (address, a, b): writes function(old, a, b), and gives old.
  SIM_PRINT,          ///< (format, arguments), as CUDA's vprintf takes them.
  SIM_ASYNC_COPY,     ///< (local address, global address, bytes to read)
  SIM_ASYNC_COMMIT,   ///<
  SIM_ASYNC_WAIT,     ///< (groups that may stay in flight)
  SIM_FENCE,          ///<
  SIM_GRID_WAIT,      ///<
  SIM_BARRIER,        ///<
  SIM_WARP_BARRIER,   ///< ([mask])
  SIM_CLUSTER_ARRIVE, ///< detail: whether it publishes earlier writes.
  SIM_CLUSTER_WAIT,   ///<
  SIM_COUNTERS,       ///< The operands of an entry of assembly.h; detail: its AssemblyKind.
  SIM_VOTE,           ///< (mask, predicate); detail: SimVote.
  SIM_SHUFFLE,        ///< (mask, value, lane, clamp); detail: SimShuffle.
  SIM_WARP_REDUCE,    ///< (value, mask), by `function`.
  SIM_BALLOT,         ///< (predicate)
  SIM_READ_LANE,      ///< (value[, lane])
  SIM_BPERMUTE,       ///< (byte address, value)
  SIM_SWIZZLE,        ///< (value, pattern)
  SIM_DPP,            ///< (old, value, control, row mask, bank mask, zero if invalid)
  SIM_PERMUTE_ROWS,   ///< (old, value, low selectors, high selectors, fetch inactive, zero)
} SimOpcode;

typedef enum SimId {
  ID_THREAD,
  ID_THREADS,
  ID_LANE,
  ID_LANES,
  ID_ACTIVE_LANES,
  ID_BLOCK_X,
  ID_BLOCK_Y,
  ID_BLOCK_Z,
  ID_GRID_X,
  ID_GRID_Y,
  ID_GRID_Z,
  ID_CLUSTER_RANK,
  ID_CLUSTER_SIZE,
  ID_CLUSTER,
  ID_CLUSTERS,
  ID_IMPLICIT_ARGUMENTS,
} SimId;

typedef enum SimVote { VOTE_BALLOT, VOTE_ANY, VOTE_ALL, VOTE_UNIFORM } SimVote;
typedef enum SimShuffle { SHUFFLE_INDEX, SHUFFLE_XOR, SHUFFLE_UP, SHUFFLE_DOWN } SimShuffle;

/// The threads among which an access is atomic, or a fence orders. A wider one is larger.
typedef enum SimScope {
  SCOPE_NONE,
  SCOPE_BLOCK,
  SCOPE_CLUSTER,
  SCOPE_DEVICE,
  SCOPE_COUNT
} SimScope;

typedef struct Instruction {
  SimOpcode opcode;
  uint32_t site; ///< Where it is in the source.
  uint16_t resultCount;
  uint16_t operandCount;
  uint8_t space;        ///< Of a memory access: the address space.
  uint8_t elementBytes; ///< Of a memory access, whose alignment is `detail`.
  uint8_t scope : 2;    ///< Of a memory access or a fence: a SimScope.
  uint8_t acquires : 1;
  uint8_t releases : 1;
  uint8_t isInvariant : 1; ///< Of a load: nothing may write what it reads.
  uint8_t collides : 1;    ///< Of a store: other such stores may write the same bytes.
  uint8_t isReal : 1;      ///< Of an atomic: `function` takes floats, and f64 for 16-bit ones.
  uint8_t isBf16 : 1;
  Register *registers; ///< The results, and then the operands.
  LaneFunction *function;
  uint64_t detail;
} Instruction;

typedef struct ProgramParameter {
  uint64_t mask; ///< The bits of its slot that it reads.
  bool isPointer;
} ProgramParameter;

/// Read-only data. The first regions of a launch are the program's constants.
typedef struct ProgramConstant {
  const char *name;
  const uint8_t *bytes;
  size_t size;
} ProgramConstant;

/// Immutable once decoded, so launches on any threads can share it.
typedef struct Program {
  const char *name;
  const Chip *chip;
  SiteTable sites;
  ARRAY(Instruction) code;
  ARRAY(ProgramParameter) parameters;
  ARRAY(uint64_t) uniforms; ///< With placeholders for the parameters.
  ARRAY(ProgramConstant) constants;
  size_t registerCount;
  size_t staticLocalBytes; ///< Dynamic local memory starts here.
  size_t privateBytes;     ///< A thread.
  bool hasAtomics;         ///< Or fences: its blocks may be ordered, and may wait for each other.
  bool prints;
} Program;

typedef ARRAY(Program) ProgramArray;

/// Decodes each kernel of the back end's output for the simulator. All of it lives in `arena`.
NORM_MUST_USE NormStatus programsDecode(const void *code, size_t size, const Chip *chip,
                                        Arena *arena, ProgramArray *out_programs);

/// Renumbers the `virtualCount` registers so that those which are never live together share one.
void programAllocateRegisters(Program *program, size_t virtualCount, Arena *scratch);

#endif
