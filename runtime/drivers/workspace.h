// The workspaces of calls that bring none. Work on one stream runs in order, so its calls share
// one. A graph may be replayed on any stream, so each capture has its own, which passes to a
// later capture when the graph is gone.
#ifndef NORM_RUNTIME_DRIVERS_WORKSPACE_H
#define NORM_RUNTIME_DRIVERS_WORKSPACE_H

#include "runtime/drivers/device.h"

/// Held while a call queues its kernels, so that another thread's cannot come between them.
typedef struct WorkspaceLease {
  Workspace *workspace;
  void *memory;
} WorkspaceLease;

NORM_MUST_USE NormStatus workspaceAcquire(NormDevice *device, NormStream stream, uint64_t capture,
                                          size_t bytes, WorkspaceLease *out_lease);
void workspaceRelease(NormDevice *device, WorkspaceLease lease);

/// The stream must be idle.
void workspaceFreeForStream(NormDevice *device, NormStream stream);
void workspaceFreeAll(NormDevice *device);

#endif
