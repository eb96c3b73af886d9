#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo expandConversionsPass = {"norm-expand-conversions",
                                        "Send layout conversions through local memory", run};
