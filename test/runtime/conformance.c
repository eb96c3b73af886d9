// norm-conformance DEVICE: what every device must do, through the public interface alone. It prints
// a line for each case, says why it skips one, and stops at the first failure.

#include "norm/Norm.h"
#include "test/expect.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define PARAMETERS "(%to: !norm.ptr<i32>, %from: !norm.ptr<i32>, %n: i64, %k: i32) threads 64"
#define FIND_INDEX                                                                                 \
  "  %block = norm.block_id 0 : i64\n"                                                             \
  "  %thread = norm.thread_id : i64\n"                                                             \
  "  %width = arith.constant 64 : i64\n"                                                           \
  "  %first = arith.muli %block, %width : i64\n"                                                   \
  "  %i = arith.addi %first, %thread : i64\n"                                                      \
  "  %inside = arith.cmpi slt, %i, %n : i64\n"
#define LOAD(index) "  %v = norm.load %from[" index "] mask %inside : i64 -> i32\n"
#define STORE(value)                                                                               \
  "  %sum = arith.addi " value ", %k : i32\n"                                                      \
  "  norm.store %sum, %to[%i] mask %inside : i32, i64\n}\n"
#define ENTRY(name, clauses)                                                                       \
  "norm.entry @" name " \"(x: i32[N], k: i32) -> (y: i32[N])\" " clauses " {\n"
#define LAUNCH(kernel, to, from, addend)                                                           \
  "  norm.launch @" kernel " grid [\"cdiv(N, 64)\"] arguments [\"" to "\", \"" from                \
  "\", \"N\", \"" addend "\"]\n"
#define ADD_KERNEL "norm.kernel @add_kernel" PARAMETERS " {\n" FIND_INDEX LOAD("%i") STORE("%v")

// clang-format off
// y = x + k
static const char addSource[] = ADD_KERNEL ENTRY("add", "") LAUNCH("add_kernel", "y", "x", "k") "}";

// y = reverse(x + k), through the workspace
static const char reverseSource[] =
    ADD_KERNEL
    "norm.kernel @reverse_kernel" PARAMETERS " {\n" FIND_INDEX
    "  %one = arith.constant 1 : i64\n"
    "  %last = arith.subi %n, %one : i64\n"
    "  %mirror = arith.subi %last, %i : i64\n" LOAD("%mirror") STORE("%v")
    ENTRY("reverse", "workspace \"4 * N\"")
    LAUNCH("add_kernel", "workspace", "x", "k") LAUNCH("reverse_kernel", "y", "workspace", "0") "}";

// y = x + k, through the far end of 60 KiB of local memory
static const char roomySource[] =
    "norm.kernel @roomy_kernel" PARAMETERS " {\n" FIND_INDEX LOAD("%i")
    "  %buffer = norm.local_alloc : !norm.local<15360xi32>\n"
    "  %lane = norm.thread_id : i32\n"
    "  %end = arith.constant 15359 : i32\n"
    "  %slot = arith.subi %end, %lane : i32\n"
    "  norm.local_store %v, %buffer[%slot] : i32, !norm.local<15360xi32>\n"
    "  %again = norm.local_load %buffer[%slot] : !norm.local<15360xi32> -> i32\n" STORE("%again")
    ENTRY("roomy", "") LAUNCH("roomy_kernel", "y", "x", "k") "}";

// y = x + k, in a kernel that may start before the one that writes its input has ended
static const char dependentSource[] =
    "norm.kernel @dependent_kernel" PARAMETERS " attributes {dependent_launch} {\n" FIND_INDEX
    "  norm.grid_release\n"
    "  norm.grid_wait\n" LOAD("%i") STORE("%v")
    ENTRY("dependent", "workspace \"4 * N\"")
    LAUNCH("dependent_kernel", "workspace", "x", "0")
    LAUNCH("dependent_kernel", "y", "workspace", "k") "}";

