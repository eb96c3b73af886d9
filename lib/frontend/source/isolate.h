// Runs work that may crash or never end, in a child process.
//
// A process with one thread forks. One with threads cannot, since its child could wait for ever on
// another thread's lock. It has the dynamic loader run this very library as a program instead, so
// there is no second file to install or to find. capi/process/main.c is where that program starts.
#ifndef NORM_FRONTEND_SOURCE_ISOLATE_H
#define NORM_FRONTEND_SOURCE_ISOLATE_H

#include "lib/frontend/source/source.h"

typedef NormStatus (*IsolatedWork)(const Source *source);

typedef struct IsolatedLimits {
  size_t seconds; // of CPU time
  size_t bytes;   // of memory, beyond what the process has
} IsolatedLimits;

/// Gives the work's status, or the reason why no child could start. If the work crashed or passed a
/// limit, this succeeds and sets `out_hasCrashed`. `work` must be what the library's program
/// passes to isolateServe.
NORM_MUST_USE NormStatus isolateRun(IsolatedWork work, const Source *source, IsolatedLimits limits,
                                    bool *out_hasCrashed);

/// The library's side as a program: does the work that isolateRun sends to standard input.
_Noreturn void isolateServe(IsolatedWork work);

#endif
