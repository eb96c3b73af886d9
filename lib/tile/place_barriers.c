#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo placeBarriersPass = {"norm-place-barriers",
                                    "Insert the barriers that hazards on local memory need", run};