// y = x + k, where a k of 1 fails assert 0 and a k of 2 fails assert 1, in every thread
static const char checkedSource[] =
    "norm.kernel @checked_kernel(%to: !norm.ptr<i32>, %from: !norm.ptr<i32>, %n: i64, %k: i32,\n"
    "                            %record: !norm.ptr<i64>, %ticket: i64) threads 64 {\n" FIND_INDEX
    "  %zero = arith.constant 0 : i64\n"
    "  %one = arith.constant 1 : i64\n"
    "  %wide = arith.extsi %k : i32 to i64\n"
    "  %index = arith.subi %wide, %one : i64\n"
    "  %fails = arith.cmpi ule, %index, %one : i64\n"
    "  %failed = norm.load %record[%zero] mask %fails : i64 -> i64\n"
    "  %reported = norm.load %record[%one] mask %fails : i64 -> i64\n"
    "  %isFirst = arith.cmpi eq, %failed, %zero : i64\n"
    "  %isNew = arith.cmpi ne, %reported, %ticket : i64\n"
    "  %isWanted = arith.andi %isFirst, %isNew : i1\n"
    "  %writes = arith.andi %fails, %isWanted : i1\n"
    "  %code = arith.addi %ticket, %index : i64\n"
    "  norm.store %code, %record[%zero] mask %writes : i64, i64\n" LOAD("%i") STORE("%v")
    ENTRY("checked", "")
    "  norm.launch @checked_kernel grid [\"cdiv(N, 64)\"]\n"
    "      arguments [\"y\", \"x\", \"N\", \"k\", \"$record\", \"$ticket\"]\n}";

// y = reverse(x + k), through the workspace, in one kernel with a grid barrier
static const char togetherSource[] =
    "norm.kernel @together_kernel(%to: !norm.ptr<i32>, %from: !norm.ptr<i32>, %n: i64, %k: i32,\n"
    "    %counters: !norm.ptr<i32>, %scratch: !norm.ptr<i32>) threads 64 {\n" FIND_INDEX
    "  %blocks = norm.grid_size 0 : i64\n"
    "  %step = arith.muli %blocks, %width : i64\n"
    "  scf.for %j = %i to %n step %step : i64 {\n"
    "    %v = norm.load %from[%j] : i64 -> i32\n"
    "    %sum = arith.addi %v, %k : i32\n"
    "    norm.store %sum, %scratch[%j] : i32, i64\n"
    "  }\n"
    "  norm.grid_barrier %counters\n"
    "  %one = arith.constant 1 : i64\n"
    "  %last = arith.subi %n, %one : i64\n"
    "  scf.for %j = %i to %n step %step : i64 {\n"
    "    %mirror = arith.subi %last, %j : i64\n"
    "    %v = norm.load %scratch[%mirror] : i64 -> i32\n"
    "    norm.store %v, %to[%j] : i32, i64\n"
    "  }\n}\n"
    ENTRY("together", "workspace \"4 * N\"")
    "  norm.launch @together_kernel grid [\"min(cdiv(N, 128), 256)\"]\n"
    "      arguments [\"y\", \"x\", \"N\", \"k\", \"$counters\", \"workspace\"]\n}";

// y[block] = the block's rank in its cluster
static const char rankSource[] =
    "norm.kernel @rank_kernel(%to: !norm.ptr<i32>) threads 1 cluster 16 {\n"
    "  %block = norm.block_id 0 : i64\n"
    "  %rank = norm.cluster_rank : i32\n"
    "  norm.store %rank, %to[%block] : i32, i64\n}\n"
    ENTRY("rank", "") "  norm.launch @rank_kernel grid [\"N\"] arguments [\"y\"]\n}";
// clang-format on

// Each case gets x, which counts up, and OUTPUTS results that start as UNTOUCHED.
enum { OUTPUTS = 8, UNTOUCHED = -1 };

typedef struct Suite {
  const char *deviceName;
  NormDevice *device;
  NormStream streams[2];
  int64_t count; // large on a GPU, so that calls on two streams run at the same time
  int32_t *x;
  int32_t *host;
} Suite;

