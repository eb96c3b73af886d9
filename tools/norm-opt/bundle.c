#include "tools/norm-opt/bundle.h"

#include "tools/common/tool.h"
#include "tools/common/views.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Packer {
  const BundleRequest *request;
  FileContents source;
  NormProgram *program;
  NormBundle *bundle;
  NormCompileOptions options;
  int functionCount;
  NormExecutable *variants; // Those of the current target so far.
} Packer;

static bool guardHolds(const NormSignature *signature, const NormVariantInfo *variant,
                       const NormArgument *arguments) {
  int64_t holds = 1;
  for (size_t i = 0; i < variant->guardCount && holds; i++)
    toolRequire(normSignatureEvaluate(signature, variant->guards[i], arguments,
                                      normSignatureGetParameterCount(signature), &holds));
  return holds;
}

static bool isServed(const Packer *packer, size_t first, const NormArgument *arguments) {
  for (size_t i = first; packer->variants && i < normExecutableGetVariantCount(packer->variants);
       i++)
    if (guardHolds(normProgramGetSignature(packer->program),
                   normExecutableGetVariant(packer->variants, i), arguments))
      return true;
  return false;
}

static void addVariant(Packer *packer, const NormArgument *arguments) {
  size_t count = normSignatureGetParameterCount(normProgramGetSignature(packer->program));
  NormExecutable *variant = NULL;
  toolRequire(normProgramCompile(packer->program, &packer->options, arguments, count, &variant));
  if (!arguments && !packer->options.ptx &&
      normExecutableGetVariant(variant, 0)->format == NORM_CODE_PTX)
    toolNote("ptxas was not found, so '%s' is stored as PTX, which the driver will compile",
             normProgramGetName(packer->program));
  if (!packer->variants) {
    packer->variants = variant;
    return;
  }
  toolRequire(normExecutableAppend(packer->variants, variant));
  normExecutableRelease(variant);
}

// Variants before `first` do not count as serving a shape.
static void addShapes(Packer *packer, size_t first) {
  Views *views = viewsCreate(normProgramGetSignature(packer->program), packer->request->shared);
  do {
    NormArgument arguments[NORM_MAX_PARAMETERS] = {0};
    toolRequire(viewsResolve(views, arguments));
    if (!isServed(packer, first, arguments))
      addVariant(packer, arguments);
  } while (viewsAdvance(views));
  viewsDestroy(views);
}

// The general variant adds a row up in another order, so it must never get these widths.
static void addWidths(Packer *packer) {
  packer->options.onlyWidths = true;
  addShapes(packer, normExecutableGetVariantCount(packer->variants));
  packer->options.onlyWidths = false;
}

static bool takePrefix(const char **text, const char *prefix) {
  bool hasPrefix = *text && strncmp(*text, prefix, strlen(prefix)) == 0;
  if (hasPrefix)
    *text += strlen(prefix);
  return hasPrefix;
}

static void addTuned(Packer *packer) {
  NormCompileOptions options = packer->options;
  toolRequire(normCacheOpen(NULL, &options.cache));
  toolRequire(normProgramFindTuned(packer->program, &options, &packer->variants));
  if (!packer->variants)
    toolNote("%s has no tuning record of '%s' for %s with these options",
             normCacheGetDirectory(options.cache), normProgramGetName(packer->program),
             options.target ? options.target : "the default target");
  normCacheRelease(options.cache);
}

static void addTarget(Packer *packer, const char *target) {
  packer->options.simulate = takePrefix(&target, "sim:");
  packer->options.ptx = takePrefix(&target, "ptx:");
  packer->options.target = target;
  if (packer->request->takesTuned)
    addTuned(packer);
  if (sharedOptionsDescribeViews(packer->request->shared)) {
    addShapes(packer, 0);
    if (packer->options.batchInvariant)
      addWidths(packer);
  }
  addVariant(packer, NULL);
  toolRequire(normBundleAdd(packer->bundle, packer->variants));
  normExecutableRelease(packer->variants);
  packer->variants = NULL;
}

