#include "runtime/launch/room.h"

#include "lib/support/integer.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct Room {
  int maxCluster; // 0 for any
  bool refusesCooperative;
} Room;

// What a narrower function compiles with. It goes before the wider one, whose data it borrows.
typedef struct Narrowing {
  NormFunction *wider;
  Room room;
} Narrowing;

static bool fits(const Variant *variant, Room room) {
  for (size_t i = 0; i < variant->kernels.count; i++) {
    const NormKernelInfo *kernel = &variant->kernels.items[i];
    if ((room.maxCluster && kernel->cluster > room.maxCluster) ||
        (room.refusesCooperative && kernel->cooperative))
      return false;
  }
  return true;
}

// The requirements come along even if no variant does.
static NormStatus keepFitting(const NormExecutable *source, Room room,
                              NormExecutable **out_executable) {
  RETURN_IF_FAILED(executableCreateWith(source->name, source->signature, out_executable));
  NormStatus status = executableCopyVariants(*out_executable, source, 0, 0);
  for (size_t i = 0; i < source->variants.count && normStatusIsOk(status); i++)
    if (fits(&source->variants.items[i], room))
      status = executableCopyVariants(*out_executable, source, i, i + 1);
  return executableFinish(status, out_executable);
}

static NormStatus askWider(const Narrowing *narrowing, CompileCallback compile,
                           NormCompileRequest request, NormExecutable **out_executable) {
  NormExecutable *compiled = NULL;
  NormFunction *wider = narrowing->wider;
  if (!request.maxCluster)
    request.maxCluster = narrowing->room.maxCluster;
  request.refusesCooperative |= narrowing->room.refusesCooperative;
  pthread_mutex_lock(&wider->compileLock);
  NormStatus status = compile(wider->options.userData, &request, &compiled);
  pthread_mutex_unlock(&wider->compileLock);
  if (normStatusIsOk(status) && compiled)
    status = keepFitting(compiled, narrowing->room, out_executable);
  normExecutableRelease(compiled);
  return status;
}

static NormStatus compileNarrowly(void *userData, const NormCompileRequest *request,
                                  NormExecutable **out_executable) {
  const Narrowing *narrowing = userData;
  return askWider(narrowing, narrowing->wider->options.compile, *request, out_executable);
}

static NormStatus compileRangeNarrowly(void *userData, const NormCompileRequest *request,
                                       NormExecutable **out_executable) {
  const Narrowing *narrowing = userData;
  return askWider(narrowing, narrowing->wider->hooks.compileRange, *request, out_executable);
}

// A key of its own keeps its kernels from a process that has the whole device.
static Digest narrowKey(const NormFunctionOptions *wider, Room room) {
  struct {
    Digest key;
    uint8_t maxCluster, refusesCooperative;
  } both = {digestSha256(wider->cacheKey, wider->cache ? wider->cacheKeyBytes : 0),
            (uint8_t)room.maxCluster, room.refusesCooperative};
  return digestSha256(&both, sizeof both);
}

static NormStatus createNarrower(NormFunction *wider, NormExecutable *executable, Room room,
                                 NormFunction **out_narrower) {
  Narrowing *narrowing = malloc(sizeof *narrowing);
  if (!narrowing)
    return statusOutOfMemory();
  *narrowing = (Narrowing){wider, room};
  Digest key = narrowKey(&wider->options, room);
  NormFunctionOptions options = {.structSize = sizeof options,
                                 .compile = wider->options.compile ? compileNarrowly : NULL,
                                 .destroyUserData = free,
                                 .userData = narrowing,
                                 .cache = wider->options.cache,
                                 .cacheKey = key.digits,
                                 .cacheKeyBytes = DIGEST_DIGITS};
  CompilerHooks hooks = {.compileRange = wider->hooks.compileRange ? compileRangeNarrowly : NULL};
  return functionCreateWithHooks(wider->device, executable, &options, hooks, out_narrower);
}

