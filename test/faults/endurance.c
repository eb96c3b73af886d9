// norm-endurance DEVICE LAUNCHES CYCLES
//
// Launches one function many times, and then compiles, launches and frees many. After a warm-up the
// heap must not grow, and on the stand-in driver neither may the count of the device's objects.
#include "norm/Norm.h"
#include "test/runtime/expect.h"
#include "test/runtime/stand_in.h"

#include <malloc.h>

enum { WIDTH = 256, WARM_UP = 20, SLACK_BYTES = 1024 };

// Split rows need a workspace, so a call holds device memory of its own.
static const char source[] =
    "func.func @f(%x: tensor<?xf32>) -> tensor<f32> {\n"
    "  %y = norm.reduce sum(%x) axes [0] : (tensor<?xf32>) -> (tensor<f32>)\n"
    "  return %y : tensor<f32>\n"
    "}";

typedef struct Run {
  NormDevice *device;
  NormFunction *function;
  NormArgument arguments[2];
} Run;

static void compile(Run *run) {
  NormProgram *program = NULL;
  NormCompileOptions options = {sizeof options, .schedule = "split=2,threads=32", .ptx = true};
  EXPECT_OK(normProgramCreate(source, strlen(source), NULL, &program));
  EXPECT_OK(normFunctionCreateFromProgram(run->device, program, &options, &run->function));
  normProgramRelease(program);
}

static void launch(Run *run) {
  EXPECT_OK(normFunctionLaunch(run->function, NULL, run->arguments, 2));
  EXPECT_OK(normStreamSynchronize(run->device, NULL));
}

static void cycle(Run *run) {
  compile(run);
  launch(run);
  normFunctionDestroy(run->function);
}

static long long heapBytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return (long long)heap.uordblks + (long long)heap.hblkhd;
}

static void staysFlat(const char *what, void (*step)(Run *), Run *run, long count) {
  for (int i = 0; i < WARM_UP; i++)
    step(run);
  long long before = heapBytes();
  int live = standIn.live;
  for (long i = 0; i < count; i++)
    step(run);
  long long growth = heapBytes() - before;
  printf("%ld %s: the heap grew by %lld bytes\n", count, what, growth);
  EXPECT(growth <= SLACK_BYTES);
  EXPECT(standIn.live == live);
}

int main(int count, char **arguments) {
  EXPECT(count == 4);
  Run run = {0};
  void *memory = NULL;
  EXPECT_OK(normDeviceOpenOrSimulate(arguments[1], &run.device));
  EXPECT_OK(normDeviceAllocate(run.device, sizeof(float[WIDTH + 1]), &memory));
  EXPECT_OK(normDeviceFill(run.device, NULL, memory, 0, sizeof(float[WIDTH + 1])));
  run.arguments[0] = normArgumentTensor(memory, NORM_F32, 1, (int64_t[]){WIDTH}, NULL);
  run.arguments[1] = normArgumentTensor((float *)memory + WIDTH, NORM_F32, 0, NULL, NULL);
  compile(&run);
  staysFlat("launches", launch, &run, strtol(arguments[2], NULL, 10));
  normFunctionDestroy(run.function);
  staysFlat("cycles", cycle, &run, strtol(arguments[3], NULL, 10));
  normDeviceFree(run.device, memory);
  normDeviceRelease(run.device);
  EXPECT(standIn.live == 0);
}