// A null `name` stands for the default function.
static void addFunction(Packer *packer, const char *name) {
  const BundleRequest *request = packer->request;
  packer->program = programCreate(request->path, packer->source, name, NULL);
  char *targets = request->targets ? toolFormat("%s", request->targets) : NULL;
  char *rest = targets;
  do
    addTarget(packer, strsep(&rest, ","));
  while (rest);
  free(targets);
  normProgramRelease(packer->program);
  packer->functionCount++;
}

static void addListedFunction(const char *name, size_t length, void *packer) {
  char *terminated = toolFormat("%.*s", (int)length, name);
  addFunction(packer, terminated);
  free(terminated);
}

static void addSource(Packer *packer) {
  const char *function = packer->request->shared->function;
  NormProgramOptions options = {.structSize = sizeof options,
                                .sourceName = inputFileName(packer->request->path)};
  if (!function)
    toolRequire(normSourceListFunctions(packer->source.bytes, packer->source.size, &options,
                                        addListedFunction, packer));
  if (packer->functionCount == 0)
    addFunction(packer, function);
}

static NormBundle *parseBundle(const char *path, FileContents file) {
  NormBundle *bundle = NULL;
  toolRequire(
      normStatusPrefix(normBundleRead(file.bytes, file.size, &bundle), "%s", inputFileName(path)));
  return bundle;
}

static void merge(NormBundle *bundle, const char *path) {
  FileContents file = inputFileRead(path, NORM_MAX_SOURCE_BYTES);
  NormBundle *other = parseBundle(path, file);
  for (size_t i = 0; normBundleGetExecutable(other, i); i++)
    toolRequire(
        normStatusPrefix(normBundleAdd(bundle, normBundleGetExecutable(other, i)), "%s", path));
  normBundleDestroy(other);
  free(file.bytes);
}

static void listVariants(const NormBundle *bundle, NormWriteCallback write, void *userData) {
  static const char *const formats[] = {[NORM_CODE_PTX] = "PTX",
                                        [NORM_CODE_CUBIN] = "a cubin",
                                        [NORM_CODE_HSACO] = "an hsaco",
                                        [NORM_CODE_SIMULATOR] = "simulator code"};
  const NormExecutable *executable = NULL;
  for (size_t i = 0; (executable = normBundleGetExecutable(bundle, i)); i++) {
    size_t count = normExecutableGetVariantCount(executable);
    for (size_t v = 0; v < count; v++) {
      const NormVariantInfo *variant = normExecutableGetVariant(executable, v);
      char *heading = toolFormat("%svariant %zu of %zu: %s, %s of %zu bytes\n", i + v ? "\n" : "",
                                 v + 1, count, variant->tuned ? "tuned" : "untuned",
                                 formats[variant->format], variant->codeBytes);
      write(heading, strlen(heading), userData);
      free(heading);
      toolRequire(normExecutableExplain(executable, v, NULL, write, userData));
    }
  }
}

void bundleEmit(const BundleRequest *request, FileContents source, NormWriteCallback write,
                void *userData) {
  Packer packer = {.request = request,
                   .source = source,
                   .options = sharedOptionsForCompiler(request->shared, 0)};
  // What is only explained must not change the bundle.
  packer.options.explain = false;
  toolRequire(normBundleCreate(&packer.bundle));
  for (int i = 0; i < request->merged->count; i++)
    merge(packer.bundle, request->merged->items[i]);
  addSource(&packer);
  if (request->shared->explain)
    listVariants(packer.bundle, toolWriteToStream, stderr);
  toolRequire(normBundleWrite(packer.bundle, write, userData));
  normBundleDestroy(packer.bundle);
}

void bundleExplain(const char *path, FileContents file, NormWriteCallback write, void *userData) {
  NormBundle *bundle = parseBundle(path, file);
  listVariants(bundle, write, userData);
  normBundleDestroy(bundle);
}
