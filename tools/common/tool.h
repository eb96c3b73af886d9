// What every command-line tool shares: ending with a message, and allocation that cannot fail.
#ifndef NORM_TOOLS_COMMON_TOOL_H
#define NORM_TOOLS_COMMON_TOOL_H

#include <stddef.h>

#include "norm/Norm.h"

#define TOOL_PRINTF(formatIndex) __attribute__((format(printf, formatIndex, (formatIndex) + 1)))

// Returns from the enclosing function if `call` fails.
#define TOOL_TRY(call)                                                                             \
  do {                                                                                             \
    NormStatus failure_ = (call);                                                                  \
    if (!normStatusIsOk(failure_))                                                                 \
      return failure_;                                                                             \
  } while (0)

// Names the tool in messages, and turns the signals that a failed write raises into errors.
// `name` must outlive the process.
void toolStart(const char *name);

// Print one line on standard error, after the tool's name.
void toolNote(const char *format, ...) TOOL_PRINTF(1);
void toolError(const char *format, ...) TOOL_PRINTF(1);

// Prints an error and ends the process with status 1.
_Noreturn void toolFail(const char *format, ...) TOOL_PRINTF(1);

// Takes `status`. If it is a failure, prints it and returns false.
bool toolReport(NormStatus status);

// Takes `status`. If it is a failure, prints it and ends the process.
void toolRequire(NormStatus status);

// Fails if anything printed on standard output was lost.
void toolFlushOutput(void);

// These return memory that the caller frees, and end the process when there is none.
void *toolAllocateZeroed(size_t count, size_t size);
void *toolResize(void *memory, size_t count, size_t size);
char *toolFormat(const char *format, ...) TOOL_PRINTF(1);

// Appends `item` to the comma-separated `*list`, which may be null, and which the caller frees.
void toolAppendToList(char **list, const char *item);

// A NormWriteCallback for the FILE at `stream`.
void toolWriteToStream(const char *bytes, size_t size, void *stream);

// Seconds on a monotonic clock.
double toolNow(void);

#endif
