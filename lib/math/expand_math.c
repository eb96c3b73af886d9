#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo expandMathPass = {"norm-expand-math",
                                 "Expand math functions into what every chip has", run};
