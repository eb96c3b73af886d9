// From --shape, --strides and --offset to a view for each of a function's parameters. Malformed
// flags end the process.
#ifndef NORM_TOOLS_COMMON_VIEWS_H
#define NORM_TOOLS_COMMON_VIEWS_H

#include "tools/common/options.h"

enum { NO_PARAMETER = -1 };

// The parameter that `length` bytes name, or NO_PARAMETER.
int viewsFindParameter(const NormSignature *signature, const char *text, size_t length);

// If `*text` is NAME=VALUE, moves it to the value and returns the parameter's index. Besides its
// own name, a parameter answers to argK or resultK.
int viewsTakeParameter(const NormSignature *signature, const char *flag, const char **text);

typedef struct Range {
  int64_t first, last, step;
  bool doubles; // In place of the step.
} Range;

typedef struct ShapeFlag {
  int parameter;
  NormShape current;
  Range ranges[NORM_MAX_RANK];
} ShapeFlag;

// The flags, and the point that a sweep over their ranges has reached.
typedef struct Views {
  const NormSignature *signature;
  ShapeFlag *shapes;
  int shapeCount;
  bool isSweep;
  NormShape strides[NORM_MAX_PARAMETERS]; // Of rank 0 where the tensor is packed.
  int64_t offsets[NORM_MAX_PARAMETERS];
} Views;

Views *viewsCreate(const NormSignature *signature, const SharedOptions *options);
void viewsDestroy(Views *views);

// Moves to the sweep's next point. False after the last.
bool viewsAdvance(Views *views);

// Completes `arguments`, which are zero but for the inputs whose shapes or values are known. Each
// tensor's `data` becomes its offset in bytes.
NORM_MUST_USE NormStatus viewsResolve(const Views *views, NormArgument *arguments);

// Writes sizes as --shape takes them.
typedef struct ShapeText {
  char text[NORM_MAX_RANK * 21];
} ShapeText;
ShapeText viewsFormatShape(const NormArgument *tensor);

#endif
