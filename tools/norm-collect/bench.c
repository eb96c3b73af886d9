#include "tools/norm-collect/bench.h"

#include "tools/common/tool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A call that takes longer is timed by the host's clock, since a graph would repeat it 144 times.
static const double slowMicroseconds = 2000;

typedef struct Compiled {
  NormStatus status;
  NormFunction *function;
  NormPlan plan;
  double seconds;
} Compiled;

typedef struct Session {
  NormDevice *device;
  NormStream stream;
  const BenchOptions *options;
  const BenchCase *cases;
  Compiled *compiled;
  size_t count;
  atomic_size_t next;
} Session;

NormStatus benchAcceptAll(void *data, const NormTuneTensors *tensors) {
  (void)data;
  (void)tensors;
  return normStatusOk();
}

static bool isTuned(const BenchCase *item) {
  return !strcmp(item->how, "tuned");
}

static void compile(const Session *session, size_t index) {
  const BenchCase *item = &session->cases[index];
  Compiled *compiled = &session->compiled[index];
  NormTuneOptions tune = {.structSize = sizeof tune,
                          .budgetSeconds = session->options->tuneSeconds,
                          .check = benchAcceptAll};
  bool isPinned = !isTuned(item) && strcmp(item->how, "untuned") != 0;
  NormCompileOptions options = {.structSize = sizeof options,
                                .schedule = isPinned ? item->how : NULL,
                                .alwaysSpecialize = true,
                                .model = session->options->model,
                                .tune = isTuned(item) ? &tune : NULL};
  double start = toolNow();
  compiled->plan.structSize = sizeof compiled->plan;
  compiled->status =
      normFunctionCreateFromProgram(session->device, item->program, &options, &compiled->function);
  if (normStatusIsOk(compiled->status))
    compiled->status =
        normFunctionPlan(compiled->function, item->arguments, item->count, &compiled->plan);
  compiled->seconds = toolNow() - start + item->loadSeconds;
}

// A search wants the whole host and the device, so it waits for its turn.
static void *compileUntuned(void *data) {
  Session *session = data;
  for (size_t i; (i = session->next++) < session->count;)
    if (!isTuned(&session->cases[i]))
      compile(session, i);
  return NULL;
}

static void compileSideBySide(Session *session) {
  size_t jobs = (size_t)session->options->jobs;
  jobs = jobs < session->count ? jobs : session->count;
  pthread_t *threads = toolAllocateZeroed(jobs, sizeof(pthread_t));
  for (size_t i = 0; i < jobs; i++)
    if (pthread_create(&threads[i], NULL, compileUntuned, session))
      toolFail("cannot start a thread");
  for (size_t i = 0; i < jobs; i++)
    pthread_join(threads[i], NULL);
  free(threads);
}

static NormStatus timeOneCall(const Session *session, const BenchCase *item, NormFunction *function,
                              double *out_microseconds) {
  double start = toolNow();
  TOOL_TRY(normFunctionLaunch(function, session->stream, item->arguments, item->count));
  TOOL_TRY(normStreamSynchronize(session->device, session->stream));
  *out_microseconds = (toolNow() - start) * 1e6;
  return normStatusOk();
}

// The first call may also allocate, so a slow one is tried again.
static NormStatus timeCall(const Session *session, const BenchCase *item, NormFunction *function,
                           double *out_microseconds) {
  TOOL_TRY(timeOneCall(session, item, function, out_microseconds));
  if (*out_microseconds > slowMicroseconds)
    TOOL_TRY(timeOneCall(session, item, function, out_microseconds));
  if (*out_microseconds > slowMicroseconds)
    return normStatusOk();
  NormTiming timing = {.structSize = sizeof timing};
  TOOL_TRY(normFunctionTime(function, item->arguments, item->count, &timing));
  *out_microseconds = timing.microseconds;
  return normStatusOk();
}

static int64_t countBytes(const BenchCase *item) {
  int64_t bytes = 0;
  for (size_t i = 0; i < item->count; i++)
    if (item->arguments[i].rank != NORM_RANK_SCALAR)
      bytes += normArgumentGetSpanBytes(&item->arguments[i]);
  return bytes;
}

static NormResources largestResources(const NormPlan *plan) {
  NormResources most = {0};
  for (const NormResources *own = plan->resources; own < plan->resources + plan->kernelCount;
       own++) {
    most.registers = own->registers > most.registers ? own->registers : most.registers;
    most.spillBytes = own->spillBytes > most.spillBytes ? own->spillBytes : most.spillBytes;
  }
  return most;
}

static NormStatus timeAndPrint(const Session *session, const BenchCase *item,
                               const Compiled *compiled) {
  double microseconds = 0;
  double copy = 0;
  TOOL_TRY(timeCall(session, item, compiled->function, &microseconds));
  TOOL_TRY(normDeviceTimeCopy(session->device, countBytes(item), &copy));
  const NormPlan *plan = &compiled->plan;
  NormResources most = largestResources(plan);
  printf("%s\t%s\t%s\t%.3f\t%.3f\t%lld\t%.1f\t%zu\t%d\t%d\t%s\n", item->path, item->shape,
         item->how, microseconds, copy, (long long)countBytes(item), compiled->seconds * 1e3,
         plan->kernelCount, most.registers, most.spillBytes,
         normExecutableGetVariant(plan->executable, plan->variant)->schedule);
  return normStatusOk();
}

// False if the device is lost.
static bool runCase(const Session *session, size_t index) {
  const BenchCase *item = &session->cases[index];
  Compiled *compiled = &session->compiled[index];
  if (isTuned(item))
    compile(session, index);
  NormStatus status = compiled->status;
  compiled->status = normStatusOk();
  if (normStatusIsOk(status))
    status = timeAndPrint(session, item, compiled);
  bool isLost = normStatusGetCode(status) == NORM_DEVICE_ERROR;
  if (!toolReport(normStatusPrefix(status, "%s %s", item->path, item->how)))
    printf("%s\t%s\t%s\t0\t0\t0\t0\t0\t0\t0\tfailed\n", item->path, item->shape, item->how);
  toolFlushOutput();
  return !isLost;
}

bool benchRun(NormDevice *device, const BenchOptions *options, const BenchCase *cases,
              size_t count) {
  Session session = {.device = device,
                     .options = options,
                     .cases = cases,
                     .compiled = toolAllocateZeroed(count, sizeof(Compiled)),
                     .count = count};
  toolRequire(normStreamCreate(device, &session.stream));
  compileSideBySide(&session);
  puts("file\tshape\thow\tus\tcopy_us\tbytes\tcompile_ms\tkernels\tregisters\tspill_"
       "bytes\tschedule");
  bool isAlive = true;
  for (size_t i = 0; isAlive && i < count && toolNow() < options->deadline; i++)
    isAlive = runCase(&session, i);
  for (size_t i = 0; i < count; i++) {
    normStatusDestroy(session.compiled[i].status);
    normFunctionDestroy(session.compiled[i].function);
  }
  normStreamDestroy(device, session.stream);
  free(session.compiled);
  return isAlive;
}
