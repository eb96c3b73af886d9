// What every step may take for granted about the graph and its parts. These find the compiler's
// own faults, never a user's. Each takes time in proportion to the nodes that it looks at.
#ifndef NORM_ROWS_VERIFY_H
#define NORM_ROWS_VERIFY_H

#include "lib/rows/part.h"
#include "lib/support/invariant.h"

// Each returns the first fault, in words, or NULL.

/// The stores of a finished program, and all the nodes that they need.
const char *programFindFault(const RowProgram *program);
/// One part. It need not have its levels yet.
const char *partFindFault(const RowProgram *program, const Part *part);
/// All the parts of a program, and their order.
const char *partsFindFault(const RowProgram *program, PartArray parts);

/// As INVARIANT, for a call of one of those: it prints the fault.
#ifdef NORM_CHECK_INVARIANTS
#define VERIFY(call)                                                                               \
  do {                                                                                             \
    const char *fault_ = (call);                                                                   \
    if (fault_)                                                                                    \
      invariantFail(fault_, __FILE__, __LINE__);                                                   \
  } while (0)
#else
#define VERIFY(call) ((void)sizeof(call))
#endif

#endif