typedef enum Pattern { FORWARDS, BACKWARDS, NOTHING } Pattern;

static int32_t *output(const Suite *suite, int index) {
  return suite->x + (index + 1) * suite->count;
}

static void suiteOpen(Suite *suite) {
  EXPECT_OK(normDeviceOpenOrSimulate(suite->deviceName, &suite->device));
  suite->count = normDeviceHasGraphs(suite->device) ? 300007 : 1009;
  size_t bytes = (size_t)suite->count * sizeof(int32_t);
  void *memory = NULL;
  EXPECT_OK(normDeviceAllocate(suite->device, (OUTPUTS + 1) * bytes, &memory));
  suite->x = memory;
  suite->host = malloc(bytes);
  EXPECT(suite->host);
  for (int32_t i = 0; i < suite->count; i++)
    suite->host[i] = i;
  EXPECT_OK(normDeviceWrite(suite->device, NULL, suite->x, suite->host, bytes));
  for (int i = 0; i < 2; i++)
    EXPECT_OK(normStreamCreate(suite->device, &suite->streams[i]));
}

static void suiteClose(Suite *suite) {
  for (int i = 0; i < 2; i++)
    normStreamDestroy(suite->device, suite->streams[i]);
  normDeviceFree(suite->device, suite->x);
  normDeviceRelease(suite->device);
  free(suite->host);
}

static void clearOutputs(const Suite *suite) {
  EXPECT_OK(normDeviceFill(suite->device, NULL, output(suite, 0), 0xff,
                           OUTPUTS * (size_t)suite->count * sizeof(int32_t)));
  EXPECT_OK(normStreamSynchronize(suite->device, NULL));
}

static void readOutput(const Suite *suite, NormStream stream, int index) {
  EXPECT_OK(normDeviceRead(suite->device, stream, suite->host, output(suite, index),
                           (size_t)suite->count * sizeof(int32_t)));
}

// Each call adds the index of its output.
static bool holds(const Suite *suite, NormStream stream, int index, Pattern pattern) {
  readOutput(suite, stream, index);
  for (int64_t i = 0; i < suite->count; i++) {
    int64_t from = pattern == BACKWARDS ? suite->count - 1 - i : i;
    if (suite->host[i] != (pattern == NOTHING ? UNTOUCHED : from + index))
      return false;
  }
  return true;
}

#define ARGUMENTS(suite, index, count)                                                             \
  (NormArgument[]){vectorOf((suite)->x, count), normArgumentInteger(index),                        \
                   vectorOf(output(suite, index), count)},                                         \
      3

static void launch(const Suite *suite, NormFunction *function, NormStream stream, int index) {
  EXPECT_OK(normFunctionLaunch(function, stream, ARGUMENTS(suite, index, suite->count)));
}

static NormFunction *justInTime(const Suite *suite, const char *source) {
  NormProgram *program = NULL;
  NormFunction *function = NULL;
  EXPECT_OK(normProgramCreate(source, strlen(source), NULL, &program));
  EXPECT_OK(normFunctionCreateFromProgram(suite->device, program, NULL, &function));
  normProgramRelease(program);
  return function;
}

static void runOnce(const Suite *suite, const char *source, Pattern pattern) {
  NormFunction *function = justInTime(suite, source);
  launch(suite, function, suite->streams[0], 3);
  EXPECT(holds(suite, suite->streams[0], 3, pattern));
  normFunctionDestroy(function);
}

static bool isHopperOrLater(const Suite *suite) {
  const char *target = normDeviceGetInfo(suite->device)->target;
  return !strncmp(target, "sm_", 3) && strtol(target + 3, NULL, 10) >= 90;
}

//===-- Cases: each returns NULL, or why it was skipped ----------------------------------------===

