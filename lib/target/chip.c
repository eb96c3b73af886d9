#include "lib/target/chip.h"

#include <string.h>

enum {
  KiB = 1024,
  Ampere =
      ChipAsyncCopy | ChipConvertBf16 | ChipNanMinMax | ChipIntegerReduce | ChipApproximateTanh,
  OcpFp8 = ChipConvertE4M3FN | ChipConvertE5M2,
  Ada = Ampere | OcpFp8,
  Hopper = Ada | ChipClusters | ChipDependentLaunch,
  Blackwell = Hopper | ChipConvertE2M1,
  Cdna2 = ChipDpp | ChipDppRowBroadcast,
  Cdna3 = Cdna2 | ChipConvertE4M3FNUZ,
  Cdna4 = Cdna2 | OcpFp8 | ChipConvertBf16 | ChipNanMinMax | ChipConvertE2M1,
  Rdna3 = ChipDpp | ChipDppRowShare,
};

// Adding a chip is adding a row. Threads, blocks and local memory (KiB) are per processor.
// The processors are those of the A100, A40, AGX Orin, RTX 4090, H100 SXM, B200, B300, Thor,
// RTX 5090 and GB10; and of one die of the MI250X, the MI300X, MI355X and RX 7900 XTX.
// Their memory's rate and last cache (MB) are from the makers' data sheets.
// On RDNA a processor is a pair of compute units, as HIP counts it; one block has half its memory.
// clang-format off
#define CHIPS(NVVM, ROCDL)                                                                    \
  /*    name       features   GB/s  cache processors threads blocks local cluster ptx */      \
  NVVM("sm_80",    Ampere,    2039, 40,   108,       2048,   32,    164,  1,      78)         \
  NVVM("sm_86",    Ampere,    696,  6,    84,        1536,   16,    100,  1,      78)         \
  NVVM("sm_87",    Ampere,    205,  4,    16,        1536,   16,    164,  1,      78)         \
  NVVM("sm_89",    Ada,       1008, 72,   128,       1536,   24,    100,  1,      81)         \
  NVVM("sm_90",    Hopper,    3350, 50,   132,       2048,   32,    228,  16,     81)         \
  NVVM("sm_100",   Blackwell, 8000, 126,  148,       2048,   32,    228,  16,     86)         \
  NVVM("sm_103",   Blackwell, 8000, 126,  148,       2048,   32,    228,  16,     88)         \
  NVVM("sm_110",   Blackwell, 273,  32,   20,        1536,   24,    228,  8,      90)         \
  NVVM("sm_120",   Blackwell, 1792, 96,   170,       1536,   24,    100,  8,      87)         \
  NVVM("sm_121",   Blackwell, 273,  24,   48,        1536,   24,    100,  8,      88)         \
  /*    name       features   GB/s  cache processors threads blocks local lanes registers */  \
  ROCDL("gfx90a",  Cdna2,     1638, 8,    110,       2048,   32,    64,   64,   128 * KiB)    \
  ROCDL("gfx942",  Cdna3,     5300, 256,  304,       2048,   32,    64,   64,   128 * KiB)    \
  ROCDL("gfx950",  Cdna4,     8000, 256,  256,       2048,   32,    160,  64,   128 * KiB)    \
  ROCDL("gfx1100", Rdna3,     960,  96,   48,        2048,   32,    128,  32,   192 * KiB)
// clang-format on

#define NVVM_ROW(NAME, FEATURES, RATE, CACHE, PROCESSORS, THREADS, BLOCKS, LOCAL, CLUSTER, PTX)    \
  {.name = (NAME),                                                                                 \
   .primitives = ChipPrimitivesNvvm,                                                               \
   .features = (FEATURES) | ChipDriverAssembles,                                                   \
   .exclusiveFeatures = (FEATURES) & ChipConvertE2M1,                                              \
   .exclusiveName = NAME "a",                                                                      \
   .lanes = 32,                                                                                    \
   .memoryRate = (RATE) * 1e3,                                                                     \
   .cacheBytes = (CACHE) * 1e6,                                                                    \
   .figures = &h100Figures,                                                                        \
   .processors = (PROCESSORS),                                                                     \
   .maxThreadsPerBlock = 1024,                                                                     \
   .maxThreadsPerProcessor = (THREADS),                                                            \
   .maxBlocksPerProcessor = (BLOCKS),                                                              \
   .maxClusterSize = (CLUSTER),                                                                    \
   .maxPortableClusterSize = (CLUSTER) < 8 ? (CLUSTER) : 8,                                        \
   .registersPerProcessor = 64 * KiB,                                                              \
   .maxRegistersPerThread = 255,                                                                   \
   .registerGranule = 8,                                                                           \
   .staticLocalBytes = 48 * KiB,                                                                   \
   .maxLocalBytes = ((LOCAL) - 1) * KiB,                                                           \
   .localBytesPerProcessor = (LOCAL) * KiB,                                                        \
   .localGranule = 128,                                                                            \
   .reservedLocalBytes = KiB,                                                                      \
   .banks = 32,                                                                                    \
   .defaultNan = 0x7fffffff,                                                                       \
   .triple = "nvptx64-nvidia-cuda",                                                                \
   .llvmFeatures = "+ptx" #PTX,                                                                    \
   .ptxVersion = (PTX)},

