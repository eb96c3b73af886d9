// One array from a .npy, .npz or .safetensors file. The contents tell which it is, not the name.
#ifndef NORM_TOOLS_NORM_RUN_ARRAY_FILE_H
#define NORM_TOOLS_NORM_RUN_ARRAY_FILE_H

#include "tools/norm-run/stored.h"

NORM_MUST_USE NormStatus arrayFileParse(const char *bytes, size_t size, const ArrayRequest *request,
                                        Array *out_array);

#endif
