// Public structs that start with `structSize` may come from a caller that was built against an
// older or a newer header.
#ifndef NORM_SUPPORT_GROWABLE_H
#define NORM_SUPPORT_GROWABLE_H

#include "lib/support/status.h"

#include <stddef.h>

/// Copies a caller's struct into ours. Fields that it lacks become 0, and fields that we lack must
/// be 0.
NORM_MUST_USE NormStatus growableRead(void *ours, size_t size, const void *theirs,
                                      const char *type);
#define GROWABLE_READ(Type, ours, theirs) growableRead(ours, sizeof(Type), theirs, #Type)

/// Copies as much of ours as the caller's has room for.
NORM_MUST_USE NormStatus growableWrite(void *theirs, const void *ours, size_t size,
                                       const char *type);
#define GROWABLE_WRITE(Type, theirs, ours) growableWrite(theirs, ours, sizeof(Type), #Type)

#endif
