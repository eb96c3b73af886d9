// Opening drivers, several devices, and faults, on the stand-in. With "copy" it prints the PTX of
// the copy kernel instead.

#include "norm/DeviceTable.h"
#include "runtime/executable/rating.h"
#include "test/runtime/fixtures.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static NormStatus tryOpen(const char *name) {
  NormDevice *device = NULL;
  NormStatus status = normDeviceOpen(name, &device);
  EXPECT(normStatusIsOk(status) == (device != NULL));
  normDeviceRelease(device);
  return status;
}

static void tellsAbsentFromBroken(void) {
  normDeviceRelease(openStandIn("cuda"));
  standIn.initResult = 100;
  EXPECT_ERROR(tryOpen(NULL), NORM_UNAVAILABLE,
               "the CUDA driver sees no GPU; the HIP driver sees no GPU");
  standIn.initResult = 803;
  EXPECT_ERROR(tryOpen(NULL), NORM_DEVICE_ERROR,
               "cuda:0: initializing the CUDA driver failed: the stand-in refuses (ERROR, 803)");
  standIn.initResult = 0;
  EXPECT_INVALID(tryOpen("cuda:2"), "there is no device cuda:2: the last one is cuda:1");
  const char *names[] = {
      "", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cudas", "hip:99999999999999999999"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    EXPECT_INVALID(tryOpen(names[i]), "; a GPU is cuda, cuda:N, hip or hip:N");
  setenv("NORM_CUDA_LIBRARY", "libm.so.6", 1);
  EXPECT_ERROR(tryOpen(NULL), NORM_DEVICE_ERROR,
               "the CUDA driver is too old or broken: it lacks cuInit; install one for CUDA 11.8");
  setenv("NORM_CUDA_LIBRARY", __FILE__, 1);
  EXPECT_ERROR(tryOpen(NULL), NORM_DEVICE_ERROR,
               "cannot load the CUDA driver that NORM_CUDA_LIBRARY");
}

static void describesDevices(void) {
  NormDevice *device = openStandIn("cuda:1");
  const NormDeviceInfo *info = normDeviceGetInfo(device);
  EXPECT_TEXT(info->name, "cuda:1");
  EXPECT_TEXT(info->target, "sm_90");
  EXPECT_TEXT(info->product, "Stand-in 1");
  EXPECT(info->processors == STAND_IN_PROCESSORS && info->maxLocalBytes == 227 << 10);
  normDeviceRelease(device);
  const char *libraries[] = {STAND_IN_PATH, STAND_IN_ROCM_5_PATH};
  for (int i = 0; i < 2; i++) {
    setenv("NORM_HIP_LIBRARY", libraries[i], 1);
    EXPECT_OK(normDeviceOpen("hip", &device));
    EXPECT_TEXT(normDeviceGetInfo(device)->target, "gfx942");
    EXPECT(normDeviceGetInfo(device)->processors == 304);
    normDeviceRelease(device);
  }
}

static bool runsOn(const char *chip, const char *target, NormCodeFormat format) {
  NormDevice device = {.info.kind = NORM_DEVICE_KIND_CUDA};
  (void)snprintf(device.info.target, sizeof device.info.target, "%s", chip);
  return deviceRateVariant(&device, &(NormVariantInfo){.target = target, .format = format}) > 0;
}

static void keepsTegraCubinsApart(void) {
  EXPECT(runsOn("sm_89", "sm_80", NORM_CODE_CUBIN) && runsOn("sm_87", "sm_87", NORM_CODE_CUBIN));
  EXPECT(!runsOn("sm_87", "sm_80", NORM_CODE_CUBIN) && !runsOn("sm_89", "sm_87", NORM_CODE_CUBIN));
  EXPECT(runsOn("sm_87", "sm_80", NORM_CODE_PTX));
}

static void followsTheTensors(const char *first, const char *second, Recipe recipe) {
  NormDevice *devices[] = {openStandIn(first), openStandIn(second)};
  int32_t *pairs[] = {allocatePair(devices[0]), allocatePair(devices[1])};
  NormFunction *function = functionOf(devices[0], executableOf(recipe));
  int current = standInGetCurrent();
  for (int i = 0; i < 4; i++) {
    EXPECT_OK(normFunctionLaunch(function, NULL, ADD_ARGUMENTS(pairs[i % 2], 5)));
    EXPECT(standIn.last.device == i % 2 && standInGetCurrent() == current);
  }
  NormArgument mixed[] = {vectorOf(pairs[0], 5), normArgumentInteger(1), vectorOf(pairs[1], 5)};
  EXPECT_INVALID(normFunctionLaunch(function, NULL, mixed, 3),
                 "'x' is on device 0, but 'y' is on device 1");
  NormStream stream = NULL;
  EXPECT_OK(normStreamCreate(devices[0], &stream));
  EXPECT_ERROR(normFunctionLaunch(function, stream, ADD_ARGUMENTS(pairs[1], 5)), NORM_DEVICE_ERROR,
               "check that the stream belongs to the device that holds the tensors");
  normStreamDestroy(devices[0], stream);
  normFunctionDestroy(function);
  for (int i = 0; i < 2; i++) {
    normDeviceFree(devices[i], pairs[i]);
    normDeviceRelease(devices[i]);
  }
}

static Recipe recipeFor(const NormDevice *device) {
  bool isHip = normDeviceGetInfo(device)->kind == NORM_DEVICE_KIND_HIP;
  return isHip ? (Recipe){"gfx942", .format = NORM_CODE_HSACO} : (Recipe){0};
}

static NormStatus launchOn(NormFunction *function, NormStream stream, void *x, void *y) {
  NormArgument arguments[] = {vectorOf(x, 5), normArgumentInteger(1), vectorOf(y, 5)};
  return normFunctionLaunch(function, stream, arguments, 3);
}

// An address with no memory behind it stands for what a capture has allocated.
static void refusesHostMemory(const char *name, int deviceCount) {
  static int32_t host[5];
  standIn.deviceCount = deviceCount;
  NormDevice *device = openStandIn(name);
  int32_t *pair = allocatePair(device);
  NormFunction *function = functionOf(device, executableOf(recipeFor(device)));
  EXPECT_INVALID(launchOn(function, NULL, host, pair), ":0 can reach");
  EXPECT_INVALID(launchOn(function, NULL, pair, host), "'y' is at 0x");
  NormStream stream = NULL;
  NormGraph *graph = NULL;
  void *reserved = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_OK(normStreamCreate(device, &stream));
  EXPECT_OK(normStreamBeginCapture(device, stream));
  EXPECT_INVALID(launchOn(function, stream, pair, host), "'y' is at 0x");
  EXPECT_OK(launchOn(function, stream, pair, reserved));
  EXPECT_OK(normStreamEndCapture(device, stream, &graph));
  munmap(reserved, 1);
  normGraphDestroy(device, graph);
  normStreamDestroy(device, stream);
  normFunctionDestroy(function);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
}

unsigned hipSetDevice(int ordinal);
unsigned hipHostMalloc(void **out_memory, size_t bytes, unsigned flags);
unsigned hipMallocManaged(void **out_memory, size_t bytes, unsigned flags);

// The memory is made while device 0 is current, and used on device 1.
static void sharesPinnedAndManagedMemory(const char *name) {
  NormDevice *device = openStandIn(name);
  int32_t *pair = allocatePair(device);
  void *pinned = NULL;
  void *managed = NULL;
  EXPECT(!hipSetDevice(0) && !hipHostMalloc(&pinned, 64, 2) && !hipMallocManaged(&managed, 64, 1));
  NormFunction *function = functionOf(device, executableOf(recipeFor(device)));
  void *calls[][2] = {{pinned, pair}, {pair, managed}, {managed, pinned}};
  for (int i = 0; i < 3; i++) {
    EXPECT_OK(launchOn(function, NULL, calls[i][0], calls[i][1]));
    EXPECT(standIn.last.device == 1);
  }
  normFunctionDestroy(function);
  normDeviceFree(device, pinned);
  normDeviceFree(device, managed);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
}

// Everything of one device goes while it has work queued, and another is capturing.
static void destroyingSparesCaptures(const char *name) {
  NormDevice *capturing = openStandIn(name);
  NormDevice *device = openStandIn(name);
  NormFunction *function = functionOf(device, executableOf(recipeFor(device)));
  int32_t *pair = allocatePair(device);
  NormStream streams[2];
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamCreate(capturing, &streams[0]));
  EXPECT_OK(normStreamCreate(device, &streams[1]));
  EXPECT_OK(normStreamBeginCapture(device, streams[1]));
  EXPECT_OK(normDeviceFill(device, streams[1], pair, 0, 4));
  EXPECT_OK(normStreamEndCapture(device, streams[1], &graph));
  EXPECT_OK(normStreamBeginCapture(capturing, streams[0]));
  int live = standIn.live;
  EXPECT_OK(normGraphLaunch(device, graph, streams[1]));
  normGraphDestroy(device, graph);
  EXPECT_OK(launchOn(function, streams[1], pair, pair + CAPACITY));
  normFunctionDestroy(function);
  EXPECT(standIn.live == live - 1);
  normStreamDestroy(device, streams[1]);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
  EXPECT_OK(normStreamEndCapture(capturing, streams[0], &graph));
  normGraphDestroy(capturing, graph);
  normStreamDestroy(capturing, streams[0]);
  normDeviceRelease(capturing);
}

