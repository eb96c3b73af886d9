// Internal conveniences around NormStatus.
#ifndef NORM_BASE_STATUS_H
#define NORM_BASE_STATUS_H

#include "norm/Status.h" // IWYU pragma: export

/// Returns from the enclosing function if `call` fails.
#define RETURN_IF_FAILED(call)                                                                     \
  do {                                                                                             \
    NormStatus failure_ = (call);                                                                  \
    if (!normStatusIsOk(failure_))                                                                 \
      return failure_;                                                                             \
  } while (0)

/// A failure that needs no memory to make.
NORM_MUST_USE NormStatus statusOutOfMemory(void);

#endif
