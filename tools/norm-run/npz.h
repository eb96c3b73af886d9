// NumPy's .npz files: zip archives of .npy files, compressed or not.
#ifndef NORM_TOOLS_NORM_RUN_NPZ_H
#define NORM_TOOLS_NORM_RUN_NPZ_H

#include "tools/norm-run/stored.h"

bool npzMatches(const char *bytes, size_t size);

// For bytes that match.
NORM_MUST_USE NormStatus npzParse(const char *bytes, size_t size, const ArrayRequest *request,
                                  Array *out_array);

#endif
