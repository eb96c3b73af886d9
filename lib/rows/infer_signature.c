#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo inferSignaturePass = {"norm-infer-signature",
                                     "Record how the sizes of arguments and results relate", run};
