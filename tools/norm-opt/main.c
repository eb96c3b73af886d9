// norm-opt is mlir-opt with norm's dialect and passes, and the compiler's command line.
#include "tools/common/files.h"
#include "tools/common/gradient.h"
#include "tools/common/tool.h"
#include "tools/common/views.h"
#include "tools/norm-opt/bundle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Options {
  SharedOptions shared;
  GradientOptions gradient;
  const char *target;
  const char *emit;
  const char *draw;
  WordList merged;
  bool takesTuned;
  bool differentiates; // By the pass.
  OutputFile *output;
} Options;

static NormEmitKind parseEmitKind(const char *name) {
  static const struct {
    const char *name;
    NormEmitKind kind;
  } kinds[] = {{"graph", NORM_EMIT_GRAPH}, {"tile", NORM_EMIT_TILE},   {"llvm", NORM_EMIT_LLVM},
               {"ptx", NORM_EMIT_PTX},     {"cubin", NORM_EMIT_CUBIN}, {"amdgcn", NORM_EMIT_AMDGCN},
               {"hsaco", NORM_EMIT_HSACO}};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    if (strcmp(kinds[i].name, name) == 0)
      return kinds[i].kind;
  char *names = NULL;
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    toolAppendToList(&names, kinds[i].name);
  toolFail("cannot emit '%s'; the kinds of output are %s, bundle", name, names);
}

static NormStatus describeArguments(const NormSignature *signature, NormArgument *out_arguments,
                                    void *data) {
  const Options *options = data;
  Views *views = viewsCreate(signature, &options->shared);
  if (views->isSweep)
    toolFail("--shape takes no ranges here, unless with --emit=bundle");
  NormStatus status = viewsResolve(views, out_arguments);
  viewsDestroy(views);
  return status;
}

static void writeOutput(const char *bytes, size_t size, void *data) {
  const Options *options = data;
  outputFileWrite(options->output, bytes, size);
}

static void writeToStandardError(const char *bytes, size_t size, void *data) {
  (void)data;
  fwrite(bytes, 1, size, stderr);
}

static bool setsAnOption(const NormCompileOptions *options) {
  return options->target || options->schedule || options->model || options->maxLocalMemory ||
         options->batchInvariant || options->dependentLaunch || options->explain ||
         options->lineInfo;
}

static bool runPasses(Options *options, const char *inputPath, FileContents input) {
  const SharedOptions *shared = &options->shared;
  NormCompileOptions compileOptions = sharedOptionsForCompiler(shared, 0);
  compileOptions.target = options->target;
  bool describes = sharedOptionsDescribeViews(shared);
  NormOptRequest request = {.structSize = sizeof request,
                            .sourceName = inputPath ? inputFileName(inputPath) : NULL,
                            .function = shared->function,
                            .options = setsAnOption(&compileOptions) ? &compileOptions : NULL,
                            .describeArguments = describes ? describeArguments : NULL,
                            .write = writeOutput,
                            .userData = options};
  if (options->emit) {
    request.emit = parseEmitKind(options->emit);
    request.writeExplanation = shared->explain ? writeToStandardError : NULL;
  } else if (shared->explain) {
    request.emit = NORM_EMIT_EXPLANATION;
  }
  return normOptRun(input.bytes, input.size, &request);
}

// Replaces the source by its forward and backward. Where one function is wanted, it is the
// backward.
static NormGradient *takeBackward(Options *options, const char *path, bool emitsBundle,
                                  FileContents *source) {
  NormProgram *program = programCreate(path, *source, options->shared.function, NULL);
  NormGradient *gradient = gradientCreate(&options->gradient, program);
  normProgramRelease(program);
  free(source->bytes);
  const char *text = normGradientGetSource(gradient);
  *source = (FileContents){(void *)toolFormat("%s", text), strlen(text)};
  bool wantsOne =
      options->emit || options->shared.explain || sharedOptionsDescribeViews(&options->shared);
  options->shared.function =
      wantsOne && !emitsBundle ? normProgramGetName(normGradientGetBackward(gradient)) : NULL;
  return gradient;
}