static const char *memory(const Suite *suite) {
  void *none = suite->x;
  EXPECT((uintptr_t)suite->x % 256 == 0);
  EXPECT_OK(normDeviceAllocate(suite->device, 0, &none));
  EXPECT(!none);
  NormStatus status = normDeviceAllocate(suite->device, (size_t)1 << 48, &none);
  EXPECT_ERROR(status, NORM_OUT_OF_MEMORY, "memory");
  EXPECT_OK(normDeviceCopy(suite->device, suite->streams[0], output(suite, 0), suite->x,
                           (size_t)suite->count * sizeof(int32_t)));
  EXPECT(holds(suite, suite->streams[0], 0, FORWARDS) && holds(suite, NULL, 1, NOTHING));
  return NULL;
}

static const char *launches(const Suite *suite) {
  NormFunction *function = justInTime(suite, addSource);
  launch(suite, function, NULL, 1);
  EXPECT(holds(suite, NULL, 1, FORWARDS) && holds(suite, NULL, 2, NOTHING));
  NormArgument empty[] = {vectorOf(NULL, 0), normArgumentInteger(1), vectorOf(NULL, 0)};
  EXPECT_OK(normFunctionLaunch(function, NULL, empty, 3));
  EXPECT_INVALID(normFunctionLaunch(function, NULL, ARGUMENTS(suite, -1, 8)), "overlaps 'x'");
  normFunctionDestroy(function);
  return NULL;
}

static const char *workOutlivesItsFunction(const Suite *suite) {
  NormFunction *function = justInTime(suite, reverseSource);
  for (int i = 0; i < OUTPUTS; i++)
    launch(suite, function, suite->streams[0], i);
  normFunctionDestroy(function);
  EXPECT(holds(suite, suite->streams[0], OUTPUTS - 1, BACKWARDS));
  return NULL;
}

static const char *callersWorkspace(const Suite *suite) {
  NormFunction *function = justInTime(suite, reverseSource);
  size_t bytes = 0;
  EXPECT_OK(normFunctionGetWorkspaceSize(function, ARGUMENTS(suite, 1, suite->count), &bytes));
  EXPECT(bytes == 4 * (size_t)suite->count);
  int32_t *workspace = output(suite, 3);
#define LAUNCH_WITH(...)                                                                           \
  normFunctionLaunchWithWorkspace(function, NULL, ARGUMENTS(suite, 1, suite->count), __VA_ARGS__)
  EXPECT_INVALID(LAUNCH_WITH(workspace, bytes - 1), "needs a workspace of");
  EXPECT_INVALID(LAUNCH_WITH(workspace + 1, bytes), "needs a multiple of 16");
  EXPECT_INVALID(LAUNCH_WITH(suite->x, bytes), "the workspace overlaps 'x'");
  EXPECT_OK(LAUNCH_WITH(workspace, bytes));
  EXPECT(holds(suite, NULL, 1, BACKWARDS) && !holds(suite, NULL, 3, NOTHING));
  normFunctionDestroy(function);
  return NULL;
}

static const char *reverseOnTwoStreams(const Suite *suite, const char *source) {
  NormFunction *function = justInTime(suite, source);
  for (int i = 0; i < OUTPUTS; i++)
    launch(suite, function, suite->streams[i % 2], i);
  for (int i = 0; i < OUTPUTS; i++)
    EXPECT(holds(suite, suite->streams[i % 2], i, BACKWARDS));
  normFunctionDestroy(function);
  return NULL;
}

static const char *twoStreams(const Suite *suite) {
  return reverseOnTwoStreams(suite, reverseSource);
}

static const char *gridBarrier(const Suite *suite) {
  return reverseOnTwoStreams(suite, togetherSource);
}

typedef struct Task {
  const Suite *suite;
  NormFunction *function;
  int index;
  pthread_t thread;
} Task;

static void *runTask(void *userData) {
  const Task *task = userData;
  launch(task->suite, task->function, task->suite->streams[0], task->index);
  return NULL;
}

