// Clusters that the device or the stream has no room for, on the stand-in.

#include "test/runtime/fixtures.h"

static NormDevice *device;
static NormStream stream;
static int32_t *pair;

static Recipe withCluster(int cluster, const char *guard) {
  return (Recipe){.guard = guard, .grid = {"16"}, .kernel.cluster = cluster};
}

// Only the variant with no clusters needs a workspace.
static NormFunction *ladder(void) {
  NormExecutable *executable = executableOf(withCluster(16, "N > 8"));
  addRecipe(executable, withCluster(8, "N > 8"));
  addRecipe(executable, withCluster(4, "N > 100"));
  addRecipe(executable, (Recipe){.workspace = "N"});
  return functionOf(device, executable);
}

static unsigned clusterOfLaunch(NormFunction *function, NormStream on, int64_t count) {
  int launches = standIn.launches;
  EXPECT_OK(normFunctionLaunchWithWorkspace(function, on, ADD_ARGUMENTS(pair, count), NULL, 0));
  EXPECT(standIn.launches == launches + 1);
  return standIn.last.cluster;
}

static void asksWhatFitsTheDevice(void) {
  standIn.largestCluster = 4;
  NormFunction *function = ladder();
  EXPECT_OK(normFunctionPreload(function));
  EXPECT(planOf(function, pair, 200).resources[0].residentBlocks == 240);
  EXPECT(planOf(function, pair, 50).workspaceBytes == 50);
  int loads = standIn.loads;
  EXPECT(clusterOfLaunch(function, NULL, 200) == 4 && clusterOfLaunch(function, NULL, 50) == 1);
  EXPECT(standIn.loads == loads && standIn.refusals == 0);
  normFunctionDestroy(function);
  standIn.largestCluster = 16;
}

static void learnsFromARefusedLaunch(void) {
  standIn.largestStreamCluster = 4;
  NormFunction *function = ladder();
  EXPECT(clusterOfLaunch(function, NULL, 200) == 16);
  for (int i = 0; i < 2; i++)
    EXPECT(clusterOfLaunch(function, stream, 200) == 4 &&
           clusterOfLaunch(function, stream, 50) == 1);
  EXPECT(standIn.refusals == 2);
  normFunctionDestroy(function);
}

static void keepsAVariantThatHasNoSecond(void) {
  NormFunction *function = functionOf(device, executableOf(withCluster(8, NULL)));
  EXPECT_INVALID(normFunctionLaunch(function, stream, ADD_ARGUMENTS(pair, 5)),
                 "cuda:0 cannot hold a cluster of 8 blocks of 'add_kernel'");
  EXPECT(clusterOfLaunch(function, NULL, 5) == 8);
  normFunctionDestroy(function);
}

// The first kernel has added k in place when the second is refused.
static void neverOverwritesAnInputTwice(void) {
  NormExecutable *executable = NULL;
  EXPECT_OK(normExecutableCreate("add", "(x: i32[N], k: i32) -> (y: i32[N] in x)", &executable));
  addRecipe(executable, (Recipe){.code = "add_kernel idle_kernel"});
  NormKernelInfo kernel = {sizeof kernel, "idle_kernel", .threads = 32, .cluster = 8};
  NormLaunchInfo launch = {sizeof launch, "idle_kernel", .grid = {"8"}};
  EXPECT_OK(normExecutableAddKernel(executable, &kernel));
  EXPECT_OK(normExecutableAddLaunch(executable, &launch));
  addRecipe(executable, (Recipe){0});
  NormFunction *function = functionOf(device, executable);
  NormArgument arguments[] = {vectorOf(pair, 1), normArgumentInteger(7), vectorOf(pair, 1)};
  EXPECT_ERROR(normFunctionLaunch(function, stream, arguments, 3), NORM_DOES_NOT_FIT,
               "the call ran only in part");
  EXPECT_OK(normFunctionLaunch(function, stream, arguments, 3));
  int32_t sum = 0;
  EXPECT_OK(normDeviceRead(device, stream, &sum, pair, sizeof sum));
  EXPECT(sum == 14);
  normFunctionDestroy(function);
}

int main(void) {
  device = openStandIn("cuda");
  pair = allocatePair(device);
  EXPECT_OK(normStreamCreate(device, &stream));
  asksWhatFitsTheDevice();
  learnsFromARefusedLaunch();
  keepsAVariantThatHasNoSecond();
  neverOverwritesAnInputTwice();
  normStreamDestroy(device, stream);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
  EXPECT(!standIn.fault && standIn.live == 0);
}
