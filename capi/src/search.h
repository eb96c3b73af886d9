// The compiler's side of the tuner: which candidates to try, and what to check them against.
#ifndef NORM_CAPI_SEARCH_H
#define NORM_CAPI_SEARCH_H

#include "capi/src/program.h"
#include "lib/reference/reference.h"
#include "lib/tune/rank.h"

/// One call's search. Set the first six fields.
typedef struct Search {
  const NormProgram *program;
  NormCompileOptions options; // For the device, and with the user's pins.
  const NormArgument *arguments;
  size_t count;
  bool isExhaustive;
  bool isPinned; // By the user.

  int round;
  size_t kernel; // Whose schedule is being searched.
  Candidates candidates;
  struct Sample *sample;
} Search;

/// What its candidates are compiled for.
Subject searchSubject(const Search *search);

/// NormSearch.propose, for row programs and for tile kernels.
NORM_MUST_USE NormStatus proposeSchedules(void *search, NormTrials *trials);
NORM_MUST_USE NormStatus proposeParameters(void *search, NormTrials *trials);

/// NormSearch.fill and check: seeded inputs, and the reference's bounds on a few windows of rows.
NORM_MUST_USE NormStatus sampleFill(void *search, const NormTuneTensors *tensors);
NORM_MUST_USE NormStatus sampleCheck(void *search, const NormTuneTensors *tensors);
void sampleDestroy(struct Sample *sample);

#endif
