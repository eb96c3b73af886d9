// Checks that end a unit test, with the place and the reason.
#ifndef NORM_TEST_UNIT_EXPECT_H
#define NORM_TEST_UNIT_EXPECT_H

#include "norm/Status.h"

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition, ...)                                                                     \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      (void)fprintf(stderr, "%s:%d: %s: ", __FILE__, __LINE__, #condition);                        \
      (void)fprintf(stderr, __VA_ARGS__);                                                          \
      (void)fputc('\n', stderr);                                                                   \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static inline void must(NormStatus status) {
  EXPECT(normStatusIsOk(status), "%s", normStatusGetMessage(status));
}

#endif
