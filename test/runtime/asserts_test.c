// Failed asserts, on the stand-in, where a test decides when the kernels run.

#include "norm/DeviceTable.h"
#include "test/runtime/fixtures.h"

#define EXPECT_ASSERT(status, message) EXPECT_ERROR(status, NORM_ASSERT_FAILED, message)

// What k does to checked_kernel.
enum { PASSES = 0, FAILS_FIRST = 1, FAILS_SECOND = 2 };

typedef struct Scene {
  NormDevice *device;
  NormFunction *function;
  NormStream stream;
  int32_t *pair;
} Scene;

#define ARGUMENTS(pair, k)                                                                         \
  (NormArgument[]){vectorOf(pair, 8), normArgumentInteger(k), vectorOf((pair) + CAPACITY, 8)}, 3

static NormExecutable *checkedExecutable(const NormDevice *device, const char *firstMessage) {
  static const NormCodeFormat formats[] = {[NORM_DEVICE_KIND_CUDA] = NORM_CODE_PTX,
                                           [NORM_DEVICE_KIND_HIP] = NORM_CODE_HSACO,
                                           [NORM_DEVICE_KIND_SIMULATOR] = NORM_CODE_SIMULATOR};
  const NormDeviceInfo *info = normDeviceGetInfo(device);
  const char *name = "checked_kernel";
  NormVariantInfo variant = {sizeof variant,
                             .target = info->target,
                             .format = formats[info->kind],
                             .code = name,
                             .codeBytes = strlen(name),
                             .asserts = (const char *[]){firstMessage, "a.mlir:2:1: second"},
                             .assertCount = 2};
  NormLaunchInfo launch = {
      sizeof launch, name, {"1"}, (const char *[]){"y", "x", "N", "k", "$record", "$ticket"}, 6};
  NormKernelInfo kernel = {sizeof kernel, name, .threads = 64};
  NormExecutable *executable = emptyExecutable("checked");
  EXPECT_OK(normExecutableAddVariant(executable, &variant));
  EXPECT_OK(normExecutableAddKernel(executable, &kernel));
  EXPECT_OK(normExecutableAddLaunch(executable, &launch));
  return executable;
}

static Scene sceneOpen(const char *name) {
  Scene scene = {.device = openStandIn(name)};
  scene.function = functionOf(scene.device, checkedExecutable(scene.device, "first"));
  scene.pair = allocatePair(scene.device);
  EXPECT_OK(normStreamCreate(scene.device, &scene.stream));
  return scene;
}

static void sceneClose(const Scene *scene) {
  EXPECT_OK(normStreamSynchronize(scene->device, scene->stream));
  normStreamDestroy(scene->device, scene->stream);
  normFunctionDestroy(scene->function);
  normDeviceFree(scene->device, scene->pair);
  normDeviceRelease(scene->device);
}

static NormStatus launch(const Scene *scene, int k) {
  return normFunctionLaunch(scene->function, scene->stream, ARGUMENTS(scene->pair, k));
}

static void fail(const Scene *scene, int k) {
  EXPECT_OK(launch(scene, k));
  EXPECT(standIn.queued == 1);
  standInRunQueued();
}

static void everyCallReportsOnce(const Scene *scene) {
  NormDevice *device = scene->device;
  int32_t word = 0;
  fail(scene, FAILS_SECOND);
  EXPECT_ASSERT(launch(scene, PASSES), ": a.mlir:2:1: second");
  fail(scene, FAILS_FIRST);
  EXPECT_ASSERT(
      normFunctionLaunchWithWorkspace(scene->function, NULL, ARGUMENTS(scene->pair, 0), NULL, 0),
      "first");
  fail(scene, FAILS_FIRST);
  EXPECT_ASSERT(normDeviceFill(device, NULL, scene->pair, 0, 4), "first");
  fail(scene, FAILS_FIRST);
  EXPECT_ASSERT(normDeviceCopy(device, NULL, scene->pair, scene->pair + 1, 4), "first");
  fail(scene, FAILS_FIRST);
  EXPECT_ASSERT(normDeviceWrite(device, NULL, scene->pair, &word, 4), "first");
  EXPECT_OK(launch(scene, FAILS_FIRST));
  EXPECT_OK(normDeviceCheckAsserts(device));
  standInRunQueued();
  EXPECT_ASSERT(normDeviceCheckAsserts(device), "first");
  EXPECT_OK(normDeviceCheckAsserts(device));
}

