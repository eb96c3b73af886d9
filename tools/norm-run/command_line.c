#include "tools/norm-run/command_line.h"

#include "tools/common/tool.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void printHelp(const Flag *const *tables) {
  puts("Usage: norm-run FILE [flags]\n"
       "Runs a function of FILE (MLIR text, bytecode, a bundle, or - for standard input).\n");
  flagsPrintHelp(tables);
  puts("\nA VALUE is a number, a literal such as [[1,2],[3,4]] or [-inf*63,0], or a .npy, .npz or\n"
       ".safetensors file; FILE:ARRAY chooses one of several arrays.\n"
       "An input may also be 'random' or 'iota', and an expected result 'any'.\n"
       "A size in --shape may be START:END:STEP, and --schedule may be repeated: each combination\n"
       "is run in turn.");
}

static NormCheckOptions parseCheckOptions(const char *seed, const char *tolerance) {
  NormCheckOptions options = {.structSize = sizeof options, .hasTolerance = tolerance != NULL};
  if (seed)
    options.seed = (uint64_t)flagsParseInteger("seed", seed, 0);
  if (tolerance) {
    char *end = NULL;
    options.tolerance = strtod(tolerance, &end);
    if (end == tolerance || *end || !isfinite(options.tolerance) || options.tolerance < 0)
      toolFail("--tolerance takes a number of at least 0, not '%s'", tolerance);
  }
  return options;
}

static const char *takePath(const WordList *paths) {
  if (paths->count == 0)
    toolFail("no FILE is given; see --help");
  if (paths->count > 1)
    toolFail("expected one FILE, and got '%s' and '%s'", paths->items[0], paths->items[1]);
  return paths->items[0];
}

bool runOptionsParse(int argc, char **argv, RunOptions *out_options) {
  RunOptions *options = out_options;
  *options = (RunOptions){0};
  sharedOptionsInit(&options->shared);
  gradientOptionsInit(&options->gradient);
  tuningInit(&options->tuning);
  const char *seed = NULL;
  const char *tolerance = NULL;
  bool wantsHelp = false;
  bool wantsVersion = false;
  const Flag flags[] = {
      {"device", "NAME", "cuda[:N], hip[:N] or sim[:TARGET] (default: a GPU, else sim)",
       .value = &options->device},
      {"input", "[NAME=]VALUE", "an input, in order or by name (default: random)",
       .values = &options->inputs},
      {"seed", "N", "the seed of the random inputs (default: 0)", .value = &seed},
      {"output", "[NAME=]FILE.npy", "write a result", .values = &options->outputs},
      {"print", NULL, "print the results", .isSet = &options->print},
      {"check", NULL, "compare every element with the f64 reference", .isSet = &options->check},
      {"expect", "[NAME=]VALUE", "compare a result with this", .values = &options->expected},
      {"tolerance", "T", "the relative error that --expect allows; 0 is exact",
       .value = &tolerance},
      {"bench", NULL, "time the function, and a copy of the same bytes", .isSet = &options->bench},
      {"csv", NULL, "print the table of --bench as comma-separated values", .isSet = &options->csv},
      {"json", NULL, "print one JSON object a line for each run", .isSet = &options->json},
      {"help", NULL, "show this text", .isSet = &wantsHelp},
      {"version", NULL, "show the version", .isSet = &wantsVersion},
      {0}};
  const Flag *const tables[] = {options->shared.flags, options->gradient.flags,
                                options->tuning.flags, flags, NULL};
  WordList paths = {0};
  flagsParse(tables, argc, argv, &paths);
  flagsRefuseUnknown(tables, &paths);
  if (wantsHelp)
    printHelp(tables);
  else if (wantsVersion)
    printf("norm-run %s\n", normGetVersion());
  else
    options->path = takePath(&paths);
  wordListFree(&paths);
  options->checkOptions = parseCheckOptions(seed, tolerance);
  if (tolerance && options->expected.count == 0)
    toolFail("--tolerance applies only to --expect; --check works out its own bounds");
  if (options->csv && !options->bench)
    toolFail("--csv needs --bench");
  gradientOptionsCheck(&options->gradient);
  tuningConfigure(&options->tuning);
  return options->path != NULL;
}

void runOptionsFree(RunOptions *options) {
  sharedOptionsFree(&options->shared);
  tuningFree(&options->tuning);
  wordListFree(&options->inputs);
  wordListFree(&options->expected);
  wordListFree(&options->outputs);
}
