// norm-widths DEVICE EXAMPLES: what a just-in-time function compiles when widths keep changing.
#include "test/expect.h"
#include "tools/common/options.h"
#include "tools/common/tool.h"
#include "tools/norm-run/buffers.h"

#include <inttypes.h>

enum { LONGEST = 2000, MOST_KERNELS = 40, FREE_WIDTHS = 6, MOST_PARAMETERS = 8, HEADS = 12 };

static const char attention[] =
    "func.func @attention(%x: tensor<?x?x?x?xbf16>) -> tensor<?x?x?x?xbf16> {\n"
    "  %y = norm.softmax %x : tensor<?x?x?x?xbf16> -> tensor<?x?x?x?xbf16>\n"
    "  return %y : tensor<?x?x?x?xbf16>\n"
    "}";

typedef struct Suite {
  const char *examples;
  NormDevice *device;
  NormStream stream;
  char *memory; // Plans read none of it.
} Suite;

typedef struct Model {
  const Suite *suite;
  NormProgram *program;
  NormFunction *function;
  size_t count;
  int compiled;
  int loaded; // Compiled, or read from the cache.
} Model;

enum { TENSOR_BYTES = 100 << 20, MEMORY_BYTES = 2 * TENSOR_BYTES };

static Model modelOf(const Suite *suite, NormProgram *program, NormCompileOptions options) {
  Model model = {.suite = suite,
                 .program = program,
                 .count = normSignatureGetParameterCount(normProgramGetSignature(program))};
  options.structSize = sizeof options;
  EXPECT_OK(normFunctionCreateFromProgram(suite->device, program, &options, &model.function));
  return model;
}

static Model modelCreate(const Suite *suite, const char *example, NormCompileOptions options) {
  char *path = toolFormat("%s/%s.mlir", suite->examples, example);
  FileContents source = inputFileRead(path, NORM_MAX_SOURCE_BYTES);
  Model model = modelOf(suite, programCreate(path, source, NULL, NULL), options);
  free(source.bytes);
  free(path);
  return model;
}

static void modelDestroy(Model *model) {
  normFunctionDestroy(model->function);
  normProgramRelease(model->program);
}

static void solve(const Model *model, NormShape shape, NormArgument *views) {
  EXPECT_OK(
      normSignatureSolve(normProgramGetSignature(model->program), &shape, 1, views, model->count));
}

static NormPlan planShape(Model *model, NormShape shape) {
  NormArgument views[MOST_PARAMETERS] = {0};
  solve(model, shape, views);
  for (size_t i = 0, end = 0; i < model->count; i++) {
    if (views[i].rank == NORM_RANK_SCALAR)
      continue;
    views[i].data = model->suite->memory + end;
    end += ((size_t)normArgumentGetSpanBytes(&views[i]) / 256 + 1) * 256;
    EXPECT(end <= MEMORY_BYTES);
  }
  NormPlan plan = {.structSize = sizeof plan};
  EXPECT_OK(normFunctionPlan(model->function, views, model->count, &plan));
  model->compiled += plan.compiled;
  model->loaded += plan.compiled || plan.cached;
  return plan;
}

// Returns whether the last call had a kernel of this width's own.
static bool call(Model *model, int64_t width, int times) {
  NormPlan plan = {0};
  for (int i = 0; i < times; i++)
    plan = planShape(model, (NormShape){2, {3, width}});
  char *fact = toolFormat("d1 == %" PRId64, width);
  const NormVariantInfo *variant = normExecutableGetVariant(plan.executable, plan.variant);
  bool isOwn = false;
  for (size_t i = 0; i < variant->guardCount; i++)
    isOwn |= !strcmp(variant->guards[i], fact);
  free(fact);
  return isOwn;
}

static void useUpFreeWidths(Model *model) {
  for (int width = 1; width <= FREE_WIDTHS; width++)
    EXPECT(call(model, width, 1));
}

