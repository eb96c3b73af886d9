// Random layouts, and a way to run generated tile kernels. The tests take a device name as their
// argument; with none they use a simulator for each vendor.
#ifndef NORM_TEST_GPU_TILE_TILE_HARNESS_H
#define NORM_TEST_GPU_TILE_TILE_HARNESS_H

#include "lib/layout/layout.h"
#include "lib/support/arena.h"
#include "lib/support/text.h"
#include "norm/Compiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned Random;

static inline int64_t pick(Random *random, int64_t count) {
  return rand_r(random) / 16 % count;
}

#define PICK_OF(random, ...)                                                                       \
  ((const int64_t[]){__VA_ARGS__})[pick(random, COUNT_OF(((const int64_t[]){__VA_ARGS__})))]

static inline int64_t pickDivisor(Random *random, int64_t n) {
  for (;;) {
    int64_t divisor = 1 + pick(random, n);
    if (n % divisor == 0)
      return divisor;
  }
}

static inline void pickOrder(Random *random, int rank, int64_t *out_order) {
  for (int d = 0; d < rank; d++) {
    int64_t other = pick(random, d + 1);
    out_order[d] = d;
    out_order[d] = out_order[other];
    out_order[other] = d;
  }
}

static inline void pickFactors(Random *random, int rank, int64_t product, int64_t *out_factors) {
  int64_t order[LAYOUT_MAX_RANK] = {0};
  pickOrder(random, rank, order);
  for (int i = 0; i < rank; i++) {
    out_factors[order[i]] = i + 1 < rank ? pickDivisor(random, product) : product;
    product /= out_factors[order[i]];
  }
}

static inline Layout pickLayout(Random *random, int rank, int64_t threads, int64_t blocks) {
  Layout layout = {.rank = rank};
  pickOrder(random, rank, layout.order);
  pickFactors(random, rank, threads, layout.threads);
  pickFactors(random, rank, blocks, layout.blocks);
  pickFactors(random, rank, PICK_OF(random, 1, 2, 3, 4, 8), layout.elements);
  return layout;
}

/// A multiple or a divisor of the layout's span.
static inline int64_t pickExtent(Random *random, const Layout *layout, int dim) {
  int64_t span = layout->elements[dim] * layout->threads[dim] * layout->blocks[dim];
  return pick(random, 4) ? span * PICK_OF(random, 1, 1, 2) : pickDivisor(random, span);
}

static inline void writeList(Text *text, const char *before, const int64_t *items, int count) {
  textAppend(text, "%s[", before);
  for (int i = 0; i < count; i++)
    textAppend(text, "%s%" PRId64, i ? ", " : "", items[i]);
  textAppend(text, "]");
}

/// Defines !NAME_f32 and so on. A NULL layout is left out.
static inline void writeTypes(Text *text, const char *name, const TileShape *shape,
                              const Layout *layout) {
  if (layout) {
    textAppend(text, "#%s = #norm.layout<", name);
    writeList(text, "elements = ", layout->elements, layout->rank);
    writeList(text, ", threads = ", layout->threads, layout->rank);
    writeList(text, ", blocks = ", layout->blocks, layout->rank);
    writeList(text, ", order = ", layout->order, layout->rank);
    textAppend(text, ">\n");
  }
  static const char *const elements[] = {"i1", "i32", "f32", "f64"};
  for (size_t i = 0; i < COUNT_OF(elements); i++) {
    textAppend(text, "!%s_%s = tensor<", name, elements[i]);
    for (int d = 0; d < shape->rank; d++)
      textAppend(text, "%" PRId64 "x", shape->extents[d]);
    textAppend(text, "%s%s%s>\n", elements[i], layout ? ", #" : "", layout ? name : "");
  }
}

/// Defines %NAME_at: `start` plus each element's row-major index.
static inline void writeOffsets(Text *text, const char *name, const TileShape *shape,
                                int64_t start) {
  int64_t stride = 1;
  textAppend(text, "%%%s_at%d = arith.constant dense<%" PRId64 "> : !%s_i32\n", name, shape->rank,
             start, name);
  for (int d = shape->rank - 1; d >= 0; stride *= shape->extents[d--]) {
    textAppend(text, "%%%s_i%d = norm.iota %d : !%s_i32\n", name, d, d, name);
    textAppend(text, "%%%s_s%d = arith.constant dense<%" PRId64 "> : !%s_i32\n", name, d, stride,
               name);
    textAppend(text, "%%%s_m%d = arith.muli %%%s_i%d, %%%s_s%d : !%s_i32\n", name, d, name, d, name,
               d, name);
    textAppend(text, "%%%s_at%.0d = arith.addi %%%s_at%d, %%%s_m%d : !%s_i32\n", name, d, name,
               d + 1, name, d, name);
  }
}

static inline void writeEntry(Text *text, int64_t outputCount, int64_t threads, int64_t cluster) {
  textAppend(text,
             "norm.entry @main \"(x: f32[N]) -> (y: f32[%" PRId64 "])\" {\n"
             "  norm.launch @kernel grid [\"%" PRId64 "\"] arguments [\"x\", \"y\"]\n"
             "}\n"
             "norm.kernel @kernel(%%x: !norm.ptr<f32>, %%y: !norm.ptr<f32>) threads %" PRId64
             " cluster %" PRId64 " {\n",
             outputCount, cluster, threads, cluster);
}