static NormGraph *captureOneCall(NormFunction *function, NormStream stream, int32_t *pair) {
  NormDevice *device = normFunctionGetDevice(function);
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamBeginCapture(device, stream));
  EXPECT_OK(launchOn(function, stream, pair, pair + CAPACITY));
  EXPECT_OK(normStreamEndCapture(device, stream, &graph));
  return graph;
}

// A graph and the function's module are one live object each, and the rest are workspaces.
static void capturesReuseWorkspaces(const char *name) {
  NormDevice *device = openStandIn(name);
  Recipe recipe = recipeFor(device);
  recipe.workspace = "N";
  NormFunction *function = functionOf(device, executableOf(recipe));
  int32_t *pair = allocatePair(device);
  NormStream stream = NULL;
  EXPECT_OK(normStreamCreate(device, &stream));
  int live = standIn.live;
  NormGraph *lasting = captureOneCall(function, stream, pair);
  for (int i = 0; i < 10; i++)
    normGraphDestroy(device, captureOneCall(function, stream, pair));
  EXPECT(standIn.live == live + 2 + 2);
  normGraphDestroy(device, lasting);
  normStreamDestroy(device, stream);
  normFunctionDestroy(function);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
}

static void knowsReleasesOfHip(void) {
  int version = standIn.hipVersion;
  standIn.hipVersion = 50530202;
  EXPECT_ERROR(tryOpen("hip"), NORM_DEVICE_ERROR, "of ROCm 5.5; install one for ROCm 5.6 or later");
  standIn.hipVersion = 50631061;
  sharesPinnedAndManagedMemory("hip:1");
  followsTheTensors("hip:0", "hip:1", (Recipe){"gfx942", .format = NORM_CODE_HSACO});
  standIn.hipVersion = version;
}

