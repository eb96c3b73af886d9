// runtime/tuner times calls, and picks the fastest of several ways to compile one. In come a call
// and callbacks that propose, compile and check candidates. Out goes the executable of the fastest
// candidate that passed its check.
#ifndef NORM_RUNTIME_TUNER_TUNER_H
#define NORM_RUNTIME_TUNER_TUNER_H

#include "norm/Tuner.h"

/// As normTune, but it times nothing, so it gives the first candidate that passes.
NORM_MUST_USE NormStatus tunerCheck(const NormCompileRequest *request, const NormSearch *search,
                                    const NormTuneOptions *options,
                                    NormExecutable **out_executable);

#endif
