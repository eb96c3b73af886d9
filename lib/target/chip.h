// lib/target describes each chip that norm compiles for. In comes a name such as sm_90. Out goes a
// row of the chip table, with its limits and what it can do. Passes ask it for capabilities, never
// for a vendor. Rows and their strings are static and live for ever.

#ifndef NORM_TARGET_CHIP_H
#define NORM_TARGET_CHIP_H

#include "lib/target/figures.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// The dialect that supplies a chip's ids, barriers, ballots and shuffles. It only selects a row of
// a table: the lowering's Primitives, the back end's Toolchain, or the intrinsics.
typedef enum { ChipPrimitivesNvvm, ChipPrimitivesRocdl } ChipPrimitives;

// Bits of Chip.features.
typedef enum {
  ChipAsyncCopy = 1 << 0,       // global to local copies that bypass registers
  ChipDependentLaunch = 1 << 1, // a kernel may start before the one ahead of it ends
  ChipClusters = 1 << 2,        // blocks can reach each other's local memory
  ChipConvertE4M3FN = 1 << 3,   // one instruction converts f32 to and from this type
  ChipConvertE5M2 = 1 << 4,
  ChipConvertE4M3FNUZ = 1 << 5,
  ChipConvertBf16 = 1 << 6,      // one instruction rounds f32 to bf16
  ChipNanMinMax = 1 << 7,        // f32 min and max that propagate NaN
  ChipIntegerReduce = 1 << 8,    // one instruction reduces an i32 over a warp
  ChipDpp = 1 << 9,              // DPP moves within rows of 16 lanes, and ds_swizzle
  ChipDppRowBroadcast = 1 << 10, // DPP moves across rows: row_bcast and the wave shifts
  ChipDppRowShare = 1 << 11,     // DPP row_share and row_xmask, and permlanex16
  ChipApproximateTanh = 1 << 12, // a coarse hardware tanh
  ChipWaveLimit = 1 << 13,       // a kernel caps its registers by asking for waves, not for blocks
  ChipDriverAssembles = 1 << 14, // the driver loads assembly text as well as a binary
  ChipConvertE2M1 = 1 << 15,     // one instruction converts a pair to or from fp4
} ChipFeature;

// The blocks of a cluster count the bytes that they receive, with counters in local memory.
enum { COUNTER_BYTES = 8, COUNTERS = 2 };

typedef struct Chip {
  const char *name; // also LLVM's name of the processor
  ChipPrimitives primitives;
  unsigned features; // ChipFeature bits
  // Code that uses one of these is built for `exclusiveName`, such as sm_100a, and runs on no other
  // chip.
  unsigned exclusiveFeatures;
  const char *exclusiveName;

  int lanes;      // threads in a warp
  int processors; // on a typical device
  int maxThreadsPerBlock;
  int maxThreadsPerProcessor;
  int maxBlocksPerProcessor;
  int maxClusterSize;         // 1 without clusters
  int maxPortableClusterSize; // larger clusters need the launch to opt in

  int registersPerProcessor; // 32-bit registers, all lanes counted
  int maxRegistersPerThread;
  int registerGranule; // a thread's registers are allotted in multiples of this

  int staticLocalBytes; // the most that a block can declare; more must be dynamic
  int maxLocalBytes;    // the most that a block can have
  int localBytesPerProcessor;
  int localGranule;       // a block's local memory is allotted in multiples of this
  int reservedLocalBytes; // what the system adds to each block's
  int banks;              // of local memory, each 4 bytes wide

  unsigned defaultNan; // the bits of the f32 NaN that arithmetic makes

  double memoryRate; // bytes a microsecond, by the data sheet
  double cacheBytes; // of the last cache before memory
  const CostFigures *figures;

  const char *triple;
  const char *llvmFeatures;
  int ptxVersion; // 81 is PTX 8.1: the oldest that has all we use, so old drivers load it; else 0
} Chip;

// Returns NULL for an unknown name.
const Chip *chipFind(const char *name);

// Walks the table: NULL past its end.
const Chip *chipAt(size_t index);

// "sm_80, sm_86, ...", for messages.
const char *chipNames(void);

static inline bool chipHas(const Chip *chip, unsigned features) {
  return (chip->features & features) == features;
}

// How many blocks one processor holds at once; 0 if such a block does not fit.
int chipResidentBlocks(const Chip *chip, int threads, int registersPerThread, int localBytes);

#ifdef __cplusplus
}
#endif

#endif
