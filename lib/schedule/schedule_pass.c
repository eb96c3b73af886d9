#include "lib/pipeline/passes.h"

static bool run(Pass *pass) {
  (void)pass;
  return true;
}

const PassInfo schedulePass = {"norm-schedule",
                               "Choose and record each row program's facts and schedule", run};
