// .safetensors files: the length of a JSON header, the header, and the bytes of each array.
#ifndef NORM_TOOLS_NORM_RUN_SAFETENSORS_H
#define NORM_TOOLS_NORM_RUN_SAFETENSORS_H

#include "tools/norm-run/stored.h"

bool safetensorsMatches(const char *bytes, size_t size);

// For bytes that match.
NORM_MUST_USE NormStatus safetensorsParse(const char *bytes, size_t size,
                                          const ArrayRequest *request, Array *out_array);

#endif
