// The flags that norm-opt and norm-run share: how to compile, and for which views of memory.
#ifndef NORM_TOOLS_COMMON_OPTIONS_H
#define NORM_TOOLS_COMMON_OPTIONS_H

#include "norm/Norm.h"
#include "tools/common/files.h"
#include "tools/common/flags.h"

enum { SHARED_FLAG_COUNT = 12 };

typedef struct SharedOptions {
  const char *function;
  WordList shapes;
  WordList strides;
  WordList offsets;
  WordList schedules;
  const char *model;
  const char *maxLocalMemory;
  bool batchInvariant;
  bool dependentLaunch;
  bool explain;
  bool lineInfo;
  Flag flags[SHARED_FLAG_COUNT]; // The table that fills the fields above.
} SharedOptions;

// `options` must not move afterwards.
void sharedOptionsInit(SharedOptions *options);
void sharedOptionsFree(SharedOptions *options);

// Whether any of --shape, --strides and --offset is given.
bool sharedOptionsDescribeViews(const SharedOptions *options);

// A function of `source`, which was read from `path`. `cache` may be null. A failure ends the
// process.
NormProgram *programCreate(const char *path, FileContents source, const char *function,
                           NormCache *cache);

// With the schedule of that index, if there are any.
NormCompileOptions sharedOptionsForCompiler(const SharedOptions *options, int scheduleIndex);

#endif
