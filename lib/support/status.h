// lib/support is what all other code is built on: statuses, arenas, growing text, maps, integer
// arithmetic, digests, files and invariants. It knows nothing of tensors or kernels, and needs only
// libc. This header has the conveniences around NormStatus.
#ifndef NORM_SUPPORT_STATUS_H
#define NORM_SUPPORT_STATUS_H

#include "norm/Status.h" // IWYU pragma: export

/// Returns from the enclosing function if `call` fails.
#define RETURN_IF_FAILED(call)                                                                     \
  do {                                                                                             \
    NormStatus failure_ = (call);                                                                  \
    if (!normStatusIsOk(failure_))                                                                 \
      return failure_;                                                                             \
  } while (0)

#define INVALID_ARGUMENT(...) normStatusCreate(NORM_INVALID_ARGUMENT, __VA_ARGS__)

/// Consumes a status whose message is of no use.
static inline bool statusSucceeds(NormStatus status) {
  bool isOk = normStatusIsOk(status);
  normStatusDestroy(status);
  return isOk;
}

/// Consumes a status that has this code, for a caller with another way to try. False for any other.
static inline bool statusCatch(NormStatus status, NormStatusCode code) {
  bool isCaught = normStatusGetCode(status) == code;
  if (isCaught)
    normStatusDestroy(status);
  return isCaught;
}

/// A failure that needs no memory to make.
NORM_MUST_USE NormStatus statusOutOfMemory(void);

#endif
