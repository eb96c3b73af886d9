// Sets up a launch and spreads its clusters over host threads. Whatever the threads do, the fault
// that is reported is that of the first cluster that has one. Only a race between two clusters may
// be found by either.
#include "lib/check/sim/machine.h"

#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum {
  IMPLICIT_ARGUMENT_BYTES = 256,
  MAX_WORKERS = 64,
  /// The instructions that make another host thread worth starting.
  INSTRUCTIONS_PER_WORKER = 20000,
};

static void addConstantRegion(Launch *launch, Arena *arena, const char *name, const void *bytes,
                              size_t size) {
  Region region = regionOfBytes(name, bytes, size, false);
  region.isConstant = true;
  ARRAY_PUSH(arena, launch->regions, region);
}

// A pointer to the start of a region remembers which.
static uint64_t tagPointer(const Launch *launch, uint64_t address) {
  for (size_t i = 0; i < launch->regions.count; i++)
    if (launch->regions.items[i].base == address)
      return address | (uint64_t)(i + 1) << POINTER_TAG_SHIFT;
  return address;
}

// The start of code object version 5's hidden arguments: block counts, then block sizes.
static void addImplicitArguments(Launch *launch, Arena *arena) {
  uint8_t *bytes = ARENA_NEW(arena, uint8_t, IMPLICIT_ARGUMENT_BYTES);
  const uint16_t sizes[] = {(uint16_t)launch->threads, 1, 1};
  memcpy(bytes, launch->grid, sizeof launch->grid);
  memcpy(bytes + sizeof launch->grid, sizes, sizeof sizes);
  addConstantRegion(launch, arena, "the implicit arguments", bytes, IMPLICIT_ARGUMENT_BYTES);
  launch->implicitArguments = tagPointer(launch, (uintptr_t)bytes);
}

static void addRegions(Launch *launch, const NormDispatch *dispatch, Arena *arena) {
  for (size_t i = 0; i < launch->program->constants.count; i++) {
    const ProgramConstant *constant = &launch->program->constants.items[i];
    addConstantRegion(launch, arena, constant->name, constant->bytes, constant->size);
  }
  addImplicitArguments(launch, arena);
  size_t inputs = dispatch->signature ? normSignatureGetInputCount(dispatch->signature) : 0;
  for (size_t i = 0; dispatch->signature && i < dispatch->argumentCount; i++) {
    const char *name = normSignatureGetParameter(dispatch->signature, i)->name;
    if (dispatch->arguments[i].rank != NORM_RANK_SCALAR)
      ARRAY_PUSH(arena, launch->regions,
                 regionOfTensor(name, &dispatch->arguments[i], i >= inputs));
  }
  ARRAY_PUSH(arena, launch->regions,
             regionOfBytes("the workspace", dispatch->workspace, dispatch->workspaceBytes, true));
  if (dispatch->counters)
    ARRAY_PUSH(arena, launch->regions,
               regionOfBytes("the counters", dispatch->counters, NORM_COUNTER_BYTES, true));
  // Threads may race for the failure record, so it comes after the history.
  launch->history = historyCreate(launch, arena);
  if (dispatch->failureRecord)
    ARRAY_PUSH(arena, launch->regions,
               regionOfBytes("the failure record", dispatch->failureRecord,
                             sizeof(NormFailureRecord), true));
}

static void spreadUniforms(Launch *launch, const NormDispatch *dispatch, Arena *arena) {
  const Program *program = launch->program;
  launch->uniforms = ARENA_NEW(arena, uint64_t, program->uniforms.count * launch->lanes);
  for (size_t i = 0; i < program->uniforms.count; i++) {
    uint64_t value = program->uniforms.items[i];
    if (i < program->parameters.count) {
      value = dispatch->slots[i] & program->parameters.items[i].mask;
      value = program->parameters.items[i].isPointer ? tagPointer(launch, value) : value;
    }
    for (size_t lane = 0; lane < launch->lanes; lane++)
      launch->uniforms[i * launch->lanes + lane] = value;
  }
}

