#include "lib/support/invariant.h"

#include <stdio.h>
#include <stdlib.h>

void invariantFail(const char *condition, const char *file, int line) {
  (void)fprintf(stderr, "%s:%d: a fault in norm: this does not hold: %s\n", file, line, condition);
  abort();
}
