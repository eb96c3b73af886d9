#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo fromLinalgPass = {"norm-from-linalg", "Turn linalg on tensors into a row program",
                                 run};
