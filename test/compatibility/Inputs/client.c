// A client of version 0.1.0 of the C API. Never edit this file.
#include <norm/Norm.h>

#include <stdio.h>
#include <stdlib.h>

static const char source[] =
    "func.func @rms_norm(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {\n"
    "  %y = norm.rms_norm %x eps(0.0) : tensor<?x?xf32> -> tensor<?x?xf32>\n"
    "  return %y : tensor<?x?xf32>\n"
    "}\n";

static void require(NormStatus status) {
  if (normStatusIsOk(status))
    return;
  fprintf(stderr, "%s\n", normStatusGetMessage(status));
  normStatusDestroy(status);
  exit(EXIT_FAILURE);
}

int main(void) {
  NormDevice *device = NULL;
  NormProgram *program = NULL;
  NormFunction *function = NULL;
  require(normDeviceOpenOrSimulate(NULL, &device));
  require(normProgramCreate(source, sizeof source - 1, NULL, &program));
  require(normFunctionCreateFromProgram(device, program, NULL, &function));

  // Memory and streams from the CUDA or HIP runtime do just as well.
  NormStream stream = NULL;
  float values[2][4] = {{3, 3, 3, 3}, {0, 0, 0, -8}};
  void *x = NULL;
  void *y = NULL;
  require(normDeviceAllocate(device, sizeof values, &x));
  require(normDeviceAllocate(device, sizeof values, &y));
  require(normDeviceWrite(device, stream, x, values, sizeof values));

  const int64_t sizes[] = {2, 4};
  const NormArgument arguments[] = {normArgumentTensor(x, NORM_F32, 2, sizes, NULL),
                                    normArgumentTensor(y, NORM_F32, 2, sizes, NULL)};
  require(normFunctionLaunch(function, stream, arguments, 2));
  require(normDeviceRead(device, stream, values, y, sizeof values));
  printf("%.3f %.3f\n", values[0][0], values[1][3]); // 1.000 -2.000

  normDeviceFree(device, x);
  normDeviceFree(device, y);
  normFunctionDestroy(function);
  normProgramRelease(program);
  normDeviceRelease(device);
  return EXIT_SUCCESS;
}