static void reportsTheEarliest(const Scene *scene) {
  NormFunction *other = functionOf(scene->device, checkedExecutable(scene->device, "another"));
  for (int round = 0; round < 20; round++) {
    EXPECT_OK(normFunctionLaunch(other, scene->stream, ARGUMENTS(scene->pair, FAILS_FIRST)));
    for (int i = 0; i < 2 * round; i++)
      EXPECT_OK(launch(scene, FAILS_SECOND));
    EXPECT_ASSERT(normStreamSynchronize(scene->device, scene->stream), "another");
    EXPECT_OK(normStreamSynchronize(scene->device, scene->stream));
  }
  normFunctionDestroy(other);
}

// A thread saw an empty record, and its write arrives after the failure was reported.
static void dropsALateWrite(const Scene *scene) {
  fail(scene, FAILS_FIRST);
  NormFailureRecord *record = NULL;
  memcpy((void *)&record, &standIn.last.slots[4], sizeof standIn.last.slots[4]);
  uint64_t ticket = standIn.last.slots[5];
  EXPECT(ticket && ticket % NORM_MAX_ASSERTS == 0);
  EXPECT_ASSERT(normDeviceCheckAsserts(scene->device), "first");
  EXPECT(record->reported == ticket);
  record->failed = ticket;
  EXPECT_OK(launch(scene, FAILS_SECOND));
  record->failed = ticket;
  EXPECT_ASSERT(normStreamSynchronize(scene->device, scene->stream), "second");
}

static void theFirstCallMayBeCaptured(const Scene *scene) {
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamBeginCapture(scene->device, scene->stream));
  EXPECT_OK(launch(scene, FAILS_FIRST));
  EXPECT_OK(normStreamEndCapture(scene->device, scene->stream, &graph));
  for (int replay = 0; replay < 2; replay++) {
    EXPECT_OK(normGraphLaunch(scene->device, graph, scene->stream));
    standInRunQueued();
    EXPECT_ASSERT(normGraphLaunch(scene->device, graph, scene->stream), "first");
    EXPECT(!standIn.queued);
  }
  normGraphDestroy(scene->device, graph);
}

// Its launches share a record, which one node clears for all of them.
static void aLaterLaunchOfAGraphFailsInEachReplay(const Scene *scene) {
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamBeginCapture(scene->device, scene->stream));
  for (int i = 0; i < 3; i++)
    EXPECT_OK(launch(scene, i == 2 ? FAILS_SECOND : PASSES));
  EXPECT_OK(normStreamEndCapture(scene->device, scene->stream, &graph));
  for (int replay = 0; replay < 2; replay++) {
    EXPECT_OK(normGraphLaunch(scene->device, graph, scene->stream));
    EXPECT_ASSERT(normStreamSynchronize(scene->device, scene->stream), "second");
  }
  normGraphDestroy(scene->device, graph);
}

static NormStatus compileCandidate(void *device, const char *candidate,
                                   NormExecutable **out_executable) {
  *out_executable = checkedExecutable(device, candidate);
  return normStatusOk();
}

static NormStatus readResult(void *userData, const NormTuneTensors *tensors) {
  (void)userData;
  int32_t word = 0;
  return normDeviceRead(tensors->device, tensors->stream, &word, tensors->arguments[2].data, 4);
}