static bool process(Options *options, const char *inputPath) {
  bool emitsBundle = inputPath && options->emit && strcmp(options->emit, "bundle") == 0;
  if (options->shared.schedules.count > 1)
    toolFail("--schedule is given twice; only norm-run takes several");
  if (options->merged.count > 0 && !emitsBundle)
    toolFail("--merge needs --emit=bundle");
  if (options->takesTuned && !emitsBundle)
    toolFail("--tuned needs --emit=bundle");
  FileContents input =
      inputPath ? inputFileRead(inputPath, NORM_MAX_SOURCE_BYTES) : (FileContents){0};
  // A bundle is made without the passes on the command line.
  bool derives = inputPath && (options->gradient.isOn || (emitsBundle && options->differentiates));
  NormGradient *gradient = derives ? takeBackward(options, inputPath, emitsBundle, &input) : NULL;
  BundleRequest request = {inputPath, options->target, &options->shared, &options->merged,
                           options->takesTuned};
  bool succeeded = true;
  if (inputPath && normBundleHasMagic(input.bytes, input.size)) {
    if (options->emit || !options->shared.explain)
      toolFail("%s is a bundle, which takes only --explain", inputFileName(inputPath));
    bundleExplain(inputPath, input, writeOutput, options);
  } else if (emitsBundle) {
    bundleEmit(&request, input, writeOutput, options);
  } else {
    succeeded = runPasses(options, inputPath, input);
  }
  if (succeeded && gradient && options->shared.explain) {
    const char *text = normGradientGetExplanation(gradient);
    (options->emit ? writeToStandardError : writeOutput)(text, strlen(text), options);
  }
  normGradientDestroy(gradient);
  free(input.bytes);
  return succeeded;
}

static bool hasWord(const WordList *words, const char *word) {
  for (int i = 0; i < words->count; i++)
    if (strcmp(words->items[i], word) == 0)
      return true;
  return false;
}

// mlir-opt ends the process on a flag that it does not know, and it knows none of these.
static char *flagsToList;

static void listFlagsAtExit(void) {
  if (flagsToList)
    toolNote("besides mlir-opt's, the flags are %s", flagsToList);
}

// Takes the flags that are norm's own, and leaves the rest to mlir-opt.
static void readCommandLine(int argc, char **argv, Options *options, char **out_input,
                            char **out_output) {
  const Flag flags[] = {
      {"target", "NAME", "the chip to compile for, such as sm_90", .value = &options->target},
      {"emit", "KIND", "compile to graph, tile, llvm, ptx, cubin, amdgcn, hsaco or bundle",
       .value = &options->emit},
      {"merge", "BUNDLE", "with --emit=bundle: include this bundle too",
       .values = &options->merged},
      {"tuned", NULL, "with --emit=bundle: include the cache's tuning records",
       .isSet = &options->takesTuned},
      {"draw", "TYPE", "draw the layout of a tile or !norm.local type", .value = &options->draw},
      {0}};
  const Flag *const tables[] = {flags, options->shared.flags, options->gradient.flags, NULL};
  WordList rest = {0};
  wordListAppend(&rest, argv[0]);
  flagsParse(tables, argc, argv, &rest);
  gradientOptionsCheck(&options->gradient);
  options->differentiates = hasWord(&rest, "--norm-differentiate");
  if (hasWord(&rest, "--version")) {
    printf("norm-opt %s\n", normGetVersion());
  } else if (hasWord(&rest, "--help") || hasWord(&rest, "-h")) {
    puts("Usage: norm-opt FILE [flags] [-o OUT]\n\nnorm's flags; mlir-opt's follow them:");
    flagsPrintHelp(tables);
    puts("");
  } else {
    flagsToList = flagsList(tables);
    atexit(listFlagsAtExit);
  }
  toolFlushOutput();
  normOptParseFlags(rest.count, (char **)rest.items, out_input, out_output);
  free(flagsToList);
  flagsToList = NULL;
  wordListFree(&rest);
}

int main(int argc, char **argv) {
  toolStart("norm-opt");
  Options options = {0};
  sharedOptionsInit(&options.shared);
  gradientOptionsInit(&options.gradient);
  char *inputPath = NULL;
  char *outputPath = NULL;
  readCommandLine(argc, argv, &options, &inputPath, &outputPath);
  options.output = outputFileCreate(outputPath);
  bool succeeded =
      options.draw ? toolReport(normLayoutDraw(options.draw, options.target, writeOutput, &options))
                   : process(&options, inputPath);
  if (succeeded)
    outputFilesCommit();
  free(inputPath);
  free(outputPath);
  wordListFree(&options.merged);
  sharedOptionsFree(&options.shared);
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
