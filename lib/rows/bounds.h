// Which of two sizes is the smaller, as far as sums, minima, maxima and the program's requirements
// tell. Any launch has met those requirements.
#ifndef NORM_ROWS_BOUNDS_H
#define NORM_ROWS_BOUNDS_H

#include "lib/rows/program.h"

typedef struct Multiple {
  Size size; // No sum, difference or constant.
  int64_t factor;
} Multiple;

typedef struct LinearSum {
  ARRAY(Multiple) multiples;
  int64_t constant;
  bool overflows;
} LinearSum;

/// Lives in the program's arena, and knows the requirements that there were when it was made.
typedef struct Bounds {
  Sizes *sizes;
  ARRAY(LinearSum) notNegative;
} Bounds;

Bounds boundsCreate(RowProgram *program);

/// False where it is not known.
bool boundsAtMost(const Bounds *bounds, Size a, Size b);
/// One of the two itself where their order is known.
Size boundsMin(const Bounds *bounds, Size a, Size b);
Size boundsMax(const Bounds *bounds, Size a, Size b);

/// a - b, with the terms that cancel left out.
Size sizeDifference(Sizes *sizes, Size a, Size b);

#endif
