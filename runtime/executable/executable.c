#include "runtime/executable/executable.h"

#include "lib/support/growable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

// ARRAY_PUSH, for an arena that returns NULL when it runs out.
#define PUSH_OR_RETURN(arena, array, item)                                                         \
  do {                                                                                             \
    void *grown_ = arenaGrow(arena, (array).items, (array).count, sizeof(item));                   \
    if (!grown_)                                                                                   \
      return statusOutOfMemory();                                                                  \
    (array).items = grown_;                                                                        \
    (array).items[(array).count++] = (item);                                                       \
  } while (0)

// Replaces a caller's string by our copy of it.
static NormStatus own(NormExecutable *executable, const char **text, const char *ifAbsent) {
  const char *source = *text && **text ? *text : ifAbsent;
  *text = arenaCopyString(&executable->arena, source, strlen(source));
  return *text ? normStatusOk() : statusOutOfMemory();
}

static NormStatus ownFormula(NormExecutable *executable, const char **text, Formula *out_formula) {
  RETURN_IF_FAILED(signatureCompile(executable->signature, executable->known, &executable->arena,
                                    *text, out_formula));
  return own(executable, text, "");
}

static NormStatus ownFormulas(NormExecutable *executable, const char *const **texts, size_t count,
                              Formula **out_formulas) {
  const char **copies = ARENA_NEW(&executable->arena, const char *, count);
  *out_formulas = ARENA_NEW(&executable->arena, Formula, count);
  if (!copies || !*out_formulas)
    return statusOutOfMemory();
  for (size_t i = 0; i < count; i++) {
    copies[i] = *texts ? (*texts)[i] : NULL;
    RETURN_IF_FAILED(ownFormula(executable, &copies[i], &(*out_formulas)[i]));
  }
  *texts = copies;
  return normStatusOk();
}

//===-- Building -------------------------------------------------------------------------------===

NormStatus executableFinish(NormStatus status, NormExecutable **executable) {
  if (normStatusIsOk(status)) {
    (*executable)->known = NULL;
  } else {
    normExecutableRelease(*executable);
    *executable = NULL;
  }
  return status;
}

NormStatus executableCreateWith(const char *name, const NormSignature *signature,
                                NormExecutable **out_executable) {
  NormExecutable *executable = *out_executable = calloc(1, sizeof *executable);
  if (!executable)
    return statusOutOfMemory();
  atomic_init(&executable->references, 1);
  executable->name = name;
  executable->signature = (NormSignature *)signature;
  atomic_fetch_add(&executable->signature->references, 1);
  return executableFinish(own(executable, &executable->name, ""), out_executable);
}

NormStatus normExecutableCreate(const char *name, const char *signature,
                                NormExecutable **out_executable) {
  *out_executable = NULL;
  NormSignature *parsed = NULL;
  RETURN_IF_FAILED(normSignatureParse(signature, &parsed));
  NormStatus status = executableCreateWith(name, parsed, out_executable);
  normSignatureDestroy(parsed);
  return status;
}

NormExecutable *normExecutableRetain(NormExecutable *executable) {
  atomic_fetch_add(&executable->references, 1);
  return executable;
}

void normExecutableRelease(NormExecutable *executable) {
  if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
    return;
  normSignatureDestroy(executable->signature);
  arenaDestroy(&executable->arena);
  free(executable);
}

NormStatus normExecutableAddRequirement(NormExecutable *executable, const char *expression) {
  CallRequirement requirement = {.text = expression};
  RETURN_IF_FAILED(ownFormula(executable, &requirement.text, &requirement.formula));
  PUSH_OR_RETURN(&executable->arena, executable->requirements, requirement);
  return normStatusOk();
}

