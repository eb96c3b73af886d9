// The tuner on the stand-in driver. A candidate is a script, "<behaviour> <microseconds>", that
// decides how it compiles, loads and runs.

#include "test/runtime/fixtures.h"

#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 64, ADDEND = 7, MOST_TRIALS = 16 };

typedef struct Script {
  const char *signature;
  const char *rounds[2][MOST_TRIALS];
  NormTuneOptions options;
  NormCache *cache;

  NormDevice *device;
  int32_t *pair;
  int round;
  atomic_int compiling;
  atomic_bool overlapped;
  int searches;
  char log[2048];
} Script;

static bool startsWith(const char *text, const char *prefix) {
  return !strncmp(text, prefix, strlen(prefix));
}

static NormStatus propose(void *data, NormTrials *trials) {
  Script *script = data;
  int round = script->round++;
  for (int i = 0; round < 2 && script->rounds[round][i]; i++)
    normTrialsAdd(trials, script->rounds[round][i]);
  return normStatusOk();
}

static NormExecutable *build(const Script *script, const char *candidate) {
  const char *code = startsWith(candidate, "unloadable") ? "invalid" : "scripted_kernel";
  const char *behaviour = startsWith(candidate, "fault")     ? "1"
                          : startsWith(candidate, "idle")    ? "2"
                          : startsWith(candidate, "vandal")  ? "3"
                          : startsWith(candidate, "deceive") ? "4"
                                                             : "0";
  NormExecutable *executable = NULL;
  EXPECT_OK(normExecutableCreate("add", script->signature, &executable));
  NormVariantInfo variant = {sizeof variant,
                             .target = "sm_90",
                             .workspace = startsWith(candidate, "greedy") ? "1099511627776" : NULL,
                             .schedule = candidate,
                             .format = NORM_CODE_PTX,
                             .code = code,
                             .codeBytes = strlen(code)};
  NormKernelInfo kernel = {sizeof kernel, .name = "scripted_kernel", .threads = 64};
  NormLaunchInfo launch = {sizeof launch,
                           "scripted_kernel",
                           {"1", startsWith(candidate, "unlaunchable") ? "70000" : "1"},
                           (const char *[]){"y", "x", "N",
                                            startsWith(candidate, "wrong") ? "0" : "k", behaviour,
                                            strchr(candidate, ' ') + 1},
                           6};
  EXPECT_OK(normExecutableAddVariant(executable, &variant));
  EXPECT_OK(normExecutableAddKernel(executable, &kernel));
  EXPECT_OK(normExecutableAddLaunch(executable, &launch));
  return executable;
}

static NormStatus compile(void *data, const char *candidate, NormExecutable **out_executable) {
  Script *script = data;
  if (script->compiling++)
    script->overlapped = true;
  usleep(startsWith(candidate, "slow") ? 100000 : 0);
  script->compiling--;
  if (startsWith(candidate, "huge"))
    return normStatusCreate(NORM_DOES_NOT_FIT, "too large");
  if (startsWith(candidate, "broken"))
    return normStatusCreate(NORM_INTERNAL, "ptxas failed");
  *out_executable = build(script, candidate);
  return normStatusOk();
}

// The caller's x is 0, 1, 2 and so on, and the tuner's is a copy.
static NormStatus check(void *data, const NormTuneTensors *tensors) {
  const Script *script = data;
  const int32_t *y = tensors->arguments[2].data;
  EXPECT(tensors->arguments[0].data != script->pair && y != script->pair + CAPACITY);
  for (int i = 0; i < COUNT; i++)
    if (y[i] != i + ADDEND)
      return normStatusCreate(NORM_CHECK_FAILED, "y[%d] is %d", i, y[i]);
  return normStatusOk();
}

static void observe(void *data, const NormTuneProgress *progress) {
  Script *script = data;
  const NormTrial *trial = progress->trial;
  size_t length = strlen(script->log);
  (void)snprintf(
      script->log + length, sizeof script->log - length, "%s: %s %.40s\n", trial->candidate,
      trial->retimed ? "retimed" : normTrialOutcomeGetName(trial->outcome), trial->reason);
}

static NormStatus tuneOrCompile(void *data, const NormCompileRequest *request,
                                NormExecutable **out_executable) {
  Script *script = data;
  if (request->capturing)
    return compile(script, script->rounds[0][0], out_executable);
  script->searches++;
  script->round = 0;
  script->options.structSize = sizeof script->options;
  script->options.observe = observe;
  script->options.userData = script;
  NormSignature *signature = NULL;
  EXPECT_OK(normSignatureParse(script->signature, &signature));
  NormSearch search = {sizeof search,   signature,          propose,
                       compile,         .check = check,     .userData = script,
                       .cacheKey = "k", .cacheKeyBytes = 1, .cache = script->cache};
  NormStatus status = normTune(request, &search, &script->options, out_executable);
  normSignatureDestroy(signature);
  return status;
}

