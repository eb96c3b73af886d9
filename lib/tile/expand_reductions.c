#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo expandReductionsPass = {"norm-expand-reductions",
                                       "Expand reductions into warp steps and local memory", run};