static bool prepare(Launch *launch, const NormDispatch *dispatch, Arena *arena) {
  jmp_buf escape;
  arena->onExhausted = &escape;
  if (setjmp(escape)) {
    arena->onExhausted = NULL;
    return false;
  }
  addRegions(launch, dispatch, arena);
  spreadUniforms(launch, dispatch, arena);
  arena->onExhausted = NULL;
  return true;
}

// Host threads

typedef struct Queue {
  const Launch *launch;
  _Atomic uint64_t next;
  _Atomic uint64_t end; ///< The cluster count, or the number of the first that has a fault.
  pthread_mutex_t faultLock;
  NormStatus fault;
} Queue;

static void keepFault(Queue *queue, uint64_t number, NormStatus fault) {
  pthread_mutex_lock(&queue->faultLock);
  if (number < queue->end) {
    queue->end = number;
    normStatusDestroy(queue->fault);
    queue->fault = fault;
  } else {
    normStatusDestroy(fault);
  }
  pthread_mutex_unlock(&queue->faultLock);
}

/// The clusters that one host thread holds at once.
typedef struct Residents {
  Worker worker;
  ARRAY(Cluster *) clusters;
} Residents;

// These three return the cluster that has a fault, or NULL.

static Cluster *runUntilStill(const Residents *residents) {
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t i = 0; i < residents->clusters.count; i++)
      if (!clusterStep(residents->clusters.items[i], &moved))
        return residents->clusters.items[i];
  }
  return NULL;
}

static Cluster *findAbsent(const Residents *residents) {
  Cluster **clusters = residents->clusters.items, *leader = clusters[0];
  for (size_t i = 0; i < residents->clusters.count; i++)
    leader = clusters[i]->gridWaits > leader->gridWaits ? clusters[i] : leader;
  for (size_t i = 0; i < residents->clusters.count; i++)
    if (!clusterCheckGridBarrier(clusters[i], leader))
      return clusters[i];
  return NULL;
}

static Cluster *runTogether(const Residents *residents, uint64_t first) {
  Cluster **clusters = residents->clusters.items;
  for (size_t i = 0; i < residents->clusters.count; i++)
    clusterStart(clusters[i], first + i);
  Cluster *faulty = runUntilStill(residents);
  faulty = faulty ? faulty : findAbsent(residents);
  for (size_t i = 0; !faulty && i < residents->clusters.count; i++)
    faulty = clusterFinish(clusters[i]) ? NULL : clusters[i];
  return faulty;
}

static void runQueue(Queue *queue, Residents *residents) {
  jmp_buf escape;
  Worker *worker = &residents->worker;
  worker->arena.onExhausted = &escape;
  if (setjmp(escape)) {
    worker->arena.onExhausted = NULL;
    keepFault(queue, 0, statusOutOfMemory());
    return;
  }
  uint64_t count = queue->launch->isCooperative ? queue->end : 1;
  for (uint64_t i = 0; i < count; i++)
    ARRAY_PUSH(&worker->arena, residents->clusters, clusterCreate(queue->launch, worker));
  for (uint64_t first; (first = atomic_fetch_add(&queue->next, count)) < queue->end;) {
    Cluster *faulty = runTogether(residents, first);
    if (faulty)
      keepFault(queue, first, faulty->fault);
  }
  worker->arena.onExhausted = NULL;
}

static void *work(void *queue) {
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  Residents residents = {0};
  runQueue(queue, &residents);
  for (size_t i = 0; i < residents.clusters.count; i++)
    clusterRelease(residents.clusters.items[i]);
  arenaDestroy(&residents.worker.arena);
  fesetenv(&callers);
  return NULL;
}

// Atomics and prints happen in one order, which is the same in every run.
static size_t countWorkers(const Launch *launch, uint64_t clusters) {
  if (launch->program->hasAtomics || launch->program->prints || launch->isCooperative)
    return 1;
  cpu_set_t cpus;
  double count = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : CPU_COUNT(&cpus);
  double useful = (double)clusters * launch->clusterSize * launch->warpsPerBlock *
                  (double)launch->program->code.count / INSTRUCTIONS_PER_WORKER;
  return (size_t)fmax(1, fmin(fmin(count, MAX_WORKERS), fmin(useful, (double)clusters)));
}