static NormStatus ownAsserts(NormExecutable *executable, Variant *variant) {
  NormVariantInfo *info = &variant->info;
  if (info->assertCount > NORM_MAX_ASSERTS)
    return INVALID_ARGUMENT("a variant has %zu asserts, but the limit is %d", info->assertCount,
                            NORM_MAX_ASSERTS);
  const char **copies = ARENA_NEW(&executable->arena, const char *, info->assertCount);
  Digest *digests = ARENA_NEW(&executable->arena, Digest, info->assertCount);
  if (!copies || !digests)
    return statusOutOfMemory();
  for (size_t i = 0; i < info->assertCount; i++) {
    copies[i] = info->asserts ? info->asserts[i] : NULL;
    RETURN_IF_FAILED(own(executable, &copies[i], ""));
    digests[i] = digestSha256(copies[i], strlen(copies[i]));
  }
  info->asserts = copies;
  variant->hasAsserts = info->assertCount > 0;
  if (variant->hasAsserts)
    variant->asserts = (AssertMessages){digestSha256(digests, info->assertCount * sizeof *digests),
                                        copies, info->assertCount};
  return normStatusOk();
}

static NormStatus ownVariant(NormExecutable *executable, Variant *variant) {
  NormVariantInfo *info = &variant->info;
  RETURN_IF_FAILED(ownAsserts(executable, variant));
  RETURN_IF_FAILED(own(executable, &info->target, ""));
  RETURN_IF_FAILED(own(executable, &info->schedule, ""));
  RETURN_IF_FAILED(own(executable, &info->reason, ""));
  RETURN_IF_FAILED(ownFormulas(executable, &info->guards, info->guardCount, &variant->guards));
  if (info->workspace && *info->workspace)
    RETURN_IF_FAILED(ownFormula(executable, &info->workspace, &variant->workspace));
  else
    info->workspace = "";
  info->code = arenaCopyString(&executable->arena, info->code, info->codeBytes);
  return info->code ? normStatusOk() : statusOutOfMemory();
}

NormStatus normExecutableAddVariant(NormExecutable *executable, const NormVariantInfo *variant) {
  Variant added = {0};
  RETURN_IF_FAILED(GROWABLE_READ(NormVariantInfo, &added.info, variant));
  if (!added.info.target || !*added.info.target)
    return INVALID_ARGUMENT("a variant needs a target");
  if (added.info.format < NORM_CODE_PTX || added.info.format > NORM_CODE_SIMULATOR)
    return INVALID_ARGUMENT("unknown code format %d", (int)added.info.format);
  if (added.info.codeBytes && !added.info.code)
    return INVALID_ARGUMENT("a variant's code is NULL");
  RETURN_IF_FAILED(ownVariant(executable, &added));
  PUSH_OR_RETURN(&executable->arena, executable->variants, added);
  return normStatusOk();
}

static Variant *lastVariant(NormExecutable *executable) {
  size_t count = executable->variants.count;
  return count ? &executable->variants.items[count - 1] : NULL;
}

// The kernel count if there is no such kernel.
static size_t findKernel(const Variant *variant, const char *name) {
  size_t index = 0;
  while (index < variant->kernels.count && strcmp(variant->kernels.items[index].name, name) != 0)
    index++;
  return index;
}

static NormStatus checkKernel(const Variant *variant, const NormKernelInfo *kernel) {
  if (!*kernel->name)
    return INVALID_ARGUMENT("a kernel needs a name");
  if (findKernel(variant, kernel->name) < variant->kernels.count)
    return INVALID_ARGUMENT("kernel '%s' was added twice", kernel->name);
  if (!kernel->code != !kernel->codeBytes)
    return INVALID_ARGUMENT("kernel '%s' needs both its code and that code's size, or neither",
                            kernel->name);
  if (kernel->threads < 1 || kernel->threads > MAX_THREADS)
    return INVALID_ARGUMENT("kernel '%s' has %d threads, but a block has 1 to %d", kernel->name,
                            kernel->threads, MAX_THREADS);
  if (kernel->cluster < 0 || kernel->cluster > UINT8_MAX || kernel->dynamicLocalBytes < 0)
    return INVALID_ARGUMENT("kernel '%s' cannot have clusters of %d and %d bytes of local memory",
                            kernel->name, kernel->cluster, kernel->dynamicLocalBytes);
  if (kernel->cooperative && kernel->cluster > 1)
    return INVALID_ARGUMENT("kernel '%s' is cooperative, so it cannot have clusters", kernel->name);
  return normStatusOk();
}

