// The flags with which norm-opt and norm-run work on a function's backward.
#ifndef NORM_TOOLS_COMMON_GRADIENT_H
#define NORM_TOOLS_COMMON_GRADIENT_H

#include "norm/Norm.h"
#include "tools/common/flags.h"

enum { GRADIENT_FLAG_COUNT = 5 };

typedef struct GradientOptions {
  bool isOn;
  bool savesNothing;
  const char *arguments, *results; // Names between commas.
  Flag flags[GRADIENT_FLAG_COUNT];
} GradientOptions;

// `options` must not move afterwards.
void gradientOptionsInit(GradientOptions *options);
// Ends the process if a flag needs --backward and lacks it.
void gradientOptionsCheck(const GradientOptions *options);

// A failure ends the process.
NormGradient *gradientCreate(const GradientOptions *options, NormProgram *program);

#endif