static NormFunction *start(Script *script) {
  script->signature = script->signature ? script->signature : ADD_SIGNATURE;
  script->device = openStandIn("cuda");
  script->pair = allocatePair(script->device);
  for (int i = 0; i < COUNT; i++)
    script->pair[i] = i;
  NormExecutable *interface = NULL;
  EXPECT_OK(normExecutableCreate("add", script->signature, &interface));
  NormFunctionOptions options = {sizeof options,  tuneOrCompile,      .userData = script,
                                 .cacheKey = "k", .cacheKeyBytes = 1, .cache = script->cache,
                                 .tunes = true};
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreate(script->device, interface, &options, &function));
  normExecutableRelease(interface);
  return function;
}

static void finish(Script *script, NormFunction *function) {
  normFunctionDestroy(function);
  normDeviceFree(script->device, script->pair);
  normDeviceRelease(script->device);
  EXPECT(standIn.live == 0);
}

static void expectWinner(Script *script, const char *winner) {
  NormFunction *function = start(script);
  NormPlan plan = planOf(function, script->pair, COUNT);
  EXPECT_TEXT(scheduleOf(plan), winner);
  EXPECT(normExecutableGetVariant(plan.executable, plan.variant)->tuned);
  EXPECT(script->pair[1] == 1 && script->pair[CAPACITY] == 0);
  finish(script, function);
}

static void expectFailure(Script *script, NormStatusCode code, const char *message) {
  NormFunction *function = start(script);
  EXPECT_ERROR(normFunctionLaunch(function, NULL, ADD_ARGUMENTS(script->pair, COUNT)), code,
               message);
  if (!standIn.fault)
    finish(script, function);
}

#define EXPECT_LOGGED(script, text)                                                                \
  expectAt(strstr((script).log, text), __FILE__, __LINE__, text, (script).log)

static void everyLoserHasItsReason(void) {
  Script script = {.rounds = {{"huge 1", "broken 1", "unloadable 1", "unlaunchable 1", "greedy 1",
                               "wrong 1", "good 9"},
                              {"good 5", "idle 1", "good 9", "good 7"}}};
  expectWinner(&script, "good 5");
  EXPECT_LOGGED(script, "huge 1: does_not_fit too large");
  EXPECT_LOGGED(script, "broken 1: compile_failed ptxas failed");
  EXPECT_LOGGED(script, "unloadable 1: launch_failed cuda:0: ");
  EXPECT_LOGGED(script, "unlaunchable 1: launch_failed kernel 'scripted_kernel' needs 70000");
  EXPECT_LOGGED(script, "greedy 1: does_not_fit its workspace");
  EXPECT_LOGGED(script, "wrong 1: wrong y[0] is 0");
}

static void noCandidateGainsFromAnother(void) {
  Script script = {.rounds = {{"good 9", "idle 1", "vandal 1", "good 5"}}, .options.threads = 1};
  expectWinner(&script, "good 5");
  EXPECT_LOGGED(script, "idle 1: wrong y[0] is -1");
  EXPECT_LOGGED(script, "vandal 1: wrong");
}

static void agreementIsNotCorrectness(void) {
  Script script = {.rounds = {{"wrong 1", "wrong 2", "huge 1"}}};
  expectFailure(&script, NORM_CHECK_FAILED, "no candidate passed, of 3\n'wrong 1': wrong: y[0]");
}

static void closeRivalsAreTimedAgain(void) {
  Script script = {.rounds = {{"deceive 99", "good 100", "good 150"}}};
  expectWinner(&script, "good 100");
  EXPECT_LOGGED(script, "deceive 99: retimed");
  EXPECT(!strstr(script.log, "good 150: retimed"));
}

static void compilesInParallel(void) {
  Script script = {.rounds = {{"slow 3", "slow 2"}}, .options.threads = 2};
  expectWinner(&script, "slow 2");
  EXPECT(script.overlapped);
}

static void theBudgetWaitsForOneToPass(void) {
  Script script = {.rounds = {{"wrong 1", "good 9", "slow 1"}, {"good 2"}},
                   .options = {.budgetSeconds = 1e-9, .threads = 1}};
  expectWinner(&script, "good 9");
}