NormStatus normExecutableAddKernel(NormExecutable *executable, const NormKernelInfo *kernel) {
  Variant *variant = lastVariant(executable);
  if (!variant)
    return INVALID_ARGUMENT("add a variant before its kernels");
  NormKernelInfo added;
  RETURN_IF_FAILED(GROWABLE_READ(NormKernelInfo, &added, kernel));
  RETURN_IF_FAILED(own(executable, &added.name, ""));
  RETURN_IF_FAILED(checkKernel(variant, &added));
  if (added.code &&
      !(added.code = arenaCopyString(&executable->arena, added.code, added.codeBytes)))
    return statusOutOfMemory();
  added.cluster = added.cluster ? added.cluster : 1;
  PUSH_OR_RETURN(&executable->arena, variant->kernels, added);
  return normStatusOk();
}

static NormStatus ownArgument(NormExecutable *executable, const char **text,
                              LaunchArgument *out_argument) {
  if (*text && !strcmp(*text, SIGNATURE_FAILURE_RECORD))
    out_argument->kind = ARGUMENT_FAILURE_RECORD;
  else if (*text && !strcmp(*text, SIGNATURE_FAILURE_TICKET))
    out_argument->kind = ARGUMENT_FAILURE_TICKET;
  else if (*text && !strcmp(*text, SIGNATURE_COUNTERS))
    out_argument->kind = ARGUMENT_COUNTERS;
  else
    return ownFormula(executable, text, &out_argument->formula);
  return own(executable, text, "");
}

static NormStatus ownArguments(NormExecutable *executable, Launch *launch) {
  NormLaunchInfo *info = &launch->info;
  const char **copies = ARENA_NEW(&executable->arena, const char *, info->argumentCount);
  launch->arguments = ARENA_NEW(&executable->arena, LaunchArgument, info->argumentCount);
  if (!copies || !launch->arguments)
    return statusOutOfMemory();
  for (size_t i = 0; i < info->argumentCount; i++) {
    copies[i] = info->arguments ? info->arguments[i] : NULL;
    RETURN_IF_FAILED(ownArgument(executable, &copies[i], &launch->arguments[i]));
  }
  info->arguments = copies;
  return normStatusOk();
}

static NormStatus ownLaunch(NormExecutable *executable, Launch *launch) {
  NormLaunchInfo *info = &launch->info;
  if (info->argumentCount > NORM_MAX_KERNEL_ARGUMENTS)
    return INVALID_ARGUMENT("kernel '%s' has %zu arguments, but the limit is %d", info->kernel,
                            info->argumentCount, NORM_MAX_KERNEL_ARGUMENTS);
  for (int axis = 0; axis < 3; axis++) {
    if (!info->grid[axis]) {
      info->grid[axis] = "1";
      exprTableAdd(executable->known, "1", &(Expr){.kind = EXPR_CONSTANT, .value = 1});
    }
    RETURN_IF_FAILED(ownFormula(executable, &info->grid[axis], &launch->grid[axis]));
  }
  return ownArguments(executable, launch);
}

NormStatus normExecutableAddLaunch(NormExecutable *executable, const NormLaunchInfo *launch) {
  Variant *variant = lastVariant(executable);
  if (!variant)
    return INVALID_ARGUMENT("add a variant before its launches");
  Launch added = {0};
  RETURN_IF_FAILED(GROWABLE_READ(NormLaunchInfo, &added.info, launch));
  RETURN_IF_FAILED(own(executable, &added.info.kernel, ""));
  added.kernel = findKernel(variant, added.info.kernel);
  if (added.kernel == variant->kernels.count)
    return INVALID_ARGUMENT("the variant has no kernel '%s' to launch", added.info.kernel);
  RETURN_IF_FAILED(ownLaunch(executable, &added));
  PUSH_OR_RETURN(&executable->arena, variant->launches, added);
  for (size_t i = 0; i < added.info.argumentCount; i++) {
    if (added.arguments[i].kind == ARGUMENT_COUNTERS)
      variant->hasCounters = true;
    else if (added.arguments[i].kind != ARGUMENT_FORMULA)
      variant->hasAsserts = true;
  }
  return normStatusOk();
}