static NormStatus runClusters(const Launch *launch) {
  const uint32_t *grid = launch->grid;
  uint64_t clusters = (uint64_t)(grid[0] / launch->clusterSize) * grid[1] * grid[2];
  Queue queue = {.launch = launch, .end = clusters, .faultLock = PTHREAD_MUTEX_INITIALIZER};
  pthread_t helpers[MAX_WORKERS];
  size_t started = 0, wanted = countWorkers(launch, clusters) - 1;
  while (started < wanted && !pthread_create(&helpers[started], NULL, work, &queue))
    started++;
  work(&queue);
  while (started)
    pthread_join(helpers[--started], NULL);
  return queue.fault;
}

// What a driver would refuse.
static NormStatus checkGeometry(const Launch *launch, const NormDispatch *dispatch) {
  const Program *program = launch->program;
  const Chip *chip = program->chip;
  if (dispatch->slotCount != program->parameters.count)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "kernel @%s takes %zu arguments, but is given %zu", program->name,
                            program->parameters.count, dispatch->slotCount);
  if (!launch->threads || launch->threads > (unsigned)chip->maxThreadsPerBlock ||
      launch->clusterSize > (unsigned)chip->maxClusterSize ||
      launch->localBytes > (size_t)chip->maxLocalBytes)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "kernel @%s does not fit %s: it has %u threads, %zu bytes of local "
                            "memory and clusters of %u",
                            program->name, chip->name, launch->threads, launch->localBytes,
                            launch->clusterSize);
  return normStatusOk();
}

static NormStatus checkResidency(const Launch *launch) {
  const Program *program = launch->program;
  const Chip *chip = program->chip;
  double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
  int resident =
      chip->processors * chipResidentBlocks(chip, (int)launch->threads, 0, (int)launch->localBytes);
  if (!launch->isCooperative || blocks <= resident)
    return normStatusOk();
  return normStatusCreate(
      NORM_DOES_NOT_FIT,
      "kernel @%s has %.0f blocks that wait for each other, but %s holds %d at once", program->name,
      blocks, chip->name, resident);
}

static NormStatus checkCounters(const Launch *launch) {
  for (size_t i = 0; launch->counters && i < NORM_COUNTER_BYTES / sizeof(uint32_t); i++)
    if (launch->counters[i])
      return normStatusCreate(
          NORM_DEVICE_ERROR, "kernel @%s leaves counter %zu at %" PRIu32 ", but must leave it at 0",
          launch->program->name, i, launch->counters[i]);
  return normStatusOk();
}

NormStatus launchRun(const Program *program, const NormDispatch *dispatch) {
  const NormKernelInfo *info = dispatch->info;
  int lanes = program->chip->lanes;
  Launch launch = {.program = program,
                   .lanes = (size_t)lanes,
                   .threads = (unsigned)info->threads,
                   .warpsPerBlock = ((unsigned)info->threads - 1) / (unsigned)lanes + 1,
                   .clusterSize = info->cluster > 1 ? (unsigned)info->cluster : 1,
                   .grid = {dispatch->grid[0], dispatch->grid[1], dispatch->grid[2]},
                   .localBytes = program->staticLocalBytes + (uint32_t)info->dynamicLocalBytes,
                   .isDependent = info->dependentLaunch,
                   .isCooperative = info->cooperative,
                   .counters = dispatch->counters};
  RETURN_IF_FAILED(checkGeometry(&launch, dispatch));
  RETURN_IF_FAILED(checkResidency(&launch));
  Arena arena = {0};
  NormStatus status =
      prepare(&launch, dispatch, &arena) ? runClusters(&launch) : statusOutOfMemory();
  arenaDestroy(&arena);
  return normStatusIsOk(status) ? checkCounters(&launch) : status;
}