static const char *threadsShareAStream(const Suite *suite) {
  NormFunction *function = justInTime(suite, reverseSource);
  Task tasks[OUTPUTS];
  for (int i = 0; i < OUTPUTS; i++) {
    tasks[i] = (Task){suite, function, .index = i};
    EXPECT(pthread_create(&tasks[i].thread, NULL, runTask, &tasks[i]) == 0);
  }
  for (int i = 0; i < OUTPUTS; i++)
    pthread_join(tasks[i].thread, NULL);
  for (int i = 0; i < OUTPUTS; i++)
    EXPECT(holds(suite, suite->streams[0], i, BACKWARDS));
  normFunctionDestroy(function);
  return NULL;
}

// The first capture compiles, loads and allocates. The graphs outlive the function, and run beside
// each other.
static const char *reverseInGraphs(const Suite *suite, const char *source) {
  NormDevice *device = suite->device;
  if (!normDeviceHasGraphs(device)) {
    EXPECT_ERROR(normStreamBeginCapture(device, NULL), NORM_UNAVAILABLE, "has no graphs");
    return "the device has no graphs";
  }
  NormFunction *function = justInTime(suite, source);
  NormGraph *graphs[2];
  for (int i = 0; i < 2; i++) {
    EXPECT_OK(normStreamBeginCapture(device, suite->streams[0]));
    launch(suite, function, suite->streams[0], i);
    EXPECT_OK(normStreamEndCapture(device, suite->streams[0], &graphs[i]));
  }
  normFunctionDestroy(function);
  EXPECT(holds(suite, suite->streams[0], 0, NOTHING));
  for (int replay = 0; replay < 2; replay++) {
    clearOutputs(suite);
    for (int i = 0; i < 2; i++)
      EXPECT_OK(normGraphLaunch(device, graphs[i], suite->streams[i]));
    for (int i = 0; i < 2; i++)
      EXPECT(holds(suite, suite->streams[i], i, BACKWARDS));
  }
  for (int i = 0; i < 2; i++)
    normGraphDestroy(device, graphs[i]);
  return NULL;
}

static const char *graphs(const Suite *suite) {
  return reverseInGraphs(suite, reverseSource);
}

static const char *gridBarrierInGraphs(const Suite *suite) {
  const NormDeviceInfo *info = normDeviceGetInfo(suite->device);
  if (info->kind != NORM_DEVICE_KIND_HIP || info->driverVersion >= 70000000)
    return reverseInGraphs(suite, togetherSource);
  // ROCm before 7 may not capture the launch, and this function has no other variant.
  NormFunction *function = justInTime(suite, togetherSource);
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamBeginCapture(suite->device, suite->streams[0]));
  EXPECT_INVALID(normFunctionLaunch(function, suite->streams[0], ARGUMENTS(suite, 0, suite->count)),
                 "cannot start all 256 blocks");
  EXPECT_OK(normStreamEndCapture(suite->device, suite->streams[0], &graph));
  normGraphDestroy(suite->device, graph);
  normFunctionDestroy(function);
  return NULL;
}

static const char *largeLocalMemory(const Suite *suite) {
  runOnce(suite, roomySource, FORWARDS);
  return NULL;
}

static const char *dependentLaunch(const Suite *suite) {
  if (!isHopperOrLater(suite))
    return "the chip has no dependent launch";
  runOnce(suite, dependentSource, FORWARDS);
  return NULL;
}

static const char *largeClusters(const Suite *suite) {
  const char *target = normDeviceGetInfo(suite->device)->target;
  if (strcmp(target, "sm_90") != 0 && strcmp(target, "sm_100") != 0)
    return "the chip has no clusters of 16";
  NormFunction *function = justInTime(suite, rankSource);
  EXPECT_OK(normFunctionLaunch(function, NULL, ARGUMENTS(suite, 0, 48)));
  readOutput(suite, NULL, 0);
  for (int i = 0; i < 49; i++)
    EXPECT(suite->host[i] == (i < 48 ? i % 16 : UNTOUCHED));
  normFunctionDestroy(function);
  return NULL;
}