static void generationCompilesLittle(const Suite *suite) {
  Model model = modelCreate(suite, "softmax", (NormCompileOptions){0});
  for (int width = 1; width <= LONGEST; width++)
    EXPECT(call(&model, width, 128) == (width <= FREE_WIDTHS));
  int kernels = model.compiled;
  EXPECT(kernels <= MOST_KERNELS);
  for (int round = 0; round < 20; round++)
    for (int width = 1; width <= LONGEST; width++)
      call(&model, width, 32);
  EXPECT(model.compiled == kernels);
  printf("passed: widths 1 to %d take %d kernels, and no more later\n", LONGEST, kernels);

  bool isOwn = false;
  for (int width = 100; width < 120; width++) {
    EXPECT(!call(&model, width, 128));
    isOwn = call(&model, 50257, 1);
  }
  EXPECT(isOwn);
  EXPECT(!call(&model, 768, 256) && call(&model, 768, 256));
  puts("passed: a fixed width that comes late gets its own kernel");

  kernels = model.compiled;
  for (int width = 1000; width < 1100; width++)
    call(&model, width, 600);
  EXPECT(model.compiled <= kernels + 4);
  modelDestroy(&model);
  puts("passed: any number of repeats earns only a few kernels");
}

static void anyOrderCompilesLittle(const Suite *suite) {
  Model model = modelCreate(suite, "softmax", (NormCompileOptions){0});
  for (int i = 1; i <= LONGEST; i++)
    call(&model, i * 777 % LONGEST + 1, 1);
  EXPECT(model.compiled <= MOST_KERNELS);
  printf("passed: shuffled, they take %d kernels\n", model.compiled);
  modelDestroy(&model);
}

static void rowsMayGrowToo(const Suite *suite) {
  NormProgram *program = NULL;
  EXPECT_OK(normProgramCreate(attention, strlen(attention), NULL, &program));
  Model model = modelOf(suite, program, (NormCompileOptions){0});
  for (int length = 1; length <= LONGEST; length++)
    planShape(&model, (NormShape){4, {1, HEADS, length, length}});
  EXPECT(model.compiled <= MOST_KERNELS);
  printf("passed: square attention scores take %d kernels\n", model.compiled);
  modelDestroy(&model);
}

// Many narrow rows are bound by their instructions, so a tile that is half idle would show.
static void largeCallsHaveFinerRanges(const Suite *suite) {
  Model model = modelCreate(suite, "softmax", (NormCompileOptions){0});
  useUpFreeWidths(&model);
  model.compiled = 0;
  for (int width = 65; width < 72; width += 2)
    planShape(&model, (NormShape){2, {1 << 19, width}});
  EXPECT(model.compiled == 1);
  planShape(&model, (NormShape){2, {1 << 19, 73}});
  planShape(&model, (NormShape){2, {1 << 19, 81}});
  EXPECT(model.compiled == 3);
  call(&model, 73, 1);
  call(&model, 81, 1);
  EXPECT(model.compiled == 4);
  modelDestroy(&model);
}

static void cacheAndTuningChangeNothing(const Suite *suite) {
  NormCompileOptions options = {.alwaysSpecialize = true};
  EXPECT_OK(normCacheOpen(NULL, &options.cache));
  EXPECT_OK(normCacheClear(options.cache));
  Model sweep = modelCreate(suite, "softmax", options);
  for (int width = 73; width < 85; width++)
    EXPECT(call(&sweep, width, 1));
  modelDestroy(&sweep);
  options.alwaysSpecialize = false;
  NormTuneOptions tune = {.structSize = sizeof tune, .budgetSeconds = 1e-9};
  for (int round = 0; round < 3; round++) {
    options.tune = round == 2 ? &tune : NULL;
    Model model = modelCreate(suite, "softmax", options);
    for (int width = 73; width < 104; width++)
      EXPECT(call(&model, width, 32) == (width < 73 + FREE_WIDTHS));
    EXPECT(model.loaded == FREE_WIDTHS + 2);
    EXPECT(model.compiled == (round == 0 ? 2 : round == 1 ? 0 : FREE_WIDTHS));
    modelDestroy(&model);
  }
  normCacheRelease(options.cache);
  puts("passed: a cache keeps ranges and supplies no other widths, and ranges are not tuned");
}

static void pinsThatSuitNoRangeStillServe(const Suite *suite) {
  Model model = modelCreate(
      suite, "softmax", (NormCompileOptions){.schedule = "threads=32,vector=1,unroll=5,resident"});
  useUpFreeWidths(&model);
  EXPECT(!call(&model, 100, 1) && call(&model, 150, 1));
  modelDestroy(&model);
  puts("passed: a pinned schedule serves a width whose range it cannot hold");
}

static void workspaceNeverGrows(const Suite *suite) {
  Model model = modelCreate(suite, "rms_norm_backward", (NormCompileOptions){0});
  useUpFreeWidths(&model);
  for (int64_t width = 136; width < 2000; width = 2 * width - 8) {
    NormShape shape = {2, {3000, width}};
    size_t bytes = planShape(&model, shape).workspaceBytes;
    for (int i = 0; i < 600; i++)
      EXPECT(planShape(&model, shape).workspaceBytes <= bytes);
  }
  modelDestroy(&model);
  puts("passed: a workspace that sufficed still does once a width has its own kernel");
}

