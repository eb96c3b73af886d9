// norm-narrow PROGRAM JOINED: a just-in-time function on a stand-in GPU that holds only small
// clusters, or few blocks of a grid.
#include "test/expect.h"
#include "test/runtime/stand_in.h"
#include "tools/common/options.h"
#include "tools/common/tool.h"

#include <dlfcn.h>

enum { WIDEST = 70000, FIRST_WIDTH = 66001, WARM_WIDTH = FIRST_WIDTH + 20 };

// Returns the cluster of the last launch.
static unsigned launchWidths(NormDevice *device, NormProgram *program, const StandIn *driver) {
  char *memory = NULL;
  NormFunction *function = NULL;
  EXPECT_OK(normDeviceAllocate(device, (size_t)4 * WIDEST, (void **)&memory));
  EXPECT_OK(normFunctionCreateFromProgram(device, program, NULL, &function));
  int loads = 0;
  for (int64_t width = FIRST_WIDTH; width < FIRST_WIDTH + 60; width += 2) {
    int64_t sizes[] = {1, width};
    NormArgument tensors[] = {
        normArgumentTensor(memory, NORM_BF16, 2, sizes, NULL),
        normArgumentTensor(memory + (size_t)2 * WIDEST, NORM_BF16, 2, sizes, NULL)};
    EXPECT_OK(normFunctionLaunch(function, NULL, tensors, 2));
    loads = width == WARM_WIDTH ? driver->loads : loads;
  }
  EXPECT(driver->loads == loads);
  EXPECT_OK(normStreamSynchronize(device, NULL));
  normFunctionDestroy(function);
  normDeviceFree(device, memory);
  return driver->last.cluster;
}

// Returns how many kernels a call launches on a stream that holds `most` blocks of a grid.
static int launchGrid(NormDevice *device, NormProgram *program, StandIn *driver, unsigned most) {
  char *memory = NULL;
  NormStream stream = NULL;
  NormFunction *function = NULL;
  NormCompileOptions options = {.structSize = sizeof options, .schedule = "grid,split=8"};
  EXPECT_OK(normDeviceAllocate(device, (size_t)4 * WIDEST, (void **)&memory));
  EXPECT_OK(normStreamCreate(device, &stream));
  EXPECT_OK(normFunctionCreateFromProgram(device, program, &options, &function));
  int64_t sizes[] = {1, WIDEST};
  NormArgument tensors[] = {
      normArgumentTensor(memory, NORM_BF16, 2, sizes, NULL),
      normArgumentTensor(memory + (size_t)2 * WIDEST, NORM_BF16, 2, sizes, NULL)};
  driver->largestStreamGrid = most;
  int launches = driver->launches;
  EXPECT_OK(normFunctionLaunch(function, stream, tensors, 2));
  normStreamDestroy(device, stream);
  normFunctionDestroy(function);
  normDeviceFree(device, memory);
  return driver->launches - launches;
}

// Returns how many kernels a call launches, for a program whose two halves of a row are joined.
static int launchJoined(NormDevice *device, const char *path, const StandIn *driver) {
  char *memory = NULL;
  NormFunction *function = NULL;
  FileContents source = inputFileRead(path, NORM_MAX_SOURCE_BYTES);
  NormProgram *program = programCreate(path, source, NULL, NULL);
  EXPECT_OK(normDeviceAllocate(device, (size_t)8 * WIDEST, (void **)&memory));
  EXPECT_OK(normFunctionCreateFromProgram(device, program, NULL, &function));
  NormArgument tensors[] = {normArgumentTensor(memory, NORM_F32, 2, (int64_t[]){1, WIDEST}, NULL),
                            normArgumentTensor(memory + (size_t)4 * WIDEST, NORM_F32, 3,
                                               (int64_t[]){1, 2, WIDEST / 2}, NULL)};
  int launches = driver->launches;
  EXPECT_OK(normFunctionLaunch(function, NULL, tensors, 2));
  normFunctionDestroy(function);
  normDeviceFree(device, memory);
  normProgramRelease(program);
  free(source.bytes);
  return driver->launches - launches;
}

int main(int argc, char **argv) {
  toolStart("norm-narrow");
  if (argc != 3)
    toolFail("usage: norm-narrow softmax.mlir joined.mlir");
  NormDevice *device = NULL;
  EXPECT_OK(normDeviceOpen("cuda", &device));
  StandIn *driver = dlsym(dlopen(getenv("NORM_CUDA_LIBRARY"), RTLD_NOW), "standIn");
  EXPECT(driver);
  FileContents source = inputFileRead(argv[1], NORM_MAX_SOURCE_BYTES);
  NormProgram *program = programCreate(argv[1], source, NULL, NULL);
  EXPECT(launchGrid(device, program, driver, 8) == 1 && driver->last.cooperative);
  EXPECT(launchGrid(device, program, driver, 7) == 2 && !driver->last.cooperative);
  EXPECT(launchWidths(device, program, driver) > 4);
  EXPECT(launchJoined(device, argv[2], driver) == 1 && driver->last.cluster > 2);
  driver->largestCluster = 2;
  EXPECT(launchJoined(device, argv[2], driver) == 1 && driver->last.cluster == 2);
  for (driver->largestCluster = 4; driver->largestCluster; driver->largestCluster /= 4)
    EXPECT(launchWidths(device, program, driver) == driver->largestCluster);
  normProgramRelease(program);
  normDeviceRelease(device);
  free(source.bytes);
  return EXIT_SUCCESS;
}
