#include "tools/common/options.h"

#include "tools/common/tool.h"

void sharedOptionsInit(SharedOptions *options) {
  *options = (SharedOptions){
      .flags = {
          {"function", "NAME", "the function to use, where the file has several",
           .value = &options->function},
          {"shape", "[NAME=]16x4096", "the shape of the first tensor that is still open",
           .values = &options->shapes},
          {"strides", "NAME=4096,1", "a tensor's strides, in elements (default: packed)",
           .values = &options->strides},
          {"offset", "NAME=N", "start a tensor N elements into its buffer",
           .values = &options->offsets},
          {"schedule", "TEXT", "pin some or all fields of the schedule",
           .values = &options->schedules},
          {"model", "FILE|none", "choose schedules with a retrained model, or with none",
           .value = &options->model},
          {"max-local-memory", "BYTES", "the most local memory that a block may use",
           .value = &options->maxLocalMemory},
          {"batch-invariant", NULL, "make a row's bits independent of the row count",
           .isSet = &options->batchInvariant},
          {"dependent-launch", NULL, "let kernels start before the one ahead has finished",
           .isSet = &options->dependentLaunch},
          {"explain", NULL, "show the schedule, its reason, and each kernel's resources",
           .isSet = &options->explain},
          {"line-info", NULL, "put source lines in the device code, for profilers",
           .isSet = &options->lineInfo},
      }};
}

void sharedOptionsFree(SharedOptions *options) {
  wordListFree(&options->shapes);
  wordListFree(&options->strides);
  wordListFree(&options->offsets);
  wordListFree(&options->schedules);
}

bool sharedOptionsDescribeViews(const SharedOptions *options) {
  return options->shapes.count + options->strides.count + options->offsets.count > 0;
}

NormProgram *programCreate(const char *path, FileContents source, const char *function,
                           NormCache *cache) {
  NormProgramOptions programOptions = {.structSize = sizeof programOptions,
                                       .sourceName = inputFileName(path),
                                       .function = function,
                                       .cache = cache};
  NormProgram *program = NULL;
  toolRequire(normProgramCreate(source.bytes, source.size, &programOptions, &program));
  return program;
}

NormCompileOptions sharedOptionsForCompiler(const SharedOptions *options, int scheduleIndex) {
  const char *limit = options->maxLocalMemory;
  return (NormCompileOptions){
      .structSize = sizeof(NormCompileOptions),
      .schedule = options->schedules.count > 0 ? options->schedules.items[scheduleIndex] : NULL,
      .maxLocalMemory = limit ? flagsParseInteger("max-local-memory", limit, 1) : 0,
      .batchInvariant = options->batchInvariant,
      .dependentLaunch = options->dependentLaunch,
      .explain = options->explain,
      .lineInfo = options->lineInfo,
      .model = options->model};
}
