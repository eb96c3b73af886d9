#include "runtime/tuner/rig.h"

#include <string.h>

enum {
  POISON = 0xff, // A NaN in most float types.
  // A graph shorter than this ends before a busy host has queued the event that follows it.
  SHORT_GRAPH_MICROSECONDS = 400,
  WORKSPACE_SHARE = 4, // Sets leave this fraction of one free for the candidates' workspaces.
};

static size_t spanOf(const Rig *rig, size_t index) {
  return (size_t)normArgumentGetSpanBytes(&rig->views[index]);
}

static size_t inputCount(const Rig *rig) {
  return normSignatureGetInputCount(rig->search->signature);
}

NormTuneTensors rigGetTensors(Rig *rig) {
  timedCallPlace(&rig->timed, benchSet(&rig->bench, 0));
  return (NormTuneTensors){rig->bench.device, rig->bench.stream, rig->timed.arguments,
                           rig->timed.count};
}

//===-- Memory ---------------------------------------------------------------------------------===

// Returns the size of what the sets share. With memory for it, also moves the views there.
static size_t placeShared(Rig *rig) {
  int64_t end = 0;
  for (size_t i = 0; i < rig->timed.count; i++) {
    if (rig->timed.offsets[i] >= 0 || !spanOf(rig, i))
      continue;
    int64_t start = end + (int64_t)((uintptr_t)rig->views[i].data % ALLOCATION_ALIGNMENT);
    end = roundUp(start + (int64_t)spanOf(rig, i), ALLOCATION_ALIGNMENT);
    if (rig->shared)
      rig->views[i].data = (char *)rig->shared + start;
  }
  return (size_t)end;
}

// A single set is the last resort, so it has no spare and leaves no room.
static NormStatus tryAllocateSets(Rig *rig) {
  Bench *bench = &rig->bench;
  bool isFrugal = bench->sets == 1;
  bool hasSpare = rig->isInPlace && !isFrugal;
  void *room = NULL;
  RETURN_IF_FAILED(
      normDeviceAllocate(bench->device, isFrugal ? 0 : bench->setBytes / WORKSPACE_SHARE, &room));
  void *memory = NULL;
  NormStatus status = normDeviceAllocate(
      bench->device, bench->setBytes * (size_t)(bench->sets + hasSpare), &memory);
  normDeviceFree(bench->device, room);
  bench->memory = memory;
  rig->spare = hasSpare ? benchSet(bench, bench->sets) : NULL;
  return status;
}

static NormStatus allocateSets(Rig *rig) {
  Bench *bench = &rig->bench;
  int64_t moved = timingCountMovedBytes(rig->views, rig->timed.count);
  bench->sets = normDeviceHasGraphs(bench->device) ? benchCountSets(moved) : 1;
  for (;; bench->sets /= 2) {
    NormStatus status = tryAllocateSets(rig);
    if (normStatusGetCode(status) != NORM_OUT_OF_MEMORY || bench->sets == 1)
      return status;
    normStatusDestroy(status);
  }
}

//===-- Contents -------------------------------------------------------------------------------===

static NormStatus loadInputs(Rig *rig) {
  NormTuneTensors own = rigGetTensors(rig);
  if (rig->search->fill)
    return rig->search->fill(rig->search->userData, &own);
  for (size_t i = 0; i < inputCount(rig); i++)
    if (spanOf(rig, i))
      RETURN_IF_FAILED(normDeviceCopy(own.device, own.stream, own.arguments[i].data,
                                      rig->request->arguments[i].data, spanOf(rig, i)));
  return normStatusOk();
}

static NormStatus copySet(const Rig *rig, char *to, const char *from) {
  return normDeviceCopy(rig->bench.device, rig->bench.stream, to, from, rig->bench.setBytes);
}

NormStatus rigReset(Rig *rig) {
  if (!rig->inputsAreIntact || (rig->isInPlace && !rig->spare))
    RETURN_IF_FAILED(loadInputs(rig));
  else if (rig->isInPlace)
    RETURN_IF_FAILED(copySet(rig, benchSet(&rig->bench, 0), rig->spare));
  rig->inputsAreIntact = true;
  NormTuneTensors own = rigGetTensors(rig);
  for (size_t i = inputCount(rig); i < own.argumentCount; i++)
    if (spanOf(rig, i) && normSignatureGetParameter(rig->search->signature, i)->overwrites < 0)
      RETURN_IF_FAILED(
          normDeviceFill(own.device, own.stream, own.arguments[i].data, POISON, spanOf(rig, i)));
  return normStatusOk();
}

