// Work on the host's processors.
#ifndef NORM_SUPPORT_PARALLEL_H
#define NORM_SUPPORT_PARALLEL_H

#include <stddef.h>

/// The processors that this thread may run on; at least 1.
int parallelProcessorCount(void);

/// Calls `task` once for each index below `count`, on up to one thread a processor, and returns
/// when all have ended. The caller's thread takes part, so this works where no other can be
/// started.
void parallelFor(size_t count, void (*task)(void *data, size_t index), void *data);

#endif
