#include "tools/norm-opt/bundle.h"

#include "tools/common/tool.h"
#include "tools/common/views.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Packer {
  const SharedOptions *shared;
  NormProgram *program;
  NormBundle *bundle;
  NormCompileOptions options;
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

static bool isServed(const Packer *packer, const NormArgument *arguments) {
  for (size_t i = 0; packer->variants && i < normExecutableGetVariantCount(packer->variants); i++)
    if (guardHolds(normProgramGetSignature(packer->program),
                   normExecutableGetVariant(packer->variants, i), arguments))
      return true;
  return false;
}

static void addVariant(Packer *packer, const NormArgument *arguments) {
  size_t count = normSignatureGetParameterCount(normProgramGetSignature(packer->program));
  NormExecutable *variant = NULL;
  toolRequire(normProgramCompile(packer->program, &packer->options, arguments, count, &variant));
  if (packer->shared->explain)
    toolRequire(normExecutableExplain(variant, 0, NULL, toolWriteToStream, stderr));
  if (!packer->variants) {
    packer->variants = variant;
    return;
  }
  toolRequire(normExecutableAppend(packer->variants, variant));
  normExecutableRelease(variant);
}

static void addShapes(Packer *packer) {
  Views *views = viewsCreate(normProgramGetSignature(packer->program), packer->shared);
  do {
    NormArgument arguments[NORM_MAX_PARAMETERS] = {0};
    toolRequire(viewsResolve(views, arguments));
    if (!isServed(packer, arguments))
      addVariant(packer, arguments);
  } while (viewsAdvance(views));
  viewsDestroy(views);
}

static void addTarget(Packer *packer, const char *target) {
  packer->options.simulate = target && strncmp(target, "sim:", strlen("sim:")) == 0;
  packer->options.target = packer->options.simulate ? target + strlen("sim:") : target;
  if (sharedOptionsDescribeViews(packer->shared))
    addShapes(packer);
  addVariant(packer, NULL);
  toolRequire(normBundleAdd(packer->bundle, packer->variants));
  normExecutableRelease(packer->variants);
  packer->variants = NULL;
}

void bundleEmit(const char *path, const char *targets, const SharedOptions *options,
                NormWriteCallback write, void *userData) {
  FileContents source = inputFileRead(path, NORM_MAX_SOURCE_BYTES);
  Packer packer = {.shared = options,
                   .program = sharedOptionsCreateProgram(options, path, source),
                   .options = sharedOptionsForCompiler(options, 0)};
  free(source.bytes);
  toolRequire(normBundleCreate(&packer.bundle));
  char *names = targets ? toolFormat("%s", targets) : NULL;
  char *rest = names;
  do
    addTarget(&packer, strsep(&rest, ","));
  while (rest);
  free(names);
  toolRequire(normBundleWrite(packer.bundle, write, userData));
  normBundleDestroy(packer.bundle);
  normProgramRelease(packer.program);
}