// It follows the wider function among its peers, where a search by device never comes to it.
static NormFunction *findNarrower(const NormFunction *wider) {
  NormFunction *function = wider->peer;
  while (function && function->device != wider->device)
    function = function->peer;
  return function;
}

static NormStatus addNarrowerLocked(NormFunction *wider, Room room) {
  if (findNarrower(wider))
    return normStatusOk();
  NormExecutable *executable = NULL;
  NormFunction *narrower = NULL;
  RETURN_IF_FAILED(keepFitting(wider->executable, room, &executable));
  NormStatus status = createNarrower(wider, executable, room, &narrower);
  normExecutableRelease(executable);
  if (narrower) {
    narrower->peer = wider->peer;
    wider->peer = narrower;
  }
  return status;
}

static NormStatus chooseNarrower(Call *call, Room room) {
  NormFunction *wider = call->function;
  if (!findNarrower(wider)) {
    pthread_mutex_lock(&wider->loadLock);
    NormStatus status = addNarrowerLocked(wider, room);
    pthread_mutex_unlock(&wider->loadLock);
    RETURN_IF_FAILED(status);
  }
  call->function = findNarrower(wider);
  return functionChoose(call);
}

// A grid that cannot be computed has none: the launch reports it.
static int64_t countBlocks(const Call *call, const Launch *launch) {
  int64_t blocks = 1;
  for (int axis = 0; axis < 3; axis++) {
    int64_t count = 0;
    if (!formulaEvaluate(&launch->grid[axis], call->environment.slots, &count) || count <= 0)
      return 0;
    if (__builtin_mul_overflow(blocks, count, &blocks))
      blocks = INT64_MAX;
  }
  return blocks;
}

static bool isUnfit(const Call *call, const Launch *launch) {
  const NormKernelInfo *kernel = &call->choice->variant->kernels.items[launch->kernel];
  int32_t resident =
      __atomic_load_n(&call->choice->resources[launch->kernel].residentBlocks, __ATOMIC_RELAXED);
  if (kernel->cooperative)
    return resident && countBlocks(call, launch) > maxInt(resident, 0);
  return kernel->cluster > 1 && resident == NORM_NO_CLUSTER_FITS;
}

const Launch *roomFindUnfit(const Call *call) {
  const Variant *variant = call->choice->variant;
  for (size_t i = 0; i < variant->launches.count; i++)
    if (isUnfit(call, &variant->launches.items[i]))
      return &variant->launches.items[i];
  return NULL;
}

static NormStatus reportUnfit(const Call *call, const NormKernelInfo *kernel, int64_t blocks) {
  const char *device = call->function->device->info.name;
  if (kernel->cooperative)
    return INVALID_ARGUMENT("%s cannot start all %" PRId64
                            " blocks of '%s' together, and no variant "
                            "without a grid barrier takes these arguments",
                            device, blocks, kernel->name);
  return INVALID_ARGUMENT("%s cannot hold a cluster of %d blocks of '%s', and no variant with "
                          "smaller ones takes these arguments",
                          device, kernel->cluster, kernel->name);
}

NormStatus roomNarrow(Call *call, const Launch *launch) {
  const NormKernelInfo *kernel = &call->choice->variant->kernels.items[launch->kernel];
  int32_t *resident = &call->choice->resources[launch->kernel].residentBlocks;
  int64_t blocks = countBlocks(call, launch);
  bool isNews = !isUnfit(call, launch);
  int32_t fewer = kernel->cooperative && blocks > 1 ? (int32_t)minInt(blocks - 1, INT32_MAX)
                                                    : NORM_NO_CLUSTER_FITS;
  NormStatus status = chooseNarrower(call, (Room){kernel->cluster - 1, kernel->cooperative});
  if (normStatusIsOk(status) && isNews)
    __atomic_store_n(resident, fewer, __ATOMIC_RELAXED);
  if (normStatusGetCode(status) != NORM_INVALID_ARGUMENT)
    return status;
  normStatusDestroy(status);
  return reportUnfit(call, kernel, blocks);
}
