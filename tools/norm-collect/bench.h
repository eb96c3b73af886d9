// Compiles many cases at once, and then times each against a copy of its inputs and results.
#ifndef NORM_TOOLS_COLLECT_BENCH_H
#define NORM_TOOLS_COLLECT_BENCH_H

#include "norm/Norm.h"

typedef struct BenchCase {
  const char *path;
  const char *shape;
  const char *how; // "untuned", "tuned" or a schedule to pin.
  NormProgram *program;
  const NormArgument *arguments;
  size_t count;
  double loadSeconds; // It counts as compile time.
} BenchCase;

typedef struct BenchOptions {
  const char *model;
  int64_t jobs;
  double tuneSeconds; // 0 for the tuner's default.
  double deadline;    // As toolNow counts.
} BenchOptions;

// Prints a row for each case, in order, until the deadline. The schedule of a case that fails is
// "failed". False if one faulted the device, which makes its row the last.
bool benchRun(NormDevice *device, const BenchOptions *options, const BenchCase *cases,
              size_t count);

// A tuner's check that every candidate passes.
NORM_MUST_USE NormStatus benchAcceptAll(void *data, const NormTuneTensors *tensors);

#endif