static void triesOnlyTheUsersList(void) {
  Script script = {
      .rounds = {{"good 1"}},
      .options = {.candidates = (const char *[]){"good 8", "good 6"}, .candidateCount = 2}};
  expectWinner(&script, "good 6");
}

// With room for 64 sets, for 3, and for just one.
static void updatesInPlaceOnce(size_t largestAllocation) {
  Script script = {.signature = "(x: i32[N], k: i32) -> (y: i32[N] in x)",
                   .rounds = {{"good 9", "wrong 1", "good 7", "good 5"}}};
  NormFunction *function = start(&script);
  size_t usual = standIn.largestAllocation;
  standIn.largestAllocation = largestAllocation;
  NormArgument x = vectorOf(script.pair, COUNT);
  EXPECT_OK(
      normFunctionLaunch(function, NULL, (NormArgument[]){x, normArgumentInteger(ADDEND), x}, 3));
  EXPECT_OK(normStreamSynchronize(script.device, NULL));
  standIn.largestAllocation = usual;
  EXPECT(script.pair[3] == 3 + ADDEND && standIn.last.slots[5] == 5);
  finish(&script, function);
}

static void saysWhenNothingFitsInMemory(void) {
  Script script = {.rounds = {{"good 9"}}};
  NormFunction *function = start(&script);
  size_t usual = standIn.largestAllocation;
  standIn.largestAllocation = 100;
  EXPECT_ERROR(normFunctionLaunch(function, NULL, ADD_ARGUMENTS(script.pair, COUNT)),
               NORM_OUT_OF_MEMORY, "the tuner's buffers");
  standIn.largestAllocation = usual;
  finish(&script, function);
}

static void aCaptureGetsTheUntunedOne(void) {
  Script script = {.rounds = {{"good 9", "good 5"}}};
  NormFunction *function = start(&script);
  NormStream stream = NULL;
  NormGraph *graph = NULL;
  EXPECT_OK(normStreamCreate(script.device, &stream));
  EXPECT_OK(normStreamBeginCapture(script.device, stream));
  EXPECT_OK(normFunctionLaunch(function, stream, ADD_ARGUMENTS(script.pair, COUNT)));
  EXPECT_OK(normStreamEndCapture(script.device, stream, &graph));
  EXPECT(script.searches == 0 && standIn.last.slots[5] == 9);

  EXPECT_TEXT(scheduleOf(planOf(function, script.pair, COUNT)), "good 5");
  normFunctionDestroy(function);
  EXPECT_OK(normGraphLaunch(script.device, graph, stream));
  EXPECT_OK(normStreamSynchronize(script.device, stream));
  EXPECT(script.pair[CAPACITY + 3] == 3 + ADDEND);
  normGraphDestroy(script.device, graph);
  normStreamDestroy(script.device, stream);
  finish(&script, NULL);
}

// It runs before this process has used the driver, so that its children can.
static void aFaultIsNotTriedAgain(NormCache *cache) {
  for (int process = 0; process < 3; process++) {
    pid_t child = fork();
    Script script = {.rounds = {{"good 9", "fault 1", "good 5"}}, .cache = cache};
    if (child == 0 && process == 0) {
      expectFailure(&script, NORM_DEVICE_ERROR,
                    "'fault 1' faulted the device, so the process must restart");
      EXPECT_LOGGED(script, "fault 1: faulted");
    } else if (child == 0) {
      expectWinner(&script, "good 5");
      EXPECT(script.searches == (process == 1));
      EXPECT(process == 2 || strstr(script.log, "fault 1: skipped"));
    }
    if (child == 0)
      _exit(0);
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
  }
}

int main(void) {
  char directory[] = "/tmp/norm-tuner-XXXXXX";
  NormCache *cache = NULL;
  EXPECT_OK(normCacheOpen(
      &(NormCacheOptions){sizeof(NormCacheOptions), .directory = mkdtemp(directory)}, &cache));
  aFaultIsNotTriedAgain(cache);
  EXPECT_OK(normCacheClear(cache));
  normCacheRelease(cache);
  EXPECT(chdir(directory) == 0 && unlink("v1/size") == 0 && rmdir("v1") == 0 &&
         rmdir(directory) == 0);

  everyLoserHasItsReason();
  noCandidateGainsFromAnother();
  agreementIsNotCorrectness();
  closeRivalsAreTimedAgain();
  compilesInParallel();
  theBudgetWaitsForOneToPass();
  triesOnlyTheUsersList();
  updatesInPlaceOnce(1 << 20);
  updatesInPlaceOnce(1024);
  updatesInPlaceOnce(256);
  saysWhenNothingFitsInMemory();
  aCaptureGetsTheUntunedOne();
  return 0;
}
