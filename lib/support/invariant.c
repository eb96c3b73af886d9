#include "lib/support/invariant.h"

#include <stdio.h>
#include <stdlib.h>

void invariantFail(const char *fault, const char *file, int line) {
  (void)fprintf(stderr, "%s:%d: a fault in norm: %s\n", file, line, fault);
  abort();
}
