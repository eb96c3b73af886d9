// Cooperative launches and their counters, on the stand-in.

#include "norm/Bundle.h"
#include "test/runtime/fixtures.h"

static NormDevice *device;
static NormStream streams[2];
static int32_t *pair;

static void addCooperative(NormExecutable *executable) {
  static const char code[] = "together_kernel";
  bool isHip = normDeviceGetInfo(device)->kind == NORM_DEVICE_KIND_HIP;
  NormVariantInfo variant = {sizeof variant, normDeviceGetInfo(device)->target,
                             .format = isHip ? NORM_CODE_HSACO : NORM_CODE_PTX, .code = code,
                             .codeBytes = sizeof code - 1};
  NormKernelInfo kernel = {sizeof kernel, code, 1024, .dependentLaunch = true, .cooperative = true};
  NormLaunchInfo launch = {
      sizeof launch, code, {"N"}, (const char *[]){"y", "x", "N", "k", "$counters", "0"}, 6};
  EXPECT_OK(normExecutableAddVariant(executable, &variant));
  EXPECT_OK(normExecutableAddKernel(executable, &kernel));
  EXPECT_OK(normExecutableAddLaunch(executable, &launch));
}

// A cooperative variant and a general one, by way of a bundle's bytes.
static NormFunction *bundled(void) {
  NormExecutable *executable = emptyExecutable("add");
  addCooperative(executable);
  const NormVariantInfo *first = normExecutableGetVariant(executable, 0);
  addRecipe(executable, (Recipe){.target = first->target, .format = first->format});
  static Bytes bytes;
  bytes.size = 0;
  NormBundle *bundle = NULL;
  EXPECT_OK(normBundleCreate(&bundle));
  EXPECT_OK(normBundleAdd(bundle, executable));
  EXPECT_OK(normBundleWrite(bundle, collect, &bytes));
  EXPECT(bytes.data[8] == 2);
  normBundleDestroy(bundle);
  normExecutableRelease(executable);
  NormFunction *function = NULL;
  EXPECT_OK(normBundleRead(bytes.data, bytes.size, &bundle));
  EXPECT_OK(normFunctionCreateFromBundle(device, bundle, NULL, &function));
  normBundleDestroy(bundle);
  return function;
}

// 0 if the launch was not cooperative.
static uint64_t countersOf(NormFunction *function, NormStream stream, int64_t blocks) {
  EXPECT_OK(
      normFunctionLaunchWithWorkspace(function, stream, ADD_ARGUMENTS(pair, blocks), NULL, 0));
  EXPECT(!standIn.last.dependent);
  return standIn.last.cooperative ? standIn.last.slots[4] : 0;
}

static uint64_t countersOfCapture(NormFunction *function, NormGraph **out_graph) {
  EXPECT_OK(normStreamBeginCapture(device, streams[0]));
  uint64_t counters = countersOf(function, streams[0], 8);
  EXPECT_OK(normStreamEndCapture(device, streams[0], out_graph));
  EXPECT_OK(normGraphLaunch(device, *out_graph, streams[1]));
  return counters;
}

static void keepsCountersApart(bool capturesCooperatively) {
  NormFunction *function = bundled();
  uint64_t first = countersOf(function, streams[0], 8);
  uint64_t second = countersOf(function, streams[1], 8);
  EXPECT(first && second && first != second && countersOf(function, streams[0], 8) == first);
  NormGraph *graphs[2];
  uint64_t third = countersOfCapture(function, &graphs[0]);
  uint64_t fourth = countersOfCapture(function, &graphs[1]);
  if (capturesCooperatively)
    EXPECT(third && fourth && third != fourth && third != first && fourth != first);
  else
    EXPECT(!third && !fourth);
  EXPECT_OK(normStreamSynchronize(device, streams[1]));
  for (int i = 0; i < 2; i++)
    normGraphDestroy(device, graphs[i]);
  normFunctionDestroy(function);
}

// A processor holds two blocks.
static void takesTheGeneralVariantWhereTheGridDoesNotFit(void) {
  NormFunction *function = bundled();
  int64_t resident = 2 * (int64_t)normDeviceGetInfo(device)->processors;
  int refusals = standIn.refusals;
  EXPECT(!countersOf(function, NULL, resident + 1) && countersOf(function, NULL, resident));
  EXPECT(standIn.refusals == refusals);
  standIn.largestStreamGrid = 16;
  for (int i = 0; i < 2; i++)
    EXPECT(!countersOf(function, streams[0], 17) && countersOf(function, streams[0], 16));
  EXPECT(standIn.refusals == refusals + 1);
  standIn.largestStreamGrid = UINT32_MAX;
  normFunctionDestroy(function);
}

static NormStatus compile(void *userData, const NormCompileRequest *request,
                          NormExecutable **out_executable) {
  ++*(int *)userData;
  *out_executable = emptyExecutable("add");
  if (request->refusesCooperative)
    addRecipe(*out_executable, (Recipe){0});
  else
    addCooperative(*out_executable);
  return normStatusOk();
}

static void compilesAnother(void) {
  int compiles = 0;
  NormFunctionOptions options = {sizeof options, compile, .userData = &compiles};
  NormExecutable *empty = emptyExecutable("add");
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreate(device, empty, &options, &function));
  normExecutableRelease(empty);
  for (int i = 0; i < 2; i++)
    EXPECT(!countersOf(function, NULL, 1000) && countersOf(function, NULL, 10));
  EXPECT(compiles == 2);
  normFunctionDestroy(function);
}

static void runOn(const char *name, int hipVersion) {
  standIn.hipVersion = hipVersion;
  device = openStandIn(name);
  pair = allocatePair(device);
  for (int i = 0; i < 2; i++)
    EXPECT_OK(normStreamCreate(device, &streams[i]));
  keepsCountersApart(hipVersion == 0 || hipVersion >= 70000000);
  takesTheGeneralVariantWhereTheGridDoesNotFit();
  if (!hipVersion)
    compilesAnother();
  EXPECT_OK(normStreamSynchronize(device, NULL));
  for (int i = 0; i < 2; i++)
    normStreamDestroy(device, streams[i]);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
  EXPECT(!standIn.fault && standIn.live == 0);
}

int main(void) {
  runOn("cuda", 0);
  runOn("hip", 60300000);
  runOn("hip", 70000000);
}
