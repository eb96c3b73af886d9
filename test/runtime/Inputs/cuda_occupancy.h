// The chip table's count of resident blocks against the toolkit's calculator, which has its own
// figures for blocks a processor, the sizes of local memory, and the steps in which each is given.
#include "lib/target/chip.h"
#include "test/expect.h"

#include <cuda_occupancy.h>

// False if this toolkit is older than the chip.
static bool compare(const Chip *chip, int threads, int registers, int localBytes) {
  int number = (int)strtol(chip->name + strlen("sm_"), NULL, 10);
  cudaOccDeviceProp device = {.computeMajor = number / 10,
                              .computeMinor = number % 10,
                              .maxThreadsPerBlock = chip->maxThreadsPerBlock,
                              .maxThreadsPerMultiprocessor = chip->maxThreadsPerProcessor,
                              .regsPerBlock = chip->registersPerProcessor,
                              .regsPerMultiprocessor = chip->registersPerProcessor,
                              .warpSize = chip->lanes,
                              .sharedMemPerBlock = chip->staticLocalBytes,
                              .sharedMemPerMultiprocessor = chip->localBytesPerProcessor,
                              .numSms = chip->processors,
                              .sharedMemPerBlockOptin = chip->maxLocalBytes,
                              .reservedSharedMemPerBlock = chip->reservedLocalBytes};
  cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = threads,
                                  .numRegs = registers,
                                  .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                  .maxDynamicSharedSizeBytes = chip->maxLocalBytes,
                                  .numBlockBarriers = 1};
  cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_MAX_SHARED};
  cudaOccResult result = {0};
  cudaOccError error = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                               threads, localBytes);
  if (error == CUDA_OCC_ERROR_UNKNOWN_DEVICE)
    return false;
  int ours = chipResidentBlocks(chip, threads, registers, localBytes);
  EXPECTF(!error && ours == result.activeBlocksPerMultiprocessor,
          "%d blocks for %d on %s, with %d threads, %d registers and %d bytes", ours,
          result.activeBlocksPerMultiprocessor, chip->name, threads, registers, localBytes);
  return true;
}

int main(void) {
  int compared = 0;
  for (size_t i = 0; chipAt(i); i++)
    for (int threads = 1; chipAt(i)->ptxVersion && threads <= 1024; threads += 31)
      for (int registers = 8; registers <= 255; registers += 13)
        for (int bytes = 0; bytes < 240 << 10; bytes += 7 + bytes / 50)
          compared += compare(chipAt(i), threads, registers, bytes);
  EXPECT(compared > 0);
}
