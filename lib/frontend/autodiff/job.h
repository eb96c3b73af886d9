// Differentiating one function.
//
// The backward starts as a copy of the program, and the gradients are added at its end. Then saved
// values replace their ops. Those ops stay where they give a size, which costs a kernel nothing.
#ifndef NORM_FRONTEND_AUTODIFF_JOB_H
#define NORM_FRONTEND_AUTODIFF_JOB_H

#include "lib/frontend/autodiff/autodiff.h" // IWYU pragma: export
#include "lib/frontend/autodiff/interface.h"
#include "lib/frontend/autodiff/saving.h"

typedef struct Job {
  Derivation *d;
  Arena *arena;
  Builder *b;
  MlirOperation module; // A copy, in which the work is done.
  MlirOperation forward, backward;
  MlirBlock body; // Of the backward.
  Interface program, ofForward, ofBackward;
  bool chosen[NORM_MAX_PARAMETERS];
  Reverse reverse;
  Saving saving;
  Map twins; // From a value of the backward to the same one of the forward.
} Job;

static inline const char *jobName(const Job *job) {
  return opString(job->d->function, "sym_name");
}

static inline size_t jobArgumentCount(const Job *job) {
  return interfaceArgumentCount(&job->program);
}

/// Leaves both functions in `job->module`. False after an error.
bool jobRun(Job *job);

// functions.c

/// Gives the backward an argument for each result's gradient.
void jobSeed(Job *job);
/// After the sweep over `ops`: chooses what to save, and gives both functions their results.
void jobFinish(Job *job, OpArray ops);

#endif
