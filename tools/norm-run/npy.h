// NumPy's .npy files.
#ifndef NORM_TOOLS_NORM_RUN_NPY_H
#define NORM_TOOLS_NORM_RUN_NPY_H

#include "tools/common/files.h"
#include "tools/norm-run/array.h"

// Parses the `size` bytes at `bytes`, which come from malloc, are followed by a zero byte, and are
// taken over. Reads versions 1 to 3, C or Fortran order, either byte order, and any float, integer
// or boolean type. Unsigned and extended types are widened or narrowed to one that norm has.
NORM_MUST_USE NormStatus npyParse(char *bytes, size_t size, Array *out_array);

// Failures of these two end the process. Types that NumPy lacks are written as f32.
Array npyRead(const char *path);
void npyWrite(OutputFile *file, const NormArgument *tensor);

#endif
