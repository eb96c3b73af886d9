#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo decomposePass = {
    "norm-decompose", "Rewrite norm ops as elementwise ops, reductions and broadcasts", run};