static void readBundle(const char *bytes, size_t size, void *userData) {
  EXPECT_OK(normBundleRead(bytes, size, (NormBundle **)userData));
}

static const char *bundles(const Suite *suite) {
  NormFunction *function = justInTime(suite, reverseSource);
  NormPlan plan = {.structSize = sizeof plan};
  NormBundle *written = NULL;
  NormBundle *read = NULL;
  EXPECT_OK(normFunctionPlan(function, ARGUMENTS(suite, 0, suite->count), &plan));
  EXPECT_OK(normBundleCreate(&written));
  EXPECT_OK(normBundleAdd(written, plan.executable));
  EXPECT_OK(normBundleWrite(written, readBundle, (void *)&read));
  normBundleDestroy(written);
  normFunctionDestroy(function);
  EXPECT_OK(normFunctionCreateFromBundle(suite->device, read, NULL, &function));
  normBundleDestroy(read);
  EXPECT_OK(normFunctionPreload(function));
  launch(suite, function, NULL, 2);
  EXPECT(holds(suite, NULL, 2, BACKWARDS));
  normFunctionDestroy(function);
  return NULL;
}

#define EXPECT_ASSERT(status, message) EXPECT_ERROR(status, NORM_ASSERT_FAILED, message)

// checkedSource, with messages for its asserts.
static NormFunction *withAsserts(const Suite *suite) {
  NormFunction *function = justInTime(suite, checkedSource);
  NormPlan plan = {.structSize = sizeof plan};
  EXPECT_OK(normFunctionPlan(function, ARGUMENTS(suite, 0, suite->count), &plan));
  NormVariantInfo variant = *normExecutableGetVariant(plan.executable, 0);
  variant.asserts = (const char *[]){"k is one", "k is two"};
  variant.assertCount = 2;
  NormExecutable *copy = NULL;
  EXPECT_OK(normExecutableCreate("checked", "(x: i32[N], k: i32) -> (y: i32[N])", &copy));
  EXPECT_OK(normExecutableAddVariant(copy, &variant));
  EXPECT_OK(normExecutableAddKernel(copy, normExecutableGetKernel(plan.executable, 0, 0)));
  EXPECT_OK(normExecutableAddLaunch(copy, normExecutableGetLaunch(plan.executable, 0, 0)));
  normFunctionDestroy(function);
  EXPECT_OK(normFunctionCreate(suite->device, copy, NULL, &function));
  normExecutableRelease(copy);
  return function;
}

static const char *asserts(const Suite *suite) {
  NormFunction *function = withAsserts(suite);
  NormStream stream = suite->streams[0];
  for (int i = 0; i < 20; i++) {
    launch(suite, function, stream, 1);
    EXPECT_ASSERT(normStreamSynchronize(suite->device, stream), "k is one");
    launch(suite, function, stream, 3);
    EXPECT_OK(normStreamSynchronize(suite->device, stream));
  }
  launch(suite, function, stream, 2);
  normFunctionDestroy(function);
  EXPECT_ASSERT(normDeviceRead(suite->device, stream, suite->host, suite->x, 4), "k is two");
  for (int i = 1; i <= 3; i++)
    EXPECT(holds(suite, stream, i, FORWARDS));
  return NULL;
}

static const char *assertsInGraphs(const Suite *suite) {
  NormDevice *device = suite->device;
  if (!normDeviceHasGraphs(device))
    return "the device has no graphs";
  NormFunction *function = withAsserts(suite);
  NormStream stream = suite->streams[0];
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamBeginCapture(device, stream));
  launch(suite, function, stream, 2);
  EXPECT_OK(normStreamEndCapture(device, stream, &graph));
  normFunctionDestroy(function);
  for (int replay = 0; replay < 3; replay++) {
    EXPECT_OK(normStreamSynchronize(device, stream));
    EXPECT_OK(normGraphLaunch(device, graph, stream));
    EXPECT_ASSERT(normStreamSynchronize(device, stream), "k is two");
  }
  EXPECT(holds(suite, stream, 2, FORWARDS));
  normGraphDestroy(device, graph);
  return NULL;
}

