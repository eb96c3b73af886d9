// Arrays written on the command line:
//
//   2.5   [1, 2, nan]   [[1, 2], [3, 4]]   [-inf*4095, 0]   [[0:32]*4]   [0xff, -1]
//
// `V*N` repeats a number or a list, and `A:B` counts from A up to, but not including, B.
#ifndef NORM_TOOLS_NORM_RUN_LITERAL_H
#define NORM_TOOLS_NORM_RUN_LITERAL_H

#include "tools/norm-run/array.h"

// Whether `text` is meant as a literal, and not as a path.
bool literalMatches(const char *text);

// Gives i64 elements if `wantsIntegers`, and else f64. Malformed text ends the process.
Array literalParse(const char *text, bool wantsIntegers);

#endif
