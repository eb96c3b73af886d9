// One call, from its arguments to its kernel launches.

#include "lib/support/growable.h"
#include "lib/support/invariant.h"
#include "runtime/drivers/asserts.h"
#include "runtime/drivers/workspace.h"
#include "runtime/executable/overlap.h"
#include "runtime/launch/function.h"
#include "runtime/launch/room.h"

#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WORKSPACE_ALIGNMENT = 16 };

//===-- Preparing ------------------------------------------------------------------------------===

static const char *parameterName(const Call *call, size_t index) {
  return call->function->executable->signature->parameters[index].info.name;
}

static bool hostCanRead(void *memory) {
  char byte = 0;
  struct iovec to = {&byte, 1};
  struct iovec from = {memory, 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

// What a capture allocates is unknown to the driver until its graph runs, but the host cannot read
// it either.
static NormStatus refuseHostMemory(const Call *call, size_t index) {
  NormDevice *device = call->function->device;
  uint64_t capture = 0;
  RETURN_IF_FAILED(deviceGetCapture(device, call->stream, &capture));
  if (capture && !hostCanRead(call->arguments[index].data))
    return normStatusOk();
  return INVALID_ARGUMENT("'%s' is at %p, which is not memory that %s can reach",
                          parameterName(call, index), call->arguments[index].data,
                          device->info.name);
}

static NormStatus findOwner(const Call *call, int *out_ordinal) {
  const NormDevice *device = call->function->device;
  size_t witness = 0;
  *out_ordinal = NORM_LOCATION_ANY;
  for (size_t i = 0; device->table.locate && i < call->count; i++) {
    if (!call->environment.spans[i])
      continue;
    int ordinal = device->table.locate(device->self, call->arguments[i].data);
    if (ordinal == NORM_LOCATION_HOST)
      RETURN_IF_FAILED(refuseHostMemory(call, i));
    if (!device->table.openPeer || ordinal < 0 || ordinal == *out_ordinal)
      continue;
    if (*out_ordinal >= 0)
      return INVALID_ARGUMENT("'%s' is on device %d, but '%s' is on device %d",
                              parameterName(call, witness), *out_ordinal, parameterName(call, i),
                              ordinal);
    *out_ordinal = ordinal;
    witness = i;
  }
  return normStatusOk();
}

static NormStatus check(Call *call) {
  RETURN_IF_FAILED(
      executableBind(call->function->executable, call->arguments, call->count, &call->environment));
  int ordinal = NORM_LOCATION_ANY;
  RETURN_IF_FAILED(findOwner(call, &ordinal));
  NormFunction *owner = call->function;
  if (ordinal >= 0)
    RETURN_IF_FAILED(functionGetPeer(call->function, ordinal, &owner));
  call->function = owner;
  return normStatusOk();
}

static NormStatus evaluate(const Call *call, const Formula *formula, int64_t *out_value) {
  return signatureEvaluate(call->function->executable->signature, formula, &call->environment,
                           out_value);
}

// Settles on a variant that fits, from the one that was chosen.
static NormStatus settle(Call *call, bool *out_isNarrowed) {
  for (const Launch *unfit; (unfit = roomFindUnfit(call)); *out_isNarrowed = true)
    RETURN_IF_FAILED(roomNarrow(call, unfit));
  int64_t bytes = 0;
  RETURN_IF_FAILED(evaluate(call, &call->choice->variant->workspace, &bytes));
  if (bytes < 0)
    return INVALID_ARGUMENT("the workspace would have %" PRId64 " bytes", bytes);
  call->workspaceBytes = (size_t)bytes;
  return normStatusOk();
}

static NormStatus prepare(NormFunction *function, NormStream stream, const NormArgument *arguments,
                          size_t count, Call *out_call, bool *out_isNarrowed) {
  out_call->function = function;
  out_call->stream = stream;
  out_call->arguments = arguments;
  out_call->count = count;
  RETURN_IF_FAILED(normStatusPrefix(check(out_call), "'%s'", function->executable->name));
  RETURN_IF_FAILED(functionChoose(out_call));
  return settle(out_call, out_isNarrowed);
}

NormStatus callPrepare(NormFunction *function, NormStream stream, const NormArgument *arguments,
                       size_t count, Call *out_call) {
  bool isNarrowed = false;
  return prepare(function, stream, arguments, count, out_call, &isNarrowed);
}

//===-- Launching ------------------------------------------------------------------------------===

// Leaves the grid at 0 if the launch is to be skipped.
static NormStatus evaluateGrid(const Call *call, const Launch *launch, NormDispatch *dispatch) {
  const NormDeviceInfo *device = &call->function->device->info;
  const NormKernelInfo *kernel = dispatch->info;
  int64_t grid[3];
  for (int axis = 0; axis < 3; axis++)
    RETURN_IF_FAILED(evaluate(call, &launch->grid[axis], &grid[axis]));
  if (!grid[0] || !grid[1] || !grid[2])
    return normStatusOk();
  for (int axis = 0; axis < 3; axis++) {
    if (grid[axis] < 0 || grid[axis] > device->maxGrid[axis])
      return INVALID_ARGUMENT("kernel '%s' needs %" PRId64 " blocks along %c (%s), but %s allows 0 "
                              "to %" PRId64,
                              kernel->name, grid[axis], "xyz"[axis], launch->info.grid[axis],
                              device->name, device->maxGrid[axis]);
    dispatch->grid[axis] = (uint32_t)grid[axis];
  }
  if (kernel->cluster > 1 && grid[0] % kernel->cluster != 0)
    return INVALID_ARGUMENT("kernel '%s' has %" PRId64 " blocks along x (%s), which is not a "
                            "multiple of its cluster size %d",
                            kernel->name, grid[0], launch->info.grid[0], kernel->cluster);
  return normStatusOk();
}

// What the runtime gives a call's kernels besides its arguments.
typedef struct Extras {
  void *workspace, *counters;
  AssertTicket ticket;
} Extras;

static NormStatus evaluateArgument(const Call *call, const LaunchArgument *argument,
                                   const Extras *extras, int64_t *out_value) {
  if (argument->kind == ARGUMENT_FORMULA)
    return evaluate(call, &argument->formula, out_value);
  const uint64_t values[] = {[ARGUMENT_FAILURE_RECORD] = (uintptr_t)extras->ticket.record,
                             [ARGUMENT_FAILURE_TICKET] = extras->ticket.number,
                             [ARGUMENT_COUNTERS] = (uintptr_t)extras->counters};
  *out_value = (int64_t)values[argument->kind];
  return normStatusOk();
}

static NormStatus dispatchOne(const Call *call, const Launch *launch, const Extras *extras) {
  int64_t slots[NORM_MAX_KERNEL_ARGUMENTS];
  NormDispatch dispatch = {.kernel = call->choice->kernels[launch->kernel],
                           .info = &call->choice->variant->kernels.items[launch->kernel],
                           .slots = (const uint64_t *)slots,
                           .slotCount = launch->info.argumentCount,
                           .signature = call->function->executable->signature,
                           .arguments = call->arguments,
                           .argumentCount = call->count,
                           .workspace = extras->workspace,
                           .workspaceBytes = call->workspaceBytes,
                           .failureRecord = extras->ticket.record,
                           .counters = extras->counters};
  RETURN_IF_FAILED(evaluateGrid(call, launch, &dispatch));
  if (!dispatch.grid[0])
    return normStatusOk();
  for (size_t i = 0; i < dispatch.slotCount; i++)
    RETURN_IF_FAILED(evaluateArgument(call, &launch->arguments[i], extras, &slots[i]));
  NormDevice *device = call->function->device;
  return device->table.launch(device->self, call->stream, &dispatch);
}

// After a failure, `out_failed` is the index of the launch that had it.
static NormStatus dispatchAll(Call *call, const Extras *extras, size_t *out_failed) {
  INVARIANT(call->choice->loaded);
  const Variant *variant = call->choice->variant;
  call->environment.slots[SLOT_WORKSPACE] = (int64_t)(uintptr_t)extras->workspace;
  for (size_t i = 0; i < variant->launches.count; i++) {
    *out_failed = i;
    RETURN_IF_FAILED(dispatchOne(call, &variant->launches.items[i], extras));
  }
  return normStatusOk();
}

// Adds the counters of the stream or the capture, and its workspace if `extras` has none.
static NormStatus dispatchWithLease(Call *call, uint64_t capture, Extras extras,
                                    size_t *out_failed) {
  NormDevice *device = call->function->device;
  WorkspaceNeeds needs = {extras.workspace ? 0 : call->workspaceBytes,
                          call->choice->variant->hasCounters};
  WorkspaceLease lease;
  RETURN_IF_FAILED(workspaceAcquire(device, call->stream, capture, needs, &lease));
  extras.workspace = needs.bytes ? lease.memory : extras.workspace;
  extras.counters = lease.counters;
  NormStatus status = dispatchAll(call, &extras, out_failed);
  workspaceRelease(device, lease);
  return status;
}

// Timing and tuning come this way, and what their data does to an assert is nobody's error.
NormStatus callDispatch(Call *call, void *workspace) {
  NormDevice *device = call->function->device;
  Extras extras = {.workspace = workspace};
  uint64_t capture = 0;
  size_t failed = 0;
  if (call->choice->variant->hasAsserts)
    RETURN_IF_FAILED(assertsIssueIgnoredTicket(device, call->stream, &extras.ticket));
  if (call->choice->variant->hasCounters)
    RETURN_IF_FAILED(deviceGetCapture(device, call->stream, &capture));
  return dispatchWithLease(call, capture, extras, &failed);
}

//===-- The caller's launches ------------------------------------------------------------------===

static NormStatus checkWorkspace(const Call *call, void *workspace, size_t bytes) {
  if (!call->workspaceBytes)
    return normStatusOk();
  if (!workspace || bytes < call->workspaceBytes)
    return INVALID_ARGUMENT("the call needs a workspace of %zu bytes, but was given %zu",
                            call->workspaceBytes, workspace ? bytes : 0);
  if ((uintptr_t)workspace % WORKSPACE_ALIGNMENT)
    return INVALID_ARGUMENT("the workspace is at %p, but needs a multiple of %d", workspace,
                            WORKSPACE_ALIGNMENT);
  int64_t size = (int64_t)call->workspaceBytes;
  NormArgument view = normArgumentTensor(workspace, NORM_I8, 1, &size, NULL);
  for (size_t i = 0; i < call->count; i++)
    if (call->environment.spans[i] && overlapBetween(&view, &call->arguments[i]) != OVERLAP_NONE)
      return INVALID_ARGUMENT("the workspace overlaps '%s'", parameterName(call, i));
  return normStatusOk();
}

typedef struct GivenWorkspace {
  void *memory;
  size_t bytes;
} GivenWorkspace;

// With no workspace given, it takes the stream's or the capture's.
static NormStatus queue(Call *call, const GivenWorkspace *given, size_t *out_failed) {
  NormDevice *device = call->function->device;
  const Variant *variant = call->choice->variant;
  uint64_t capture = 0;
  Extras extras = {.workspace = given && call->workspaceBytes ? given->memory : NULL};
  if (given)
    RETURN_IF_FAILED(normStatusPrefix(checkWorkspace(call, given->memory, given->bytes), "'%s'",
                                      call->function->executable->name));
  RETURN_IF_FAILED(assertsTakeFailure(device));
  RETURN_IF_FAILED(deviceGetCapture(device, call->stream, &capture));
  if (capture)
    call->choice->captured = true;
  if (variant->hasAsserts)
    RETURN_IF_FAILED(
        assertsIssueTicket(device, call->stream, capture, &variant->asserts, &extras.ticket));
  return dispatchWithLease(call, capture, extras, out_failed);
}

static bool overwritesAnInput(const Call *call) {
  for (size_t i = 0; i < call->count; i++)
    if (call->function->executable->signature->parameters[i].info.overwrites >= 0)
      return true;
  return false;
}

// Takes the status of a refused launch, and gives success if the call can start again. That is not
// so if the kernels that were queued before it may have overwritten an input.
static NormStatus recover(Call *call, size_t failed, NormStatus refusal) {
  const Variant *variant = call->choice->variant;
  if (normStatusGetCode(refusal) != NORM_DOES_NOT_FIT || failed >= variant->launches.count)
    return refusal;
  const Launch *launch = &variant->launches.items[failed];
  const NormKernelInfo *kernel = &variant->kernels.items[launch->kernel];
  if (kernel->cluster == 1 && !kernel->cooperative)
    return refusal;
  NormStatus status = roomNarrow(call, launch);
  if (normStatusIsOk(status) && failed > 0 && overwritesAnInput(call))
    return normStatusPrefix(refusal, "the call ran only in part; later ones take another variant");
  normStatusDestroy(refusal);
  return status;
}

// The caller may have sized its workspace before its variant was found not to fit.
static NormStatus launchCall(NormFunction *function, NormStream stream,
                             const NormArgument *arguments, size_t count,
                             const GivenWorkspace *given) {
  Call call;
  bool isNarrowed = false;
  RETURN_IF_FAILED(prepare(function, stream, arguments, count, &call, &isNarrowed));
  for (;; isNarrowed = true) {
    bool isOutgrown = given && isNarrowed && given->bytes < call.workspaceBytes;
    size_t failed = SIZE_MAX;
    NormStatus status = queue(&call, isOutgrown ? NULL : given, &failed);
    if (normStatusIsOk(status))
      return status;
    RETURN_IF_FAILED(recover(&call, failed, status));
    RETURN_IF_FAILED(settle(&call, &isNarrowed));
  }
}

NormStatus normFunctionLaunch(NormFunction *function, NormStream stream,
                              const NormArgument *arguments, size_t count) {
  return launchCall(function, stream, arguments, count, NULL);
}

NormStatus normFunctionLaunchWithWorkspace(NormFunction *function, NormStream stream,
                                           const NormArgument *arguments, size_t count,
                                           void *workspace, size_t workspaceBytes) {
  return launchCall(function, stream, arguments, count,
                    &(GivenWorkspace){workspace, workspaceBytes});
}

//===-- Queries --------------------------------------------------------------------------------===

NormStatus normFunctionGetWorkspaceSize(NormFunction *function, const NormArgument *arguments,
                                        size_t count, size_t *out_bytes) {
  Call call;
  RETURN_IF_FAILED(callPrepare(function, NULL, arguments, count, &call));
  *out_bytes = call.workspaceBytes;
  return normStatusOk();
}

NormStatus normFunctionPlan(NormFunction *function, const NormArgument *arguments, size_t count,
                            NormPlan *out_plan) {
  Call call;
  RETURN_IF_FAILED(callPrepare(function, NULL, arguments, count, &call));
  const Choice *choice = call.choice;
  NormPlan plan = {.executable = choice->executable,
                   .variant = (size_t)(choice->variant - choice->executable->variants.items),
                   .workspaceBytes = call.workspaceBytes,
                   .kernelCount = choice->variant->kernels.count,
                   .resources = choice->resources,
                   .compiled = call.compiled,
                   .cached = call.cached};
  return GROWABLE_WRITE(NormPlan, out_plan, &plan);
}
