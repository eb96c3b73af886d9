// One random case: a program, the layouts of its tensors, and how to compile it.
#ifndef NORM_TEST_RANDOM_CASE_H
#define NORM_TEST_RANDOM_CASE_H

#include "program.h"

#include "norm/Norm.h"

enum { MAX_ARGUMENTS = MAX_INPUTS + MAX_RESULTS };

typedef struct Case {
  Recipe recipe;
  RandomProgram source;
  NormProgram *program;
  size_t inputCount;
  size_t argumentCount;
  NormArgument arguments[MAX_ARGUMENTS]; ///< With no memory.
  int64_t offsets[MAX_ARGUMENTS];        ///< In elements, from the start of an allocation.
  NormCompileOptions options;            ///< `schedule` points at `pin`, or is NULL.
  Word pin;
  bool forAnyArguments; ///< It is compiled ahead of time, with no facts from the tensors.
} Case;

/// Destroy the case whether or not this succeeds. It must not be moved.
NormStatus caseCreate(const Recipe *recipe, const NormDeviceInfo *device, Case *out_case);
void caseDestroy(Case *c);

/// Replaces a pin or a memory limit that did not fit. Returns false if there was none left.
bool caseRedrawPin(Case *c, const NormDeviceInfo *device, int attempt);

/// A shell command that holds the program and runs the case with norm-run. The caller frees it.
char *caseDescribe(const Case *c, const NormDeviceInfo *device);

/// Compiles and launches the case, and checks its results and that no other byte changed.
NormStatus caseRun(const Case *c, NormDevice *device, NormStream stream);

#endif