/// Opens a loop whose trips each have their own inputs, at %in, and outputs, from %written on. A
/// thread has `each` of those, at %out.
static inline void writeTrips(Text *text, int64_t trips, int64_t inputs, int64_t outputs,
                              int64_t threads, int64_t each) {
  const int64_t constants[] = {0, 1, trips, inputs, outputs, threads, each};
  const char *const names[] = {"zero", "one", "trips", "inputs", "outputs", "threads", "each"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    textAppend(text, "%%%s = arith.constant %" PRId64 " : i32\n", names[i], constants[i]);
  textAppend(text, "%%block = norm.block_id 0 : i32\n"
                   "%%thread = norm.thread_id : i32\n"
                   "%%before = arith.muli %%block, %%threads : i32\n"
                   "%%who = arith.addi %%before, %%thread : i32\n"
                   "%%start = arith.muli %%who, %%each : i32\n"
                   "%%mine = norm.advance %%y, %%start : !norm.ptr<f32>, i32\n"
                   "scf.for %%trip = %%zero to %%trips step %%one : i32 {\n"
                   "%%read = arith.muli %%trip, %%inputs : i32\n"
                   "%%written = arith.muli %%trip, %%outputs : i32\n"
                   "%%in = norm.advance %%x, %%read : !norm.ptr<f32>, i32\n"
                   "%%out = norm.advance %%mine, %%written : !norm.ptr<f32>, i32\n");
}

/// The row-major number, within `rows`, of the row of an element of `shape`.
static inline int64_t rowOfElement(const TileShape *rows, const TileShape *shape, int64_t element) {
  int64_t row = 0, weight = 1;
  for (int d = shape->rank - 1; d >= 0; element /= shape->extents[d--]) {
    row += element % shape->extents[d] % rows->extents[d] * weight;
    weight *= rows->extents[d];
  }
  return row;
}

/// The row-major number of the element in a register, counting those of all threads and blocks.
static inline int64_t rowOfRegister(const Distribution *tile, int64_t number) {
  int64_t reg = number % tile->registerCount, who = number / tile->registerCount, row = 0;
  for (int d = 0; d < tile->shape.rank; d++)
    row = row * tile->shape.extents[d] + layoutRegisterIndex(tile, d, reg) +
          layoutThreadIndex(tile, d, who / tile->threadCount, who % tile->threadCount);
  return row;
}

/// Ends the test, showing the program.
static inline void require(bool condition, const char *message, const Text *source) {
  if (condition)
    return;
  (void)fprintf(stderr, "%s\n// FAILED: %s\n", textString(source), message);
  _Exit(EXIT_FAILURE);
}

static inline void requireOk(NormStatus status, const Text *source) {
  require(normStatusIsOk(status), normStatusGetMessage(status), source);
}

static inline NormFunction *compileKernel(const char *deviceName, const Text *source) {
  NormDevice *device = NULL;
  NormProgram *program = NULL;
  NormFunction *function = NULL;
  requireOk(normDeviceOpenOrSimulate(deviceName, &device), source);
  requireOk(normProgramCreate(textString(source), source->length, NULL, &program), source);
  requireOk(normFunctionCreateFromProgram(device, program, NULL, &function), source);
  normProgramRelease(program);
  normDeviceRelease(device);
  return function;
}

static inline void runKernel(NormFunction *function, const Text *source, const float *input,
                             int64_t inputCount, float *out_output, int64_t outputCount) {
  NormDevice *device = normFunctionGetDevice(function);
  size_t inputBytes = (size_t)inputCount * sizeof(float);
  size_t outputBytes = (size_t)outputCount * sizeof(float);
  void *x = NULL, *y = NULL;
  requireOk(normDeviceAllocate(device, inputBytes, &x), source);
  requireOk(normDeviceAllocate(device, outputBytes, &y), source);
  requireOk(normDeviceWrite(device, NULL, x, input, inputBytes), source);
  requireOk(normDeviceFill(device, NULL, y, 0xff, outputBytes), source);
  NormArgument arguments[] = {normArgumentTensor(x, NORM_F32, 1, &inputCount, NULL),
                              normArgumentTensor(y, NORM_F32, 1, &outputCount, NULL)};
  requireOk(normFunctionLaunch(function, NULL, arguments, COUNT_OF(arguments)), source);
  requireOk(normDeviceRead(device, NULL, out_output, y, outputBytes), source);
  requireOk(normStreamSynchronize(device, NULL), source);
  normDeviceFree(device, x);
  normDeviceFree(device, y);
}

typedef struct Devices {
  const char *names[2]; ///< Only the first has clusters.
  size_t count;
} Devices;

/// Arguments: [DEVICE [COUNT]]. "sim" means both simulators.
static inline int runSeeds(int argc, char **argv, unsigned count,
                           void (*test)(Random random, Devices devices)) {
  Devices devices = {{"sim:sm_90", "sim:gfx942"}, 2};
  if (argc > 1 && strcmp(argv[1], "sim") != 0)
    devices = (Devices){{argv[1]}, 1};
  if (argc > 2)
    count = (unsigned)strtoul(argv[2], NULL, 10);
  for (unsigned seed = 1; seed <= count; seed++)
    test(seed * 2654435761U, devices);
  printf("%u programs passed\n", count);
  return EXIT_SUCCESS;
}

#endif
