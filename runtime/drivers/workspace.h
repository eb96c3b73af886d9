// The workspaces of calls that bring none. Work on one stream runs in order, so its calls share
// one. A graph may be replayed on any stream, so each capture has its own, which passes to a
// later capture when the graph is gone. The counters that kernels leave at zero are kept in the
// same way, and also serve calls that bring a workspace.
#ifndef NORM_RUNTIME_DRIVERS_WORKSPACE_H
#define NORM_RUNTIME_DRIVERS_WORKSPACE_H

#include "runtime/drivers/device.h"

/// Held while a call queues its kernels, so that another thread's cannot come between them.
typedef struct WorkspaceLease {
  Workspace *workspace;
  void *memory;
  void *counters;
} WorkspaceLease;

typedef struct WorkspaceNeeds {
  size_t bytes;
  bool counters;
} WorkspaceNeeds;

NORM_MUST_USE NormStatus workspaceAcquire(NormDevice *device, NormStream stream, uint64_t capture,
                                          WorkspaceNeeds needs, WorkspaceLease *out_lease);
void workspaceRelease(NormDevice *device, WorkspaceLease lease);

/// The stream must be idle.
void workspaceFreeForStream(NormDevice *device, NormStream stream);
void workspaceFreeAll(NormDevice *device);

#endif
