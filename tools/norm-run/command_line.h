#ifndef NORM_TOOLS_NORM_RUN_COMMAND_LINE_H
#define NORM_TOOLS_NORM_RUN_COMMAND_LINE_H

#include "tools/common/gradient.h"
#include "tools/common/options.h"
#include "tools/norm-run/tuning.h"

typedef struct RunOptions {
  const char *path;
  const char *device;
  SharedOptions shared;
  GradientOptions gradient;
  Tuning tuning;
  WordList inputs;
  WordList expected;
  WordList outputs;
  NormCheckOptions checkOptions;
  bool check;
  bool bench;
  bool json;
  bool csv;
  bool print;
} RunOptions;

// False if there is nothing to run, since --help or --version has been answered.
bool runOptionsParse(int argc, char **argv, RunOptions *out_options);
void runOptionsFree(RunOptions *options);

#endif
