// One call, from its arguments to its kernel launches.

#include "runtime/src/asserts.h"
#include "runtime/src/function.h"
#include "runtime/src/growable.h"
#include "runtime/src/overlap.h"
#include "runtime/src/workspace.h"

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
    if (!call->frame.spans[i])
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
      executableBind(call->function->executable, call->arguments, call->count, &call->frame));
  int ordinal = NORM_LOCATION_ANY;
  RETURN_IF_FAILED(findOwner(call, &ordinal));
  NormFunction *owner = call->function;
  if (ordinal >= 0)
    RETURN_IF_FAILED(functionGetPeer(call->function, ordinal, &owner));
  call->function = owner;
  return normStatusOk();
}

static NormStatus evaluate(const Call *call, const Formula *formula, int64_t *out_value) {
  return signatureEvaluate(call->function->executable->signature, formula, &call->frame, out_value);
}

NormStatus callPrepare(NormFunction *function, NormStream stream, const NormArgument *arguments,
                       size_t count, Call *out_call) {
  out_call->function = function;
  out_call->stream = stream;
  out_call->arguments = arguments;
  out_call->count = count;
  RETURN_IF_FAILED(normStatusPrefix(check(out_call), "'%s'", function->executable->name));
  RETURN_IF_FAILED(functionChoose(out_call));
  int64_t bytes = 0;
  RETURN_IF_FAILED(evaluate(out_call, &out_call->choice->variant->workspace, &bytes));
  if (bytes < 0)
    return INVALID_ARGUMENT("the workspace would have %" PRId64 " bytes", bytes);
  out_call->workspaceBytes = (size_t)bytes;
  return normStatusOk();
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

static NormStatus evaluateArgument(const Call *call, const LaunchArgument *argument,
                                   AssertTicket ticket, int64_t *out_value) {
  if (argument->kind == ARGUMENT_FORMULA)
    return evaluate(call, &argument->formula, out_value);
  bool isRecord = argument->kind == ARGUMENT_FAILURE_RECORD;
  *out_value = (int64_t)(isRecord ? (uintptr_t)ticket.record : ticket.number);
  return normStatusOk();
}

static NormStatus dispatchOne(const Call *call, const Launch *launch, void *workspace,
                              AssertTicket ticket) {
  int64_t slots[NORM_MAX_KERNEL_ARGUMENTS];
  NormDispatch dispatch = {.kernel = call->choice->kernels[launch->kernel],
                           .info = &call->choice->variant->kernels.items[launch->kernel],
                           .slots = (const uint64_t *)slots,
                           .slotCount = launch->info.argumentCount,
                           .signature = call->function->executable->signature,
                           .arguments = call->arguments,
                           .argumentCount = call->count,
                           .workspace = workspace,
                           .workspaceBytes = call->workspaceBytes,
                           .failureRecord = ticket.record};
  RETURN_IF_FAILED(evaluateGrid(call, launch, &dispatch));
  if (!dispatch.grid[0])
    return normStatusOk();
  for (size_t i = 0; i < dispatch.slotCount; i++)
    RETURN_IF_FAILED(evaluateArgument(call, &launch->arguments[i], ticket, &slots[i]));
  NormDevice *device = call->function->device;
  return device->table.launch(device->self, call->stream, &dispatch);
}

static NormStatus dispatchAll(Call *call, void *workspace, AssertTicket ticket) {
  const Variant *variant = call->choice->variant;
  call->frame.slots[SLOT_WORKSPACE] = (int64_t)(uintptr_t)workspace;
  for (size_t i = 0; i < variant->launches.count; i++)
    RETURN_IF_FAILED(dispatchOne(call, &variant->launches.items[i], workspace, ticket));
  return normStatusOk();
}

// Timing and tuning come this way, and what their data does to an assert is nobody's error.
NormStatus callDispatch(Call *call, void *workspace) {
  AssertTicket ticket = {0};
  if (call->choice->variant->hasAsserts)
    RETURN_IF_FAILED(assertsIssueIgnoredTicket(call->function->device, call->stream, &ticket));
  return dispatchAll(call, workspace, ticket);
}

// What a caller's own launch does before its kernels are queued.
static NormStatus beginLaunch(Call *call, uint64_t *out_capture, AssertTicket *out_ticket) {
  NormDevice *device = call->function->device;
  const Variant *variant = call->choice->variant;
  RETURN_IF_FAILED(assertsTakeFailure(device));
  RETURN_IF_FAILED(deviceGetCapture(device, call->stream, out_capture));
  if (*out_capture)
    call->choice->captured = true;
  return variant->hasAsserts
             ? assertsIssueTicket(device, call->stream, *out_capture != 0, variant, out_ticket)
             : normStatusOk();
}

NormStatus normFunctionLaunch(NormFunction *function, NormStream stream,
                              const NormArgument *arguments, size_t count) {
  Call call;
  uint64_t capture = 0;
  AssertTicket ticket = {0};
  RETURN_IF_FAILED(callPrepare(function, stream, arguments, count, &call));
  RETURN_IF_FAILED(beginLaunch(&call, &capture, &ticket));
  if (!call.workspaceBytes)
    return dispatchAll(&call, NULL, ticket);
  NormDevice *device = call.function->device;
  WorkspaceLease lease;
  RETURN_IF_FAILED(workspaceAcquire(device, stream, capture, call.workspaceBytes, &lease));
  NormStatus status = dispatchAll(&call, lease.memory, ticket);
  workspaceRelease(device, lease);
  return status;
}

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
    if (call->frame.spans[i] && overlapBetween(&view, &call->arguments[i]) != OVERLAP_NONE)
      return INVALID_ARGUMENT("the workspace overlaps '%s'", parameterName(call, i));
  return normStatusOk();
}

NormStatus normFunctionLaunchWithWorkspace(NormFunction *function, NormStream stream,
                                           const NormArgument *arguments, size_t count,
                                           void *workspace, size_t workspaceBytes) {
  Call call;
  uint64_t capture = 0;
  AssertTicket ticket = {0};
  RETURN_IF_FAILED(callPrepare(function, stream, arguments, count, &call));
  RETURN_IF_FAILED(normStatusPrefix(checkWorkspace(&call, workspace, workspaceBytes), "'%s'",
                                    function->executable->name));
  RETURN_IF_FAILED(beginLaunch(&call, &capture, &ticket));
  return dispatchAll(&call, call.workspaceBytes ? workspace : NULL, ticket);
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
