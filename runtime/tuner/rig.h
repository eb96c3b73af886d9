// The tuner's own tensors and stream. Set 0 is checked, and timing rotates over all the sets.
#ifndef NORM_RUNTIME_TUNER_RIG_H
#define NORM_RUNTIME_TUNER_RIG_H

#include "norm/Tuner.h"
#include "runtime/tuner/timing.h"

typedef struct Rig {
  const NormCompileRequest *request;
  const NormSearch *search;
  Bench bench;
  TimedCall timed;
  NormArgument views[NORM_MAX_PARAMETERS]; // The caller's, with the shared ones moved to `shared`.
  void *shared;
  char *spare; // Where results overwrite inputs and there is room: a set that nothing launches on.
  size_t workspaceBytes;
  bool isInPlace;
  bool inputsAreIntact; // Clear it when a kernel may have written where it should not.
} Rig;

/// Takes fewer sets where memory is short. The caller closes the rig, whether or not this fails.
NORM_MUST_USE NormStatus rigOpen(Rig *rig, const NormCompileRequest *request,
                                 const NormSearch *search);
void rigClose(Rig *rig);

/// Restores the inputs of set 0, and poisons its results.
NORM_MUST_USE NormStatus rigReset(Rig *rig);
NormTuneTensors rigGetTensors(Rig *rig);

/// Loads the function and makes room for its workspace, which may spoil earlier graphs.
NORM_MUST_USE NormStatus rigSelect(Rig *rig, NormFunction *function);

/// These use the selected function: once on set 0, or as a graph over all the sets.
NORM_MUST_USE NormStatus rigRun(Rig *rig);
NORM_MUST_USE NormStatus rigCapture(Rig *rig, NormGraph **out_graph);

/// Replays a graph for the time of one call. `expected` is an earlier figure, or 0.
NORM_MUST_USE NormStatus rigTime(Rig *rig, NormGraph *graph, double expected,
                                 double *out_microseconds);

/// Whether the device refuses all further work, as a GPU does after a fault.
bool rigIsLost(Rig *rig);

#endif