NormStatus rigOpen(Rig *rig, const NormCompileRequest *request, const NormSearch *search) {
  Bench *bench = &rig->bench;
  rig->request = request;
  rig->search = search;
  *bench = (Bench){.device = request->device, .launch = timedCallLaunch, .context = &rig->timed};
  memcpy(rig->views, request->arguments, request->argumentCount * sizeof *rig->views);
  rig->timed.originals = rig->views;
  rig->timed.count = request->argumentCount;
  bench->setBytes = timedCallLayOut(&rig->timed, search->signature);
  for (size_t i = 0; i < inputCount(rig); i++)
    rig->isInPlace |= normSignatureGetParameter(search->signature, i)->overwrittenBy >= 0;

  if (!search->fill)
    RETURN_IF_FAILED(deviceWait(request->device, request->stream));
  RETURN_IF_FAILED(benchTakeStream(bench));
  RETURN_IF_FAILED(normDeviceAllocate(bench->device, placeShared(rig), &rig->shared));
  placeShared(rig);
  RETURN_IF_FAILED(allocateSets(rig));
  RETURN_IF_FAILED(loadInputs(rig));
  rig->inputsAreIntact = true;
  for (int set = 1; set < bench->sets + (rig->spare != NULL); set++)
    RETURN_IF_FAILED(copySet(rig, benchSet(bench, set), benchSet(bench, 0)));
  return normStreamSynchronize(bench->device, bench->stream);
}

void rigClose(Rig *rig) {
  if (!rig->bench.device)
    return;
  benchClose(&rig->bench);
  normDeviceFree(rig->bench.device, rig->shared);
  normDeviceFree(rig->bench.device, rig->timed.workspace);
}

//===-- Launching ------------------------------------------------------------------------------===

NormStatus rigSelect(Rig *rig, NormFunction *function) {
  NormTuneTensors own = rigGetTensors(rig);
  TimedCall *timed = &rig->timed;
  RETURN_IF_FAILED(
      callPrepare(function, own.stream, own.arguments, own.argumentCount, &timed->call));
  if (timed->call.workspaceBytes <= rig->workspaceBytes)
    return normStatusOk();
  normDeviceFree(own.device, timed->workspace);
  timed->workspace = NULL;
  rig->workspaceBytes = 0;
  RETURN_IF_FAILED(normStatusPrefix(
      normDeviceAllocate(own.device, timed->call.workspaceBytes, &timed->workspace),
      "its workspace"));
  rig->workspaceBytes = timed->call.workspaceBytes;
  return normStatusOk();
}

NormStatus rigRun(Rig *rig) {
  Bench *bench = &rig->bench;
  RETURN_IF_FAILED(normDeviceFill(bench->device, bench->stream, rig->timed.workspace, POISON,
                                  rig->timed.call.workspaceBytes));
  RETURN_IF_FAILED(timedCallLaunch(bench, benchSet(bench, 0)));
  return normStreamSynchronize(bench->device, bench->stream);
}

NormStatus rigCapture(Rig *rig, NormGraph **out_graph) {
  return benchCapture(&rig->bench, out_graph);
}

// A replay ahead of the timed one warms the graph up, and hides the host's delays.
NormStatus rigTime(Rig *rig, NormGraph *graph, double expected, double *out_microseconds) {
  const Bench *bench = &rig->bench;
  NormDevice *device = bench->device;
  if (expected * benchLaunches(bench) < SHORT_GRAPH_MICROSECONDS)
    RETURN_IF_FAILED(normGraphLaunch(device, graph, bench->stream));
  RETURN_IF_FAILED(device->table.timeGraph(device->self, bench->stream, graph, out_microseconds));
  *out_microseconds /= benchLaunches(bench);
  return normStatusOk();
}

bool rigIsLost(Rig *rig) {
  NormStatus status = deviceWait(rig->bench.device, rig->bench.stream);
  bool isLost = !normStatusIsOk(status);
  normStatusDestroy(status);
  return isLost;
}
