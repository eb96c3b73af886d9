#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo assignLayoutsPass = {"norm-assign-layouts", "Choose the layouts that were left out",
                                    run};
