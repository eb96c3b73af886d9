// NumPy's .npy files.
#ifndef NORM_TOOLS_NORM_RUN_NPY_H
#define NORM_TOOLS_NORM_RUN_NPY_H

#include "tools/common/files.h"
#include "tools/norm-run/stored.h"

bool npyMatches(const char *bytes, size_t size);

// Reads versions 1 to 3, C or Fortran order, either byte order, and any float, integer or boolean
// type. The raw bytes that ml_dtypes saves for bf16 and fp8 are taken to be of `rawElement`.
NORM_MUST_USE NormStatus npyParse(const char *bytes, size_t size, NormElementType rawElement,
                                  Array *out_array);

// A failure ends the process. Types that NumPy lacks are written as f32.
void npyWrite(OutputFile *file, const NormArgument *tensor);

#endif
