// norm-tuning DEVICE PROGRAM: tuning and the cache through the C API, on real kernels. The program
// is examples/add_rms_norm_in_place.mlir, whose results show how often it has run.
#include "test/expect.h"
#include "tools/common/options.h"
#include "tools/common/tool.h"
#include "tools/norm-run/buffers.h"

#include <unistd.h>

enum { WIDTH = 128, PARAMETERS = 5, MOST_ROWS = 72000, MOST_BUCKETS = 18 };

typedef struct Suite {
  FileContents source;
  NormDevice *device;
  NormStream stream;
  NormCache *cache;
  NormProgram *program;
  size_t trials;
} Suite;

static void countTrial(void *data, const NormTuneProgress *progress) {
  EXPECT_TEXT(progress->trial->reason, "");
  ((Suite *)data)->trials++;
}

// The budget is for tuning; 0 leaves that off.
static NormFunction *createFunction(Suite *suite, double budget) {
  NormTuneOptions tune = {sizeof tune, budget, .observe = countTrial, .userData = suite};
  NormCompileOptions options = {sizeof options, .cache = suite->cache,
                                .tune = budget > 0 ? &tune : NULL};
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreateFromProgram(suite->device, suite->program, &options, &function));
  return function;
}

static Buffers *createBuffers(const Suite *suite, int64_t rows, int64_t rowStride) {
  const NormSignature *signature = normProgramGetSignature(suite->program);
  NormArgument views[PARAMETERS] = {0};
  EXPECT_OK(normSignatureSolve(signature, &(NormShape){2, {rows, WIDTH}}, 1, views, PARAMETERS));
  views[0].strides[0] = views[3].strides[0] = rowStride;
  Buffers *buffers = NULL;
  EXPECT_OK(buffersCreate(signature, views, suite->device, suite->stream, &buffers));
  EXPECT_OK(normProgramFillInputs(suite->program, NULL, buffers->onHost, PARAMETERS, NULL));
  EXPECT_OK(buffersReset(buffers));
  return buffers;
}

static void expectOneUpdate(const Suite *suite, Buffers *buffers) {
  EXPECT_OK(normStreamSynchronize(suite->device, suite->stream));
  EXPECT_OK(buffersFetchResults(buffers));
  EXPECT_OK(buffersCheckUntouched(buffers));
  EXPECT_OK(normProgramCheck(suite->program, NULL, buffers->onHost, PARAMETERS));
}

static NormPlan planOf(NormFunction *function, const NormArgument *arguments) {
  NormPlan plan = {.structSize = sizeof plan};
  EXPECT_OK(normFunctionPlan(function, arguments, PARAMETERS, &plan));
  return plan;
}

static bool isTuned(NormPlan plan) {
  return normExecutableGetVariant(plan.executable, plan.variant)->tuned;
}

static void tunesInPlaceAndOnlyOnce(Suite *suite) {
  Buffers *buffers = createBuffers(suite, 5, WIDTH);
  NormFunction *function = createFunction(suite, 60);
  EXPECT_OK(normFunctionLaunch(function, suite->stream, buffers->onDevice, PARAMETERS));
  expectOneUpdate(suite, buffers);
  EXPECT(suite->trials > 3);
  normFunctionDestroy(function);
  for (int budget = 0; budget < 2; budget++) {
    function = createFunction(suite, budget);
    NormPlan plan = planOf(function, buffers->onDevice);
    EXPECT(plan.cached && isTuned(plan));
    normFunctionDestroy(function);
  }
  buffersDestroy(buffers);
  puts("passed: an in-place program is updated once, and tuned once");
}

static void stridesHaveTheirOwnEntries(Suite *suite) {
  Buffers *buffers = createBuffers(suite, 5, WIDTH + 3);
  NormFunction *function = createFunction(suite, 1e-9);
  EXPECT(planOf(function, buffers->onDevice).compiled);
  EXPECT_OK(normFunctionLaunch(function, suite->stream, buffers->onDevice, PARAMETERS));
  expectOneUpdate(suite, buffers);
  normFunctionDestroy(function);
  buffersDestroy(buffers);
  puts("passed: other strides have an entry of their own");
}

static void aCaptureSurvives(Suite *suite) {
  if (!normDeviceHasGraphs(suite->device)) {
    puts("skipped: captures: the device has no graphs");
    return;
  }
  Buffers *buffers = createBuffers(suite, 300, WIDTH);
  NormFunction *function = createFunction(suite, 60);
  NormGraph *graph = NULL;
  suite->trials = 0;
  EXPECT_OK(normStreamBeginCapture(suite->device, suite->stream));
  EXPECT_OK(normFunctionLaunch(function, suite->stream, buffers->onDevice, PARAMETERS));
  EXPECT_OK(normStreamEndCapture(suite->device, suite->stream, &graph));
  EXPECT(suite->trials == 0);
  EXPECT(isTuned(planOf(function, buffers->onDevice)));
  normFunctionDestroy(function);
  EXPECT_OK(normCacheClear(suite->cache));
  EXPECT_OK(normGraphLaunch(suite->device, graph, suite->stream));
  expectOneUpdate(suite, buffers);
  normGraphDestroy(suite->device, graph);
  buffersDestroy(buffers);
  puts("passed: a first call in a capture runs untuned, and replays after its kernel is evicted");
}

