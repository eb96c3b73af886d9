// Promises that take several launches to check: batch invariance, one kernel compiled ahead of time
// for every size, offsets past 2^31 elements, and the refusal of aliases that the program does not
// declare.
#include "norm/Norm.h"
#include "test/expect.h"

#include <sys/mman.h>

enum { X, RESIDUAL, WEIGHT, Y, SUM, COUNT };

// f32 results, in which any change in the order of a sum shows.
static const char source[] =
    "!rows = tensor<?x?xf32>\n"
    "func.func @add_layer_norm(%x: !rows, %r: !rows, %w: tensor<?xf32>) -> (!rows, !rows) {\n"
    "  %sum = arith.addf %x, %r : !rows\n"
    "  %y = norm.layer_norm %sum weight(%w : tensor<?xf32>) eps(1.0e-5) : !rows -> !rows\n"
    "  return %y, %sum : !rows, !rows\n"
    "}\n";

// The simulator's memory is the host's.
typedef struct Call {
  NormArgument arguments[COUNT];
} Call;

static Call callCreate(const NormProgram *program, int64_t rows, int64_t width, int64_t step) {
  Call call;
  int64_t sizes[] = {rows, width};
  int64_t strides[] = {width * step + step - 1, step};
  for (int i = 0; i < COUNT; i++) {
    void *data = calloc((size_t)(rows * strides[0]), sizeof(float));
    EXPECT(data != NULL);
    int skipped = i == WEIGHT;
    call.arguments[i] =
        normArgumentTensor(data, NORM_F32, 2 - skipped, sizes + skipped, strides + skipped);
  }
  EXPECT_OK(normProgramFillInputs(program, NULL, call.arguments, COUNT, NULL));
  return call;
}

static void callDestroy(Call *call) {
  for (int i = 0; i < COUNT; i++)
    free(call->arguments[i].data);
}

static char *rowOf(const Call *call, int argument, int64_t row) {
  const NormArgument *tensor = &call->arguments[argument];
  return (char *)tensor->data + (size_t)(row * tensor->strides[0]) * sizeof(float);
}

// Copying a chunk to fresh buffers changes both the row count and each row's alignment.
static void testChunksGiveTheSameBits(NormDevice *device, NormProgram *program, int64_t width) {
#ifdef __SANITIZE_ADDRESS__
  enum { ROWS = 526, CHUNK = 255 }; // The same chunks; the plain build has the full number of rows.
#else
  enum { ROWS = 4096, CHUNK = 255 };
#endif
  NormCompileOptions options = {.structSize = sizeof options, .batchInvariant = true};
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreateFromProgram(device, program, &options, &function));
  Call whole = callCreate(program, ROWS, width, 1);
  EXPECT_OK(normFunctionLaunch(function, NULL, whole.arguments, COUNT));
  const int64_t chunks[][2] = {
      {0, CHUNK}, {CHUNK, CHUNK}, {ROWS - ROWS % CHUNK, ROWS % CHUNK}, {1, 1}};
  for (size_t i = 0; i < sizeof chunks / sizeof chunks[0]; i++) {
    int64_t first = chunks[i][0];
    int64_t rows = chunks[i][1];
    size_t bytes = (size_t)(rows * width) * sizeof(float);
    Call part = callCreate(program, rows, width, 1);
    memcpy(rowOf(&part, X, 0), rowOf(&whole, X, first), bytes);
    memcpy(rowOf(&part, RESIDUAL, 0), rowOf(&whole, RESIDUAL, first), bytes);
    EXPECT_OK(normArgumentConvert(&part.arguments[WEIGHT], &whole.arguments[WEIGHT]));
    EXPECT_OK(normFunctionLaunch(function, NULL, part.arguments, COUNT));
    EXPECT(!memcmp(rowOf(&part, Y, 0), rowOf(&whole, Y, first), bytes));
    callDestroy(&part);
  }
  callDestroy(&whole);
  normFunctionDestroy(function);
}

static void testEverySize(NormFunction *function, const NormProgram *program) {
  const int64_t wide[] = {511, 512, 513, 1023, 1024, 1025, 4099, 8191, 8192, 8193, 40000};
  enum { NARROW = 300 };
  for (size_t i = 0; i < NARROW + sizeof wide / sizeof wide[0]; i++) {
    int64_t width = i < NARROW ? (int64_t)i + 1 : wide[i - NARROW];
    Call call = callCreate(program, 2, width, 1 + (int64_t)(i % 3));
    EXPECT_OK(normFunctionLaunch(function, NULL, call.arguments, COUNT));
    EXPECT_OK(normProgramCheck(program, NULL, call.arguments, COUNT));
    callDestroy(&call);
  }
}

static void testUndeclaredAlias(NormFunction *function, const NormProgram *program) {
  Call call = callCreate(program, 2, 64, 1);
  Call aliased = call;
  aliased.arguments[SUM] = call.arguments[RESIDUAL];
  EXPECT_INVALID(normFunctionLaunch(function, NULL, aliased.arguments, COUNT), "overlap");
  callDestroy(&call);
}

// Only the pages of the rows are ever touched.
static void testFarRows(NormFunction *function, const NormProgram *program) {
  enum { ROWS = 6, WIDTH = 512, STRIDE = 1 << 30 };
  size_t bytes = (size_t)ROWS * STRIDE * sizeof(float);
  float *space =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(space != MAP_FAILED);
  Call near = callCreate(program, ROWS, WIDTH, 1);
  Call far = near;
  far.arguments[X].data = space;
  far.arguments[Y].data = space + WIDTH;
  far.arguments[X].strides[0] = far.arguments[Y].strides[0] = STRIDE;
  EXPECT_OK(normArgumentConvert(&far.arguments[X], &near.arguments[X]));
  EXPECT_OK(normFunctionLaunch(function, NULL, far.arguments, COUNT));
  EXPECT_OK(normProgramCheck(program, NULL, far.arguments, COUNT));
  callDestroy(&near);
  munmap(space, bytes);
}

static void testJustInTime(NormDevice *device, NormProgram *program) {
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreateFromProgram(device, program, NULL, &function));
  testFarRows(function, program);
  normFunctionDestroy(function);
}

static void testAheadOfTime(NormDevice *device, NormProgram *program) {
  NormCompileOptions options = {.structSize = sizeof options, .simulate = true};
  NormExecutable *executable = NULL;
  NormFunction *function = NULL;
  EXPECT_OK(normProgramCompile(program, &options, NULL, 0, &executable));
  EXPECT_OK(normFunctionCreate(device, executable, NULL, &function));
  testEverySize(function, program);
  testFarRows(function, program);
  testUndeclaredAlias(function, program);
  normFunctionDestroy(function);
  normExecutableRelease(executable);
}

int main(void) {
  NormDevice *device = NULL;
  NormProgram *program = NULL;
  EXPECT_OK(normDeviceOpenOrSimulate("sim:sm_90", &device));
  EXPECT_OK(normProgramCreate(source, strlen(source), NULL, &program));
  testChunksGiveTheSameBits(device, program, 4096);
  testChunksGiveTheSameBits(device, program, 4099);
  testJustInTime(device, program);
  testAheadOfTime(device, program);
  normProgramRelease(program);
  normDeviceRelease(device);
  return 0;
}
