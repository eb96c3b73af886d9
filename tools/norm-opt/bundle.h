#ifndef NORM_TOOLS_NORM_OPT_BUNDLE_H
#define NORM_TOOLS_NORM_OPT_BUNDLE_H

#include "tools/common/options.h"

// Writes a bundle of one function of the file at `path`. For each of the comma-separated `targets`
// it has a variant for each shape that the options give, and then one for any shape. A failure ends
// the process.
void bundleEmit(const char *path, const char *targets, const SharedOptions *options,
                NormWriteCallback write, void *userData);

#endif
