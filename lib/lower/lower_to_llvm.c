#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo lowerToLlvmPass = {"norm-lower-to-llvm",
                                  "Lower tile kernels to llvm with nvvm or rocdl", run};
