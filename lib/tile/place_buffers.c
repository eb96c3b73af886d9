#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo placeBuffersPass = {"norm-place-buffers", "Give each local buffer its offset", run};
