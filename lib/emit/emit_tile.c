#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo emitTilePass = {"norm-emit-tile", "Turn scheduled row programs into tile kernels",
                               run};
