// A writer that is killed, a device with no memory left, and the errors that end a process's use of
// a device.
#include "test/runtime/fixtures.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static NormStatus store(NormCache *cache, NormDevice *device, const char *schedule) {
  NormExecutable *executable = executableOf((Recipe){.schedule = schedule, .tuned = true});
  NormStatus status = normCacheStore(cache, device, "key", 3, executable);
  normExecutableRelease(executable);
  return status;
}

static void expectStored(NormCache *cache, NormDevice *device, const char *schedule) {
  NormExecutable *found = normCacheFind(cache, device, "key", 3, NULL, NULL, 0);
  EXPECT(found);
  EXPECT_TEXT(normExecutableGetVariant(found, 0)->schedule, schedule);
  normExecutableRelease(found);
}

// The limit on a file's size ends the child with a signal, at an exact byte of its write.
static void dieWhileStoring(NormCache *cache, NormDevice *device, rlim_t bytes) {
  pid_t child = fork();
  if (child == 0) {
    EXPECT(prctl(PR_SET_DUMPABLE, 0) == 0 && signal(SIGXFSZ, SIG_DFL) != SIG_ERR);
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) == 0);
    normStatusDestroy(store(cache, device, "new"));
    _Exit(0);
  }
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child);
  EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
}

static void countWhole(const NormCacheEntry *entry, void *count) {
  EXPECT(entry->executable);
  ++*(int *)count;
}

static void aKilledWriterLosesNothing(NormDevice *device) {
  char folder[] = "/tmp/norm-faults-XXXXXX";
  NormCache *cache = NULL;
  EXPECT(mkdtemp(folder) && chdir(folder) == 0);
  EXPECT_OK(normCacheOpen(&(NormCacheOptions){sizeof(NormCacheOptions), folder, 0}, &cache));
  EXPECT_OK(store(cache, device, "old"));
  for (rlim_t bytes = 0; bytes < 200; bytes += 13) {
    dieWhileStoring(cache, device, bytes);
    expectStored(cache, device, "old");
  }
  int count = 0;
  EXPECT_OK(normCacheList(cache, countWhole, &count));
  EXPECT(count == 1);
  EXPECT_OK(store(cache, device, "new"));
  expectStored(cache, device, "new");
  EXPECT_OK(normCacheClear(cache));
  EXPECT(unlink("v1/size") == 0 && rmdir("v1") == 0 && rmdir(folder) == 0);
  normCacheRelease(cache);
}

static void aLaunchSucceedsOnceThereIsMemory(NormDevice *device) {
  int32_t *pair = allocatePair(device);
  NormFunction *function = functionOf(device, executableOf((Recipe){.workspace = "N"}));
  size_t usual = standIn.largestAllocation;
  standIn.largestAllocation = 0;
  EXPECT_ERROR(normFunctionLaunch(function, NULL, ADD_ARGUMENTS(pair, 64)), NORM_OUT_OF_MEMORY,
               "free some of the device's memory");
  standIn.largestAllocation = usual;
  int32_t y = 0;
  EXPECT_OK(normFunctionLaunch(function, NULL, ADD_ARGUMENTS(pair, 64)));
  EXPECT_OK(normDeviceRead(device, NULL, &y, pair + CAPACITY, sizeof y));
  EXPECT(y == 7);
  normFunctionDestroy(function);
  normDeviceFree(device, pair);
}

// A candidate's text is the size of its workspace.
static NormStatus proposeWorkspaces(void *userData, NormTrials *trials) {
  (void)userData;
  normTrialsAdd(trials, "1000000000000");
  normTrialsAdd(trials, "64");
  return normStatusOk();
}

static NormStatus compileWithWorkspace(void *userData, const char *candidate,
                                       NormExecutable **out_executable) {
  (void)userData;
  *out_executable = executableOf((Recipe){.schedule = candidate, .workspace = candidate});
  return normStatusOk();
}

static NormStatus acceptAny(void *userData, const NormTuneTensors *tensors) {
  (void)userData, (void)tensors;
  return normStatusOk();
}

static void tuningGoesOnWhenMemoryIsShort(NormDevice *device) {
  int32_t *pair = allocatePair(device);
  NormExecutable *interface = emptyExecutable("add");
  NormCompileRequest request = {.device = device, .arguments = ADD_ARGUMENTS(pair, 64)};
  NormSearch search = {sizeof search, normExecutableGetSignature(interface), proposeWorkspaces,
                       compileWithWorkspace, .check = acceptAny};
  NormExecutable *winner = NULL;
  size_t usual = standIn.largestAllocation;
  standIn.largestAllocation = 1 << 20;
  EXPECT_OK(normTune(&request, &search, NULL, &winner));
  EXPECT_TEXT(normExecutableGetVariant(winner, 0)->schedule, "64");
  normExecutableRelease(winner);
  standIn.largestAllocation = 0;
  EXPECT_ERROR(normTune(&request, &search, NULL, &winner), NORM_OUT_OF_MEMORY, "memory");
  standIn.largestAllocation = usual;
  normExecutableRelease(interface);
  normDeviceFree(device, pair);
}

static void lastingErrorsSaySo(NormDevice *device) {
  static const unsigned codes[] = {226, 700, 702, 710, 714, 716, 719, 721, 810, 911};
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
    standIn.fault = codes[i];
    EXPECT_ERROR(normStreamSynchronize(device, NULL), NORM_DEVICE_ERROR, "process must restart");
  }
  standIn.fault = 0;
}

static void aMismatchedDriverSaysSo(void) {
  NormDevice *device = NULL;
  standIn.initResult = 803;
  EXPECT_ERROR(normDeviceOpen("cuda", &device), NORM_DEVICE_ERROR, "install both from one release");
  standIn.initResult = 0;
}

int main(void) {
  NormDevice *device = openStandIn("cuda");
  aKilledWriterLosesNothing(device);
  aLaunchSucceedsOnceThereIsMemory(device);
  tuningGoesOnWhenMemoryIsShort(device);
  lastingErrorsSaySo(device);
  aMismatchedDriverSaysSo();
  normDeviceRelease(device);
  EXPECT(standIn.live == 0);
}
