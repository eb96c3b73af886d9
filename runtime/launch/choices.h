// A function's lists of variants: which suit the device, which one a call takes, and loading it.
#ifndef NORM_RUNTIME_LAUNCH_CHOICES_H
#define NORM_RUNTIME_LAUNCH_CHOICES_H

#include "runtime/launch/function.h"

NORM_MUST_USE NormStatus choicesRequireCode(const NormDevice *device,
                                            const NormExecutable *executable);

/// Takes the variants of the one target that suits the device best.
NORM_MUST_USE NormStatus choicesAdd(NormFunction *function, Choice *_Atomic *list,
                                    NormExecutable *executable, bool awaitsTuning);

/// The first from `choice` on that takes the call, or NULL; and the error that says why none does.
Choice *choicesFind(const Call *call, Choice *choice);
NORM_MUST_USE NormStatus choicesExplainMiss(NormFunction *function, Choice *last,
                                            const Environment *environment);

NORM_MUST_USE NormStatus choiceLoad(NormFunction *function, Choice *choice);
void choicesDestroy(NormDevice *device, Choice *choice);

#endif