NormStatus executableCheckSameSignature(const NormExecutable *executable,
                                        const NormExecutable *other) {
  if (!strcmp(executable->signature->text, other->signature->text))
    return normStatusOk();
  return INVALID_ARGUMENT("the signatures differ: %s and %s", executable->signature->text,
                          other->signature->text);
}

static void listTrees(const Variant *variant, ExprTable *table) {
  for (size_t i = 0; i < variant->info.guardCount; i++)
    exprTableAdd(table, variant->info.guards[i], variant->guards[i].expr);
  if (variant->workspace.expr)
    exprTableAdd(table, variant->info.workspace, variant->workspace.expr);
  for (size_t i = 0; i < variant->launches.count; i++) {
    const Launch *launch = &variant->launches.items[i];
    for (int axis = 0; axis < 3; axis++)
      exprTableAdd(table, launch->info.grid[axis], launch->grid[axis].expr);
    for (size_t j = 0; j < launch->info.argumentCount; j++)
      if (launch->arguments[j].kind == ARGUMENT_FORMULA)
        exprTableAdd(table, launch->info.arguments[j], launch->arguments[j].formula.expr);
  }
}

static NormStatus addWhole(NormExecutable *executable, const Variant *variant,
                           const NormVariantInfo *info) {
  RETURN_IF_FAILED(normExecutableAddVariant(executable, info));
  for (size_t i = 0; i < variant->kernels.count; i++)
    RETURN_IF_FAILED(normExecutableAddKernel(executable, &variant->kernels.items[i]));
  for (size_t i = 0; i < variant->launches.count; i++)
    RETURN_IF_FAILED(normExecutableAddLaunch(executable, &variant->launches.items[i].info));
  return normStatusOk();
}

static NormStatus copyVariant(NormExecutable *executable, const Variant *variant,
                              const NormVariantInfo *info) {
  ExprTable trees = {0};
  listTrees(variant, &trees);
  executable->known = &trees;
  NormStatus status = addWhole(executable, variant, info);
  executable->known = NULL;
  arenaDestroy(&trees.arena);
  return status;
}

static bool hasRequirement(const NormExecutable *executable, const char *text) {
  for (size_t i = 0; i < executable->requirements.count; i++)
    if (!strcmp(executable->requirements.items[i].text, text))
      return true;
  return false;
}

NormStatus executableCopyVariants(NormExecutable *executable, const NormExecutable *source,
                                  size_t first, size_t end) {
  for (size_t i = 0; i < source->requirements.count; i++) {
    const char *requirement = source->requirements.items[i].text;
    if (!hasRequirement(executable, requirement))
      RETURN_IF_FAILED(normExecutableAddRequirement(executable, requirement));
  }
  for (size_t i = first; i < end; i++)
    RETURN_IF_FAILED(
        copyVariant(executable, &source->variants.items[i], &source->variants.items[i].info));
  return normStatusOk();
}

NormStatus normExecutableAppend(NormExecutable *executable, const NormExecutable *source) {
  RETURN_IF_FAILED(executableCheckSameSignature(executable, source));
  return executableCopyVariants(executable, source, 0, source->variants.count);
}

NormStatus executableExtract(const NormExecutable *source, size_t variant, const char *name,
                             NormExecutable **out_executable) {
  RETURN_IF_FAILED(executableCreateWith(name, source->signature, out_executable));
  NormStatus status = executableCopyVariants(*out_executable, source, variant, variant + 1);
  return executableFinish(status, out_executable);
}

