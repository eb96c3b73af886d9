#include "runtime/launch/clusters.h"

#include <stdlib.h>

// What a narrower function compiles with. It goes before the wider one, whose data it borrows.
typedef struct Narrowing {
  NormFunction *wider;
  int maxCluster;
} Narrowing;

static bool fits(const Variant *variant, int maxCluster) {
  for (size_t i = 0; i < variant->kernels.count; i++)
    if (variant->kernels.items[i].cluster > maxCluster)
      return false;
  return true;
}

// The requirements come along even if no variant does.
static NormStatus keepFitting(const NormExecutable *source, int maxCluster,
                              NormExecutable **out_executable) {
  NormExecutable *kept = NULL;
  RETURN_IF_FAILED(executableCreateWith(source->name, source->signature, &kept));
  NormStatus status = executableCopyVariants(kept, source, 0, 0);
  for (size_t i = 0; i < source->variants.count && normStatusIsOk(status); i++)
    if (fits(&source->variants.items[i], maxCluster))
      status = executableCopyVariants(kept, source, i, i + 1);
  if (normStatusIsOk(status))
    *out_executable = kept;
  else
    normExecutableRelease(kept);
  return status;
}

static NormStatus askWider(const Narrowing *narrowing, CompileCallback compile,
                           NormCompileRequest request, NormExecutable **out_executable) {
  NormExecutable *compiled = NULL;
  NormFunction *wider = narrowing->wider;
  if (!request.maxCluster)
    request.maxCluster = narrowing->maxCluster;
  pthread_mutex_lock(&wider->compileLock);
  NormStatus status = compile(wider->options.userData, &request, &compiled);
  pthread_mutex_unlock(&wider->compileLock);
  if (normStatusIsOk(status) && compiled)
    status = keepFitting(compiled, narrowing->maxCluster, out_executable);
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
static Digest narrowKey(const NormFunctionOptions *wider, int maxCluster) {
  struct {
    Digest key;
    uint8_t maxCluster;
  } both = {digestSha256(wider->cacheKey, wider->cache ? wider->cacheKeyBytes : 0),
            (uint8_t)maxCluster};
  return digestSha256(&both, sizeof both);
}

static NormStatus createNarrower(NormFunction *wider, NormExecutable *executable, int maxCluster,
                                 NormFunction **out_narrower) {
  Narrowing *narrowing = malloc(sizeof *narrowing);
  if (!narrowing)
    return statusOutOfMemory();
  *narrowing = (Narrowing){wider, maxCluster};
  Digest key = narrowKey(&wider->options, maxCluster);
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

static NormStatus addNarrowerLocked(NormFunction *wider, int maxCluster) {
  if (findNarrower(wider))
    return normStatusOk();
  NormExecutable *executable = NULL;
  NormFunction *narrower = NULL;
  RETURN_IF_FAILED(keepFitting(wider->executable, maxCluster, &executable));
  NormStatus status = createNarrower(wider, executable, maxCluster, &narrower);
  normExecutableRelease(executable);
  if (narrower) {
    narrower->peer = wider->peer;
    wider->peer = narrower;
  }
  return status;
}

static NormStatus chooseNarrower(Call *call, int maxCluster) {
  NormFunction *wider = call->function;
  if (!findNarrower(wider)) {
    pthread_mutex_lock(&wider->loadLock);
    NormStatus status = addNarrowerLocked(wider, maxCluster);
    pthread_mutex_unlock(&wider->loadLock);
    RETURN_IF_FAILED(status);
  }
  call->function = findNarrower(wider);
  return functionChoose(call);
}

const NormKernelInfo *clustersFindUnfit(const Call *call) {
  const Choice *choice = call->choice;
  for (size_t i = 0; i < choice->variant->kernels.count; i++)
    if (choice->variant->kernels.items[i].cluster > 1 &&
        __atomic_load_n(&choice->resources[i].residentBlocks, __ATOMIC_RELAXED) ==
            NORM_NO_CLUSTER_FITS)
      return &choice->variant->kernels.items[i];
  return NULL;
}

NormStatus clustersNarrow(Call *call, const NormKernelInfo *kernel) {
  NormResources *resources =
      &call->choice->resources[kernel - call->choice->variant->kernels.items];
  NormStatus status = chooseNarrower(call, kernel->cluster - 1);
  if (normStatusIsOk(status))
    __atomic_store_n(&resources->residentBlocks, NORM_NO_CLUSTER_FITS, __ATOMIC_RELAXED);
  if (normStatusGetCode(status) != NORM_INVALID_ARGUMENT)
    return status;
  normStatusDestroy(status);
  return INVALID_ARGUMENT("%s cannot hold a cluster of %d blocks of '%s', and no variant with "
                          "smaller ones takes these arguments",
                          call->function->device->info.name, kernel->cluster, kernel->name);
}
