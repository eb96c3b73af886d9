// One random case: a program, the layouts of its tensors, and how to compile it.
#ifndef NORM_TEST_RANDOM_CASE_H
#define NORM_TEST_RANDOM_CASE_H

#include "program.h"

#include "norm/Norm.h"

enum { MAX_ARGUMENTS = NORM_MAX_PARAMETERS };

typedef struct Case {
  Recipe recipe;
  RandomProgram source;
  NormProgram *program;
  NormGradient *gradient; ///< If the recipe differentiates. `program` is then its backward.
  char *gradientFlags;    ///< For norm-run.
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

/// Replaces the program by its backward, for as many of its inputs as have a gradient.
NormStatus caseDifferentiate(Case *c);
/// Whether a failure is one of the refusals that the manual lists.
bool statusRefusesGradient(NormStatus status);
/// The forward of such a case, with no pin. It borrows from `c`; do not destroy it.
NormStatus caseTakeForward(const Case *c, Case *out_case);
/// Gives the backward's arguments seeded values, and the saved ones what the reference works out.
NormStatus caseFillBackward(const Case *c, const NormCheckOptions *options,
                            NormArgument *arguments);

/// Replaces a pin or a memory limit that did not fit. Returns false if there was none left.
bool caseRedrawPin(Case *c, const NormDeviceInfo *device, int attempt);

/// The same program with other sizes or layouts. The result borrows from `c`; do not destroy it.
NormStatus caseVary(const Case *c, int attempt, Case *out_case);

/// A shell command that holds the program and runs the case with norm-run. The caller frees it.
char *caseDescribe(const Case *c, const NormDeviceInfo *device);
/// Only its flags for shapes and layouts, each after a space.
char *caseDescribeArguments(const Case *c);

/// Compiles and launches the case, and checks its results and that no other byte changed. Then
/// it does the same for other arguments that the kernels' guard lets through, if it finds any.
NormStatus caseRun(const Case *c, NormDevice *device, NormStream stream, bool *out_calledAgain);

#endif
