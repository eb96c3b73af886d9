// A random row program, and the shapes to call it with.
#ifndef NORM_TEST_RANDOM_PROGRAM_H
#define NORM_TEST_RANDOM_PROGRAM_H

#include "writer.h"

typedef struct RandomProgram {
  char *text; ///< The caller frees it. NULL if memory ran out.
  Input inputs[MAX_INPUTS];
  int inputCount;
  unsigned freeDims; ///< The dimensions of the domain that may have any other size as well.
  int resultCount;
  bool rotates;   ///< An element of a result needs another one of its row.
  bool mixesAxes; ///< Its reductions may cross each other in any way.
  bool isLayer;   ///< As in Writer.
} RandomProgram;

void randomProgramCreate(const Recipe *recipe, RandomProgram *out_program);

#endif
