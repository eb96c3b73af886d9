// A stand-in for upstream's GPU runtime wrappers that launches on norm's simulator, so that host
// code lowered by upstream's passes runs with no GPU. The file $KERNELS holds the contents of the
// gpu.modules. Buffers come from one heap, which is all that a kernel may touch.
#include "norm/Norm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEAP_BYTES = 1 << 20, MAX_PARAMETERS = 120 };

static _Alignas(256) char heap[HEAP_BYTES];
static size_t used;

static void check(NormStatus status) {
  if (normStatusIsOk(status))
    return;
  (void)fprintf(stderr, "%s\n", normStatusGetMessage(status));
  exit(1);
}

static void copyKernels(FILE *out) {
  const char *path = getenv("KERNELS");
  FILE *in = path ? fopen(path, "r") : NULL;
  if (!in)
    exit(1);
  for (int c = fgetc(in); c != EOF; c = fgetc(in))
    (void)fputc(c, out);
  (void)fclose(in);
}

// The kernels, and an entry that passes its integer arguments on to one of them.
static NormProgram *programFor(const char *kernel, const long *grid, size_t count) {
  char *text = NULL;
  size_t length = 0;
  FILE *out = open_memstream(&text, &length);
  copyKernels(out);
  (void)fprintf(out, "norm.entry @launch \"(");
  for (size_t i = 0; i < count; i++)
    (void)fprintf(out, "p%zu: i64, ", i);
  (void)fprintf(out, "heap: i8[n]) -> (after: i8[n] in heap)\" {\n");
  (void)fprintf(out, "norm.launch @%s grid [\"%ld\", \"%ld\", \"%ld\"] arguments [", kernel,
                grid[0], grid[1], grid[2]);
  for (size_t i = 0; i < count; i++)
    (void)fprintf(out, "%s\"p%zu\"", i ? ", " : "", i);
  (void)fprintf(out, "]\n}\n");
  (void)fclose(out);
  NormProgram *program = NULL;
  check(normProgramCreate(text, length, NULL, &program));
  free(text);
  return program;
}

// NOLINTBEGIN: upstream fixes these names and signatures.

void *_mlir_memref_to_llvm_alloc(size_t bytes) {
  if (bytes > HEAP_BYTES - used)
    exit(1);
  used += bytes;
  return heap + used - bytes;
}

void *mgpuModuleLoad(void *binary) {
  return binary;
}

void *mgpuModuleLoadJIT(void *binary) {
  return binary;
}

const char *mgpuModuleGetFunction(void *module, const char *name) {
  return name;
}

void *mgpuStreamCreate(void) {
  return NULL;
}

void mgpuModuleUnload(void *module) {}
void mgpuStreamSynchronize(void *stream) {}
void mgpuStreamDestroy(void *stream) {}

void mgpuLaunchKernel(const char *kernel, long gridX, long gridY, long gridZ, long blockX,
                      long blockY, long blockZ, int localBytes, void *stream, void **parameters,
                      void **extra, size_t count) {
  printf("launch %s\n", kernel);
  if (count > MAX_PARAMETERS)
    exit(1);
  NormArgument arguments[MAX_PARAMETERS + 2];
  for (size_t i = 0; i < count; i++) {
    // A narrower parameter takes the low bytes; the rest belong to its neighbours on the stack.
    int64_t slot = 0;
    memcpy(&slot, parameters[i], sizeof slot);
    arguments[i] = normArgumentInteger(slot);
  }
  int64_t size = (int64_t)used;
  arguments[count] = arguments[count + 1] = normArgumentTensor(heap, NORM_I8, 1, &size, NULL);
  NormProgram *program = programFor(kernel, (long[]){gridX, gridY, gridZ}, count);
  NormDevice *device = NULL;
  NormFunction *function = NULL;
  check(normDeviceOpenOrSimulate("sim:sm_90", &device));
  check(normFunctionCreateFromProgram(device, program, NULL, &function));
  check(normFunctionLaunch(function, NULL, arguments, count + 2));
  normFunctionDestroy(function);
  normDeviceRelease(device);
  normProgramRelease(program);
  (void)fflush(stdout);
}

// NOLINTEND
