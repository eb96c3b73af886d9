// Which code runs on which device.
#ifndef NORM_RUNTIME_EXECUTABLE_RATING_H
#define NORM_RUNTIME_EXECUTABLE_RATING_H

#include "runtime/drivers/device.h"

/// How well the device suits a variant's code: higher is better, and 0 means that it cannot run.
int deviceRateVariant(const NormDevice *device, const NormVariantInfo *variant);

/// The rating of its best variant.
int deviceRateExecutable(const NormDevice *device, const NormExecutable *executable);

/// The error for a function with no code that the device can run. Destroys `targets`.
NORM_MUST_USE NormStatus deviceHasNoCode(const NormDevice *device, const char *name, Text *targets);

#endif
