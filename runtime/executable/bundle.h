#ifndef NORM_RUNTIME_EXECUTABLE_BUNDLE_H
#define NORM_RUNTIME_EXECUTABLE_BUNDLE_H

#include "norm/Bundle.h"
#include "runtime/executable/executable.h"

struct NormBundle {
  NormExecutable **executables;
  size_t count;
};

/// Appends without merging, and takes over the caller's reference even if it fails.
NORM_MUST_USE NormStatus bundlePush(NormBundle *bundle, NormExecutable *executable);

NORM_MUST_USE NormStatus bundleEncode(const NormBundle *bundle, Text *out_bytes);

/// Adds to an empty bundle.
NORM_MUST_USE NormStatus bundleDecode(const void *bytes, size_t size, NormBundle *bundle);

/// True if the first few bytes of a bundle show that its first variant does not take the call.
bool bundleRulesOut(const void *start, size_t size, const NormSignature *signature,
                    const Environment *environment);

#endif