static void timeAndTune(const Scene *scene) {
  NormTiming timing = {.structSize = sizeof timing};
  EXPECT_OK(normFunctionTime(scene->function, ARGUMENTS(scene->pair, FAILS_FIRST), &timing));
  NormCompileRequest request = {scene->device, ARGUMENTS(scene->pair, FAILS_FIRST),
                                .stream = scene->stream};
  NormSearch search = {sizeof search, .signature = normFunctionGetSignature(scene->function),
                       .compile = compileCandidate, .check = readResult, .userData = scene->device};
  NormTuneOptions options = {sizeof options, .candidates = (const char *[]){"only"},
                             .candidateCount = 1};
  NormExecutable *winner = NULL;
  EXPECT_OK(normTune(&request, &search, &options, &winner));
  EXPECT_TEXT(normExecutableGetVariant(winner, 0)->asserts[0], "only");
  normExecutableRelease(winner);
}

static void ownRunsLeaveFailuresAlone(const Scene *scene) {
  timeAndTune(scene);
  EXPECT_OK(normStreamSynchronize(scene->device, NULL));
  EXPECT_OK(launch(scene, FAILS_SECOND));
  timeAndTune(scene);
  NormStream stream = NULL;
  EXPECT_OK(normStreamCreate(scene->device, &stream));
  normStreamDestroy(scene->device, stream);
  EXPECT_ASSERT(normStreamSynchronize(scene->device, NULL), "second");
}

static void aFailureBelongsToItsGpu(void) {
  Scene first = sceneOpen("cuda:0");
  Scene second = sceneOpen("cuda:1");
  Scene mixed = second;
  mixed.function = first.function;
  fail(&mixed, FAILS_FIRST);
  EXPECT_OK(normStreamSynchronize(first.device, NULL));
  EXPECT_ASSERT(normStreamSynchronize(second.device, NULL), "an assert failed on cuda:1: first");
  fail(&mixed, FAILS_FIRST);
  EXPECT_ASSERT(normDeviceCheckAsserts(first.device), "on cuda:1");
  sceneClose(&second);
  sceneClose(&first);
}

static void bundlesKeepTheMessages(const Scene *scene) {
  Bytes bytes = {0};
  NormBundle *bundle = NULL;
  NormExecutable *executable = checkedExecutable(scene->device, "stored");
  EXPECT_OK(normBundleCreate(&bundle));
  EXPECT_OK(normBundleAdd(bundle, executable));
  EXPECT_OK(normBundleWrite(bundle, collect, &bytes));
  EXPECT(bytes.data[8] == 2);
  normExecutableRelease(executable);
  normBundleDestroy(bundle);
  Scene stored = *scene;
  EXPECT_OK(normBundleRead(bytes.data, bytes.size, &bundle));
  EXPECT_OK(normFunctionCreateFromBundle(scene->device, bundle, NULL, &stored.function));
  normBundleDestroy(bundle);
  EXPECT_OK(launch(&stored, FAILS_FIRST));
  normFunctionDestroy(stored.function);
  EXPECT_ASSERT(normStreamSynchronize(scene->device, scene->stream), "stored");
}

static void theNamesAreOnlyArguments(void) {
  NormExecutable *executable = emptyExecutable("names");
  EXPECT_ERROR(normExecutableAddRequirement(executable, "$ticket > 0"), NORM_INVALID_PROGRAM,
               "'$ticket' can only be a kernel's argument, on its own");
  normExecutableRelease(executable);
  EXPECT_ERROR(normExecutableCreate("f", "($record: i32[N]) -> ()", &executable),
               NORM_INVALID_PROGRAM, "expected a name");
}

int main(void) {
  static const char *const names[] = {"cuda", "hip"};
  for (int i = 0; i < 2; i++) {
    Scene scene = sceneOpen(names[i]);
    theFirstCallMayBeCaptured(&scene);
    aLaterLaunchOfAGraphFailsInEachReplay(&scene);
    everyCallReportsOnce(&scene);
    reportsTheEarliest(&scene);
    dropsALateWrite(&scene);
    ownRunsLeaveFailuresAlone(&scene);
    bundlesKeepTheMessages(&scene);
    sceneClose(&scene);
  }
  aFailureBelongsToItsGpu();
  theNamesAreOnlyArguments();
  EXPECT(!standIn.fault && standIn.live == 0);
}