// Another model makes another key, as another build does.
static void aRecordWaitsForTheCapture(Suite *suite) {
  if (!normDeviceHasGraphs(suite->device)) {
    puts("skipped: records in captures: the device has no graphs");
    return;
  }
  Buffers *buffers = createBuffers(suite, 40, WIDTH);
  NormTuneOptions tune = {.structSize = sizeof tune, .budgetSeconds = 1e-9};
  NormCompileOptions options = {sizeof options, .model = "none", .cache = suite->cache,
                                .tune = &tune};
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreateFromProgram(suite->device, suite->program, &options, &function));
  EXPECT(isTuned(planOf(function, buffers->onDevice)));
  normFunctionDestroy(function);
  function = createFunction(suite, 0);
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamBeginCapture(suite->device, suite->stream));
  EXPECT_OK(normFunctionLaunch(function, suite->stream, buffers->onDevice, PARAMETERS));
  NormPlan plan = planOf(function, buffers->onDevice);
  EXPECT_OK(normStreamEndCapture(suite->device, suite->stream, &graph));
  EXPECT(plan.compiled && isTuned(plan));
  EXPECT_OK(normGraphLaunch(suite->device, graph, suite->stream));
  expectOneUpdate(suite, buffers);
  normGraphDestroy(suite->device, graph);
  normFunctionDestroy(function);
  buffersDestroy(buffers);
  puts("passed: a launch in a capture leaves a record for later, and a query there checks it");
}

// A search happens wherever a compile would.
static void rowCountsShareKernels(Suite *suite) {
  Buffers *buffers = createBuffers(suite, MOST_ROWS, WIDTH);
  NormFunction *function = createFunction(suite, 0);
  int variants = 0;
  for (int64_t rows = 1; rows <= MOST_ROWS; rows++) {
    for (int i = 0; i < PARAMETERS; i++)
      if (buffers->onDevice[i].rank == 2)
        buffers->onDevice[i].sizes[0] = rows;
    NormPlan plan = planOf(function, buffers->onDevice);
    variants += plan.compiled || plan.cached;
  }
  EXPECT(variants <= MOST_BUCKETS);
  normFunctionDestroy(function);
  buffersDestroy(buffers);
  printf("passed: 1 to %d rows take %d kernels\n", MOST_ROWS, variants);
}

static void loadsFromTheCache(Suite *suite, const char *path) {
  Buffers *buffers = createBuffers(suite, 4096, WIDTH);
  normProgramRelease(suite->program);
  normProgramRelease(programCreate(path, suite->source, NULL, suite->cache));
  double start = toolNow();
  suite->program = programCreate(path, suite->source, NULL, suite->cache);
  NormFunction *function = createFunction(suite, 0);
  EXPECT(planOf(function, buffers->onDevice).cached);
  printf("passed: a cached kernel loads (%.2f ms)\n", (toolNow() - start) * 1e3);
  normFunctionDestroy(function);
  buffersDestroy(buffers);
}

int main(int argc, char **argv) {
  toolStart("norm-tuning");
  if (argc != 3)
    toolFail("usage: norm-tuning DEVICE add_rms_norm_in_place.mlir");
  char *directory =
      toolFormat("%s/norm-tuning-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  EXPECT(mkdtemp(directory));
  Suite suite = {.source = inputFileRead(argv[2], NORM_MAX_SOURCE_BYTES)};
  EXPECT_OK(normCacheOpen(&(NormCacheOptions){sizeof(NormCacheOptions), .directory = directory},
                          &suite.cache));
  EXPECT_OK(normDeviceOpenOrSimulate(argv[1], &suite.device));
  EXPECT_OK(normStreamCreate(suite.device, &suite.stream));
  suite.program = programCreate(argv[2], suite.source, NULL, suite.cache);

  tunesInPlaceAndOnlyOnce(&suite);
  stridesHaveTheirOwnEntries(&suite);
  aCaptureSurvives(&suite);
  aRecordWaitsForTheCapture(&suite);
  rowCountsShareKernels(&suite);
  loadsFromTheCache(&suite, argv[2]);

  EXPECT_OK(normCacheClear(suite.cache));
  EXPECT(chdir(directory) == 0 && unlink("v1/size") == 0 && rmdir("v1") == 0 &&
         rmdir(directory) == 0);
  normCacheRelease(suite.cache);
  normProgramRelease(suite.program);
  normStreamDestroy(suite.device, suite.stream);
  normDeviceRelease(suite.device);
  free(suite.source.bytes);
  free(directory);
  return EXIT_SUCCESS;
}
