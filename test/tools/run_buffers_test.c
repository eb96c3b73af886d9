// norm-run's guards. The simulator stops a stray write itself, so these are planted from the host.
#include "tools/common/tool.h"
#include "tools/norm-run/buffers.h"

#include <stdio.h>
#include <string.h>

typedef struct Write {
  size_t parameter;
  ptrdiff_t byte;
  const char *message; // Null if the write is allowed.
} Write;

static bool isJudgedRightly(Buffers *buffers, Write write) {
  toolRequire(buffersReset(buffers));
  char *address = (char *)buffers->onDevice[write.parameter].data + write.byte;
  toolRequire(normDeviceFill(buffers->device, NULL, address, 1, 1));
  toolRequire(buffersFetchResults(buffers));
  NormStatus status = buffersCheckUntouched(buffers);
  const char *message = normStatusGetMessage(status);
  bool isRight = write.message ? strstr(message, write.message) != NULL : normStatusIsOk(status);
  if (!isRight)
    printf("byte %td of parameter %zu gave \"%s\"\n", write.byte, write.parameter, message);
  normStatusDestroy(status);
  return isRight;
}

int main(void) {
  static const Write writes[] = {
      {1, 0, NULL},
      {1, 23, NULL},
      {1, -1, "outside the elements of 'packed', at byte -1"},
      {1, 24, "outside the elements of 'packed', at byte 24"},
      {2, 20, NULL},
      {2, 12, "outside the elements of 'padded', at byte 12"},
      {0, 4, "to the input 'x', at byte 4"},
  };
  NormSignature *signature = NULL;
  toolRequire(
      normSignatureParse("(x: f32[2, 3]) -> (packed: f32[2, 3], padded: f32[2, 3])", &signature));
  const int64_t sizes[] = {2, 3};
  const NormArgument packed = normArgumentTensor(NULL, NORM_F32, 2, sizes, NULL);
  const NormArgument views[] = {packed, packed,
                                normArgumentTensor(NULL, NORM_F32, 2, sizes, (int64_t[]){5, 1})};
  NormDevice *device = NULL;
  toolRequire(normDeviceOpenOrSimulate("sim", &device));
  Buffers *buffers = NULL;
  toolRequire(buffersCreate(signature, views, device, NULL, &buffers));
  bool passed = true;
  for (size_t i = 0; i < sizeof writes / sizeof *writes; i++)
    passed &= isJudgedRightly(buffers, writes[i]);
  buffersDestroy(buffers);
  normDeviceRelease(device);
  normSignatureDestroy(signature);
  return passed ? 0 : 1;
}