// The caller destroys the buffers, which hold the checked results.
static Buffers *run(const Model *model, int64_t width) {
  NormArgument views[MOST_PARAMETERS] = {0};
  solve(model, (NormShape){2, {3, width}}, views);
  Buffers *buffers = NULL;
  EXPECT_OK(buffersCreate(normProgramGetSignature(model->program), views, model->suite->device,
                          model->suite->stream, &buffers));
  EXPECT_OK(normProgramFillInputs(model->program, NULL, buffers->onHost, model->count, NULL));
  EXPECT_OK(buffersReset(buffers));
  EXPECT_OK(
      normFunctionLaunch(model->function, model->suite->stream, buffers->onDevice, model->count));
  EXPECT_OK(normStreamSynchronize(model->suite->device, model->suite->stream));
  EXPECT_OK(buffersFetchResults(buffers));
  EXPECT_OK(buffersCheckUntouched(buffers));
  EXPECT_OK(normProgramCheck(model->program, NULL, buffers->onHost, model->count));
  return buffers;
}

static const int64_t someWidths[] = {9, 12, 24, 33, 40, 63, 71, 100, 776, 1028, 1535, 4100, 40001};

static void rangesAreRight(const Suite *suite) {
  Model model = modelCreate(suite, "layer_norm", (NormCompileOptions){0});
  useUpFreeWidths(&model);
  for (size_t i = 0; i < sizeof someWidths / sizeof *someWidths; i++)
    buffersDestroy(run(&model, someWidths[i]));
  modelDestroy(&model);
  puts("passed: the kernels of ranges are right");
}

static const char softmaxInF32[] = "func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {\n"
                                   "  %y = norm.softmax %x : tensor<?x?xf32> -> tensor<?x?xf32>\n"
                                   "  return %y : tensor<?x?xf32>\n"
                                   "}";

static void batchInvariantBitsAgree(const Suite *suite) {
  NormProgram *program = NULL;
  EXPECT_OK(normProgramCreate(softmaxInF32, strlen(softmaxInF32), NULL, &program));
  NormTuneOptions tune = {.structSize = sizeof tune};
  Model ranged = modelOf(suite, program, (NormCompileOptions){.batchInvariant = true});
  Model tuned = modelOf(
      suite, normProgramRetain(program),
      (NormCompileOptions){.batchInvariant = true, .alwaysSpecialize = true, .tune = &tune});
  useUpFreeWidths(&ranged);
  for (size_t i = 0; i < sizeof someWidths / sizeof *someWidths; i++) {
    Buffers *shared = run(&ranged, someWidths[i]);
    Buffers *own = run(&tuned, someWidths[i]);
    EXPECT(!call(&ranged, someWidths[i], 1) && call(&tuned, someWidths[i], 1));
    EXPECT(!memcmp(shared->onHost[1].data, own->onHost[1].data,
                   (size_t)normArgumentGetSpanBytes(&own->onHost[1])));
    buffersDestroy(shared);
    buffersDestroy(own);
  }
  modelDestroy(&ranged);
  modelDestroy(&tuned);
  puts("passed: in batch-invariant mode a width's own kernel and its range's give the same bits");
}

int main(int argc, char **argv) {
  toolStart("norm-widths");
  if (argc != 3)
    toolFail("usage: norm-widths DEVICE EXAMPLES");
  Suite suite = {.examples = argv[2]};
  EXPECT_OK(normDeviceOpenOrSimulate(argv[1], &suite.device));
  EXPECT_OK(normStreamCreate(suite.device, &suite.stream));
  EXPECT_OK(normDeviceAllocate(suite.device, MEMORY_BYTES, (void **)&suite.memory));

  generationCompilesLittle(&suite);
  anyOrderCompilesLittle(&suite);
  rowsMayGrowToo(&suite);
  largeCallsHaveFinerRanges(&suite);
  cacheAndTuningChangeNothing(&suite);
  pinsThatSuitNoRangeStillServe(&suite);
  workspaceNeverGrows(&suite);
  rangesAreRight(&suite);
  batchInvariantBitsAgree(&suite);

  normDeviceFree(suite.device, suite.memory);
  normStreamDestroy(suite.device, suite.stream);
  normDeviceRelease(suite.device);
  return EXIT_SUCCESS;
}
