#include "lib/driver/entry.h"

#include "dialect/expression_shims.h"
#include "lib/frontend/source/diagnostics.h"
#include "lib/ir/tile_ops.h"
#include "runtime/executable/executable.h"

#include <stdlib.h>
#include <string.h>

// The strings of an array attribute. They live as long as the context; free `items`.
typedef struct Strings {
  const char **items;
  size_t count;
} Strings;

static NormStatus readStrings(MlirOperation op, const char *name, Strings *out_strings) {
  MlirAttribute array = opAttribute(op, name);
  if (!array.ptr)
    return normStatusOk();
  bool isValid = mlirAttributeIsAArray(array);
  size_t count = isValid ? (size_t)mlirArrayAttrGetNumElements(array) : 0;
  *out_strings = (Strings){(const char **)calloc(count + 1, sizeof(char *)), count};
  if (!out_strings->items)
    return statusOutOfMemory();
  for (size_t i = 0; i < count && isValid; i++) {
    out_strings->items[i] = attributeString(mlirArrayAttrGetElement(array, (intptr_t)i));
    isValid = out_strings->items[i] != NULL;
  }
  return isValid ? normStatusOk()
                 : normStatusCreate(NORM_INVALID_PROGRAM, "'%s' must be a list of strings", name);
}

static NormStatus addRequirements(NormExecutable *executable, MlirOperation op, const char *name) {
  Strings requirements = {0};
  NormStatus status = readStrings(op, name, &requirements);
  for (size_t i = 0; i < requirements.count && normStatusIsOk(status); i++)
    status = normExecutableAddRequirement(executable, requirements.items[i]);
  free((void *)requirements.items);
  return status;
}

static NormStatus readInterface(MlirOperation function, const NormSignature *known,
                                NormExecutable **out_executable) {
  bool isEntry = opIs(function, "norm.entry");
  const char *signature = opString(function, isEntry ? "signature" : "norm.signature");
  if (!signature)
    return normStatusCreate(NORM_INVALID_PROGRAM,
                            "this function is not a row program: it has no body or no results");
  const char *name = opString(function, "sym_name");
  RETURN_IF_FAILED(known && !strcmp(known->text, signature)
                       ? executableCreateWith(name, known, out_executable)
                       : normExecutableCreate(name, signature, out_executable));
  (*out_executable)->known = shimExpressions(mlirOperationGetContext(function));
  return addRequirements(*out_executable, function, isEntry ? "requires" : "norm.requires");
}

NormStatus entryReadInterface(MlirOperation function, NormExecutable **out_executable) {
  *out_executable = NULL;
  NormStatus status = readInterface(function, NULL, out_executable);
  return executableFinish(diagnosticsLocate(status, mlirOperationGetLocation(function)),
                          out_executable);
}

static NormStatus addVariant(NormExecutable *executable, MlirOperation entry, const Chip *chip,
                             const BackendCode *code, const char *remarks) {
  const char *ownReason = opString(entry, "reason");
  Text reason = {0};
  textAppend(&reason, "%s%s%s", ownReason ? ownReason : "", *remarks ? "\n" : "", remarks);
  Strings guards = {0};
  NormStatus status = readStrings(entry, "guard", &guards);
  Strings asserts = {0};
  if (normStatusIsOk(status))
    status = readStrings(entry, "asserts", &asserts);
  NormVariantInfo variant = {.structSize = sizeof variant,
                             .target = backendCodeTarget(code, chip),
                             .guards = guards.items,
                             .guardCount = guards.count,
                             .workspace = opString(entry, "workspace"),
                             .schedule = opString(entry, "schedule"),
                             .reason = textString(&reason),
                             .format = code->format,
                             .code = code->bytes,
                             .codeBytes = code->size,
                             .asserts = asserts.items,
                             .assertCount = asserts.count};
  if (normStatusIsOk(status))
    status = normExecutableAddVariant(executable, &variant);
  free((void *)guards.items);
  free((void *)asserts.items);
  textDestroy(&reason);
  return diagnosticsLocate(status, mlirOperationGetLocation(entry));
}

static bool isFirstLaunchOfItsKernel(MlirOperation launch) {
  FOR_EACH_OP (op, mlirOperationGetBlock(launch))
    if (opIs(op, "norm.launch") &&
        mlirStringRefEqual(launchKernelName(op), launchKernelName(launch)))
      return mlirOperationEqual(op, launch);
  return false;
}

static NormStatus addLaunchWith(NormExecutable *executable, MlirOperation launch,
                                const BackendCode *code, Strings grid, Strings arguments) {
  const BackendKernel *kernel = backendCodeFindKernel(code, launchKernelName(launch));
  if (!kernel)
    return normStatusCreate(NORM_INVALID_PROGRAM, "what this launches is not a kernel");
  if (kernel->parameterCount != arguments.count)
    return normStatusCreate(NORM_INVALID_PROGRAM,
                            "the kernel takes %zu arguments, and is given %zu",
                            kernel->parameterCount, arguments.count);
  if (isFirstLaunchOfItsKernel(launch))
    RETURN_IF_FAILED(normExecutableAddKernel(executable, &kernel->info));
  NormLaunchInfo info = {.structSize = sizeof info,
                         .kernel = kernel->info.name,
                         .arguments = arguments.items,
                         .argumentCount = arguments.count};
  for (size_t i = 0; i < grid.count && i < COUNT_OF(info.grid); i++)
    info.grid[i] = grid.items[i];
  return normExecutableAddLaunch(executable, &info);
}

static NormStatus addLaunch(NormExecutable *executable, MlirOperation launch,
                            const BackendCode *code) {
  Strings grid = {0};
  Strings arguments = {0};
  NormStatus status = readStrings(launch, "grid", &grid);
  if (normStatusIsOk(status))
    status = readStrings(launch, "arguments", &arguments);
  if (normStatusIsOk(status))
    status = addLaunchWith(executable, launch, code, grid, arguments);
  free((void *)grid.items);
  free((void *)arguments.items);
  return diagnosticsLocate(status, mlirOperationGetLocation(launch));
}

NormStatus entryReadExecutable(MlirOperation entry, const NormSignature *known, const Chip *chip,
                               const BackendCode *code, const char *remarks,
                               NormExecutable **out_executable) {
  *out_executable = NULL;
  NormStatus status = diagnosticsLocate(readInterface(entry, known, out_executable),
                                        mlirOperationGetLocation(entry));
  if (normStatusIsOk(status))
    status = addVariant(*out_executable, entry, chip, code, remarks);
  FOR_EACH_OP (op, opBlock(entry, 0))
    if (normStatusIsOk(status) && opIs(op, "norm.launch"))
      status = addLaunch(*out_executable, op, code);
  return executableFinish(status, out_executable);
}