static void hipCountsThreadsIn32Bits(void) {
  NormDevice *device = openStandIn("hip");
  NormFunction *function =
      functionOf(device, executableOf((Recipe){"gfx942", NORM_CODE_HSACO, .grid = {"67108864"}}));
  NormArgument empty[] = {vectorOf(NULL, 0), normArgumentInteger(1), vectorOf(NULL, 0)};
  EXPECT_INVALID(normFunctionLaunch(function, NULL, empty, 3), "allows 2^32 - 1 threads along x");
  normFunctionDestroy(function);
  normDeviceRelease(device);
}

static void explainsAForkAfterUse(void) {
  pid_t child = fork();
  if (child == 0) {
    EXPECT_ERROR(tryOpen("cuda"), NORM_DEVICE_ERROR,
                 "a process that forks after it has used a GPU");
    _Exit(0);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void reportsAFault(void) {
  NormDevice *device = openStandIn("cuda");
  int32_t *pair = allocatePair(device);
  NormFunction *function = functionOf(device, executableOf((Recipe){0}));
  NormArgument past[] = {vectorOf(pair, 5), normArgumentInteger(1),
                         vectorOf(pair + 2 * (size_t)CAPACITY - 1, 5)};
  EXPECT_OK(normFunctionLaunch(function, NULL, past, 3));
  EXPECT_ERROR(normStreamSynchronize(device, NULL), NORM_DEVICE_ERROR,
               "(ERROR, 700); the device has faulted, and the process must restart");
  normFunctionDestroy(function);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
}

static void countClose(void *self) {
  ++*(int *)self;
}

static void refusesAnIncompleteTable(void) {
  int closed = 0;
  NormDevice *device = NULL;
  NormDeviceTable table = {sizeof table, .close = countClose};
  NormDeviceInfo info = {.structSize = sizeof info};
  EXPECT_INVALID(normDeviceCreate(&table, &closed, &info, &device), "lacks a required function");
  EXPECT(closed == 1);
}

static int printCopyKernel(void) {
  NormDevice *device = openStandIn("cuda");
  double microseconds = 0;
  EXPECT_OK(normDeviceTimeCopy(device, 32, &microseconds));
  normDeviceRelease(device);
  return puts(standIn.lastImage) < 0;
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "copy"))
    return printCopyKernel();
  EXPECT(!standIn.initializedBy);
  tellsAbsentFromBroken();
  followsTheTensors("cuda:0", "cuda:1", (Recipe){.workspace = "N"});
  describesDevices();
  keepsTegraCubinsApart();
  followsTheTensors("hip:0", "hip:1", (Recipe){"gfx942", .format = NORM_CODE_HSACO});
  for (int deviceCount = 1; deviceCount <= 2; deviceCount++) {
    refusesHostMemory("cuda", deviceCount);
    refusesHostMemory("hip", deviceCount);
  }
  sharesPinnedAndManagedMemory("cuda:1");
  sharesPinnedAndManagedMemory("hip:1");
  destroyingSparesCaptures("cuda");
  destroyingSparesCaptures("hip");
  capturesReuseWorkspaces("cuda");
  capturesReuseWorkspaces("hip");
  knowsReleasesOfHip();
  hipCountsThreadsIn32Bits();
  explainsAForkAfterUse();
  refusesAnIncompleteTable();
  EXPECT(!standIn.fault);
  reportsAFault();
  EXPECT(standIn.live == 0);
}