NormStatus executableRelabel(const NormExecutable *source, const NormVariantInfo *info,
                             NormExecutable **out_executable) {
  RETURN_IF_FAILED(executableCreateWith(source->name, source->signature, out_executable));
  NormStatus status = executableCopyVariants(*out_executable, source, 0, 0);
  if (normStatusIsOk(status))
    status = copyVariant(*out_executable, &source->variants.items[0], info);
  return executableFinish(status, out_executable);
}

//===-- Reading --------------------------------------------------------------------------------===

const char *normExecutableGetName(const NormExecutable *executable) {
  return executable->name;
}

const NormSignature *normExecutableGetSignature(const NormExecutable *executable) {
  return executable->signature;
}

const char *normExecutableGetRequirement(const NormExecutable *executable, size_t index) {
  return index < executable->requirements.count ? executable->requirements.items[index].text : NULL;
}

size_t normExecutableGetVariantCount(const NormExecutable *executable) {
  return executable->variants.count;
}

static const Variant *variantAt(const NormExecutable *executable, size_t index) {
  return index < executable->variants.count ? &executable->variants.items[index] : NULL;
}

const NormVariantInfo *normExecutableGetVariant(const NormExecutable *executable, size_t variant) {
  const Variant *found = variantAt(executable, variant);
  return found ? &found->info : NULL;
}

const NormKernelInfo *normExecutableGetKernel(const NormExecutable *executable, size_t variant,
                                              size_t index) {
  const Variant *found = variantAt(executable, variant);
  return found && index < found->kernels.count ? &found->kernels.items[index] : NULL;
}

const NormLaunchInfo *normExecutableGetLaunch(const NormExecutable *executable, size_t variant,
                                              size_t index) {
  const Variant *found = variantAt(executable, variant);
  return found && index < found->launches.count ? &found->launches.items[index].info : NULL;
}

void executableListTargets(const NormExecutable *executable, Text *list) {
  static const char *const formats[] = {[NORM_CODE_PTX] = "PTX",
                                        [NORM_CODE_CUBIN] = "cubin",
                                        [NORM_CODE_HSACO] = "hsaco",
                                        [NORM_CODE_SIMULATOR] = "simulator"};
  for (size_t i = 0; i < executable->variants.count; i++) {
    const NormVariantInfo *info = &executable->variants.items[i].info;
    char item[64];
    (void)snprintf(item, sizeof item, "%.32s (%s)", info->target, formats[info->format]);
    if (!strstr(textString(list), item))
      textAppend(list, "%s%s", list->length ? ", " : "", item);
  }
}

//===-- Checking calls -------------------------------------------------------------------------===

static NormStatus brokenRequirement(const NormSignature *signature, const Formula *formula,
                                    const Environment *environment) {
  Text text = {0};
  signatureExplain(signature, formula, environment, &text);
  NormStatus status = INVALID_ARGUMENT("the program requires %s", textString(&text));
  textDestroy(&text);
  return status;
}

NormStatus executableCheckRequirements(const NormExecutable *executable,
                                       const Environment *environment) {
  for (size_t i = 0; i < executable->requirements.count; i++) {
    const Formula *formula = &executable->requirements.items[i].formula;
    int64_t holds = 0;
    RETURN_IF_FAILED(signatureEvaluate(executable->signature, formula, environment, &holds));
    if (!holds)
      return brokenRequirement(executable->signature, formula, environment);
  }
  return normStatusOk();
}

NormStatus executableBind(const NormExecutable *executable, const NormArgument *arguments,
                          size_t count, Environment *out_environment) {
  RETURN_IF_FAILED(bindCall(executable->signature, arguments, count, out_environment));
  return executableCheckRequirements(executable, out_environment);
}

NormStatus normExecutableCheck(const NormExecutable *executable, const NormArgument *arguments,
                               size_t count) {
  Environment environment;
  return executableBind(executable, arguments, count, &environment);
}