static const char *timing(const Suite *suite) {
  double copy = 0;
  if (!normDeviceHasGraphs(suite->device)) {
    EXPECT_ERROR(normDeviceTimeCopy(suite->device, 64, &copy), NORM_UNAVAILABLE, "cannot time");
    return "the device cannot time kernels";
  }
  NormFunction *function = justInTime(suite, reverseSource);
  NormTiming call = {.structSize = sizeof call};
  EXPECT_OK(normFunctionTime(function, ARGUMENTS(suite, 0, 4096), &call));
  EXPECT_OK(normDeviceTimeCopy(suite->device, call.bytes, &copy));
  EXPECT(call.bytes == 32768 && copy > 0.1 && call.microseconds > 0.1 && call.microseconds < 1000);
  EXPECT(holds(suite, NULL, 0, NOTHING));
  normFunctionDestroy(function);
  return NULL;
}

static const char *tensorsOnAnotherDevice(const Suite *suite) {
  const NormDeviceInfo *info = normDeviceGetInfo(suite->device);
  if (info->kind == NORM_DEVICE_KIND_SIMULATOR)
    return "there is one device";
  char name[32];
  (void)snprintf(name, sizeof name, "%.*s:%d", (int)strcspn(info->name, ":"), info->name,
                 !info->ordinal);
  NormDevice *probe = NULL;
  normStatusDestroy(normDeviceOpen(name, &probe));
  if (!probe)
    return "there is one device";
  Suite other = {.deviceName = name};
  suiteOpen(&other);
  NormFunction *function = justInTime(suite, reverseSource);
  launch(&other, function, other.streams[0], 1);
  EXPECT(holds(&other, other.streams[0], 1, BACKWARDS));
  normFunctionDestroy(function);
  suiteClose(&other);
  normDeviceRelease(probe);
  return NULL;
}

// The library is loaded and has parsed a program, but no device is open yet.
static void childCanLaunch(Suite *suite) {
  NormProgram *program = NULL;
  EXPECT_OK(normProgramCreate(addSource, strlen(addSource), NULL, &program));
  normProgramRelease(program);
  pid_t child = fork();
  if (child == 0) {
    suiteOpen(suite);
    runOnce(suite, addSource, FORWARDS);
    suiteClose(suite);
    _Exit(0);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    const char *(*run)(const Suite *suite);
  } cases[] = {
      {"memory", memory},
      {"launches", launches},
      {"work outlives its function", workOutlivesItsFunction},
      {"the caller's workspace", callersWorkspace},
      {"two streams", twoStreams},
      {"threads share a stream", threadsShareAStream},
      {"graphs", graphs},
      {"a grid barrier on two streams", gridBarrier},
      {"a grid barrier in graphs", gridBarrierInGraphs},
      {"large local memory", largeLocalMemory},
      {"dependent launch", dependentLaunch},
      {"large clusters", largeClusters},
      {"bundles", bundles},
      {"asserts in graphs", assertsInGraphs},
      {"asserts", asserts},
      {"timing", timing},
      {"tensors on another device", tensorsOnAnotherDevice},
  };
  if (argc != 2) {
    (void)fputs("usage: norm-conformance cuda[:N]|hip[:N]|sim[:TARGET]\n", stderr);
    return 2;
  }
  Suite suite = {.deviceName = argv[1]};
  childCanLaunch(&suite);
  puts("passed: a forked child launches");
  suiteOpen(&suite);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    clearOutputs(&suite);
    const char *reason = cases[i].run(&suite);
    printf("%s: %s%s%s\n", reason ? "skipped" : "passed", cases[i].name, reason ? ": " : "",
           reason ? reason : "");
  }
  suiteClose(&suite);
  return 0;
}
