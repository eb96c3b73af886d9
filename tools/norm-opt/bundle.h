#ifndef NORM_TOOLS_NORM_OPT_BUNDLE_H
#define NORM_TOOLS_NORM_OPT_BUNDLE_H

#include "tools/common/options.h"

typedef struct BundleRequest {
  const char *path;    // The source's.
  const char *targets; // Separated by commas; null for the default one.
  const SharedOptions *shared;
  const WordList *merged; // The paths of bundles whose functions go in first.
  bool takesTuned;        // The cache's tuning records come before the variants for the shapes.
} BundleRequest;

// For each function and target, compiles a variant for each shape that the options give, and then
// one for any shape. Failures, here and below, end the process.
void bundleEmit(const BundleRequest *request, FileContents source, NormWriteCallback write,
                void *userData);

// Lists the variants of the bundle in `file`.
void bundleExplain(const char *path, FileContents file, NormWriteCallback write, void *userData);

#endif