#define ROCDL_BLOCK_LOCAL(LOCAL, LANES) ((LANES) == 32 ? (LOCAL) / 2 : (LOCAL))
#define ROCDL_ROW(NAME, FEATURES, RATE, CACHE, PROCESSORS, THREADS, BLOCKS, LOCAL, LANES,          \
                  REGISTERS)                                                                       \
  {.name = (NAME),                                                                                 \
   .primitives = ChipPrimitivesRocdl,                                                              \
   .features = (FEATURES) | ChipWaveLimit,                                                         \
   .lanes = (LANES),                                                                               \
   .memoryRate = (RATE) * 1e3,                                                                     \
   .cacheBytes = (CACHE) * 1e6,                                                                    \
   .figures = &h100Figures,                                                                        \
   .processors = (PROCESSORS),                                                                     \
   .maxThreadsPerBlock = 1024,                                                                     \
   .maxThreadsPerProcessor = (THREADS),                                                            \
   .maxBlocksPerProcessor = (BLOCKS),                                                              \
   .maxClusterSize = 1,                                                                            \
   .maxPortableClusterSize = 1,                                                                    \
   .registersPerProcessor = (REGISTERS),                                                           \
   .maxRegistersPerThread = 256,                                                                   \
   .registerGranule = (LANES) == 64 ? 8 : 24,                                                      \
   .staticLocalBytes = ROCDL_BLOCK_LOCAL(LOCAL, LANES) * KiB,                                      \
   .maxLocalBytes = ROCDL_BLOCK_LOCAL(LOCAL, LANES) * KiB,                                         \
   .localBytesPerProcessor = (LOCAL) * KiB,                                                        \
   .localGranule = (LOCAL) == 160 ? 1280 : 512,                                                    \
   .banks = ROCDL_BLOCK_LOCAL(LOCAL, LANES) > 64 ? 64 : 32,                                        \
   .defaultNan = 0xffc00000,                                                                       \
   .triple = "amdgcn-amd-amdhsa",                                                                  \
   .llvmFeatures = "+wavefrontsize" #LANES},

#define NAME_ROW(NAME, ...) ", " NAME

static const Chip chips[] = {CHIPS(NVVM_ROW, ROCDL_ROW)};

const Chip *chipAt(size_t index) {
  return index < sizeof chips / sizeof *chips ? &chips[index] : NULL;
}

const Chip *chipFind(const char *name) {
  for (size_t i = 0; name && chipAt(i); i++)
    if (strcmp(chips[i].name, name) == 0)
      return &chips[i];
  return NULL;
}

const char *chipNames(void) {
  static const char names[] = CHIPS(NAME_ROW, NAME_ROW);
  return names + strlen(", ");
}

static int roundUp(int value, int step) {
  return (value + step - 1) / step * step;
}

static int least(int a, int b) {
  return a < b ? a : b;
}

int chipResidentBlocks(const Chip *chip, int threads, int registersPerThread, int localBytes) {
  if (threads < 1 || threads > chip->maxThreadsPerBlock || localBytes > chip->maxLocalBytes ||
      registersPerThread > chip->maxRegistersPerThread)
    return 0;
  int slots = roundUp(threads, chip->lanes);
  int blocks = least(chip->maxBlocksPerProcessor, chip->maxThreadsPerProcessor / slots);
  if (registersPerThread > 0) {
    // A warp's registers come from one quarter of the processor's file.
    int warpRegisters = chip->lanes * roundUp(registersPerThread, chip->registerGranule);
    int warps = chip->registersPerProcessor / 4 / warpRegisters * 4;
    blocks = least(blocks, warps * chip->lanes / slots);
  }
  int local = roundUp(localBytes + chip->reservedLocalBytes, chip->localGranule);
  return local > 0 ? least(blocks, chip->localBytesPerProcessor / local) : blocks;
}
