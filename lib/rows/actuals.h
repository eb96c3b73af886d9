// The tensors of the call at hand, as a function's `norm.operands` gives them.
#ifndef NORM_ROWS_ACTUALS_H
#define NORM_ROWS_ACTUALS_H

#include "lib/rows/program.h"

enum { WIDEST_ACCESS = 16 };

typedef struct Actual {
  bool isGiven;
  int64_t sizes[NORM_MAX_RANK];
  int64_t strides[NORM_MAX_RANK];
  int64_t alignment;
} Actual;

typedef struct Actuals {
  RowProgram *program;
  Actual *operands; // By parameter.
  Map values;       // From atoms to constants.
  bool widthsChange;
  bool onlyWidths;
  bool isSearch; // The function's schedule is a candidate, and not the user's pins.
} Actuals;

/// False after reporting that they do not fit the signature.
bool actualsRead(RowProgram *program, Actuals *out_call);

/// -1 if they do not give it.
int64_t actualValue(const Actuals *call, Size size);

#endif
