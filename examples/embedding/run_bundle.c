// Runs a bundle of examples/rms_norm.mlir on a GPU, with libnorm_rt alone:
//   norm-opt examples/rms_norm.mlir --emit=bundle --target=sm_90 --shape 64x4096 -o FILE
#include <norm/Runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 64, WIDTH = 4096 };

static void require(NormStatus status) {
  if (normStatusIsOk(status))
    return;
  fprintf(stderr, "%s\n", normStatusGetMessage(status));
  exit(EXIT_FAILURE);
}

// A bf16 tensor whose elements are all 0x4040, which is 3.
static NormArgument allocate(NormDevice *device, int rank, const int64_t *sizes) {
  NormArgument tensor = normArgumentTensor(NULL, NORM_BF16, rank, sizes, NULL);
  size_t bytes = (size_t)normArgumentGetSpanBytes(&tensor);
  require(normDeviceAllocate(device, bytes, &tensor.data));
  require(normDeviceFill(device, NULL, tensor.data, 0x40, bytes));
  return tensor;
}

int main(int argc, char **argv) {
  NormDevice *device = NULL;
  require(normDeviceOpen(NULL, &device));
  const int64_t sizes[] = {ROWS, WIDTH};
  NormArgument xwy[] = {allocate(device, 2, sizes), allocate(device, 1, sizes + 1),
                        allocate(device, 2, sizes)};
  require(normDeviceFill(device, NULL, xwy[2].data, 0, sizeof(uint16_t) * ROWS * WIDTH));

  struct timespec start, end;
  timespec_get(&start, TIME_UTC);
  NormBundle *bundle = NULL;
  NormFunction *function = NULL;
  require(normBundleReadFile(argc > 1 ? argv[1] : "rms_norm.bundle", &bundle));
  require(normFunctionCreateFromBundle(device, bundle, "rms_norm", &function));
  normBundleDestroy(bundle);
  require(normFunctionLaunch(function, NULL, xwy, 3));
  timespec_get(&end, TIME_UTC);

  uint16_t y = 0;
  require(normDeviceRead(device, NULL, &y, xwy[2].data, sizeof y));
  printf("y[0, 0] is %#x (3 is 0x4040); the first launch came after %.2f ms\n", y,
         (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6);
  for (int i = 0; i < 3; i++)
    normDeviceFree(device, xwy[i].data);
  normFunctionDestroy(function);
  normDeviceRelease(device);
  return EXIT_SUCCESS;
}
