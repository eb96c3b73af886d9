#include "lib/driver/options.h"

#include "lib/abi/schedule.h"
#include "lib/frontend/source/diagnostics.h"
#include "lib/support/integer.h"

#include <stdlib.h>
#include <string.h>

enum {
  WIDEST_ACCESS_BYTES = 16, // No kernel gains from a greater alignment.
};

NormStatus optionsFindChip(const char *name, const Chip **out_chip) {
  *out_chip = chipFind(name);
  if (*out_chip)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "unknown target '%s'; the targets are %s", name,
                          chipNames());
}

const Chip *optionsDefaultChip(NormEmitKind kind) {
  return chipFind(kind == NORM_EMIT_AMDGCN || kind == NORM_EMIT_HSACO ? "gfx942" : "sm_90");
}

NormStatus optionsCheck(const NormCompileOptions *options) {
  const Chip *chip = NULL;
  if (options->target)
    RETURN_IF_FAILED(optionsFindChip(options->target, &chip));
  if (options->maxLocalMemory < 0 || options->processors < 0)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "the local memory limit and the processor count cannot be negative");
  ScheduleList pins;
  return options->schedule ? scheduleParse(options->schedule, strlen(options->schedule), &pins)
                           : normStatusOk();
}

static MlirAttribute integerAttribute(MlirContext context, int64_t value) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), value);
}

static void recordString(MlirOperation op, const char *name, const char *value) {
  if (value)
    opSetAttribute(op, name, mlirStringAttrGet(mlirOperationGetContext(op), irString(value)));
}

static void recordInteger(MlirOperation op, const char *name, int64_t value) {
  if (value)
    opSetAttribute(op, name, integerAttribute(mlirOperationGetContext(op), value));
}

static void recordSwitch(MlirOperation op, const char *name, bool isOn) {
  if (isOn)
    opSetAttribute(op, name, mlirUnitAttrGet(mlirOperationGetContext(op)));
}

static NormStatus recordSchedule(MlirOperation module, const char *schedule) {
  if (!schedule || !*schedule)
    return normStatusOk();
  bool hasRowProgram = false;
  FOR_EACH_OP (op, opBlock(module, 0)) {
    if (opIs(op, "func.func") && !opHasAttribute(op, "norm.host")) {
      recordString(op, "norm.schedule", schedule);
      hasRowProgram = true;
    }
  }
  if (hasRowProgram)
    return normStatusOk();
  return normStatusCreate(
      NORM_INVALID_ARGUMENT,
      "a schedule applies to a row program, and this is a tile kernel with no parameters");
}

static NormStatus checkTarget(MlirOperation module) {
  if (!opHasAttribute(module, "norm.target"))
    return normStatusOk();
  const char *target = opString(module, "norm.target");
  const Chip *chip = NULL;
  return optionsFindChip(target ? target : "", &chip);
}

NormStatus optionsRecord(MlirOperation module, const NormCompileOptions *options,
                         const Chip *defaultChip) {
  RETURN_IF_FAILED(optionsCheck(options));
  recordString(module, "norm.target", options->target);
  if (defaultChip && !opHasAttribute(module, "norm.target"))
    recordString(module, "norm.target", defaultChip->name);
  recordString(module, "norm.model", options->model);
  recordInteger(module, "norm.max_local_memory", options->maxLocalMemory);
  recordInteger(module, "norm.processors", options->processors);
  recordSwitch(module, "norm.batch_invariant", options->batchInvariant);
  recordSwitch(module, "norm.dependent_launch", options->dependentLaunch);
  recordSwitch(module, "norm.portable", options->ptx);
  recordSwitch(module, "norm.checked", options->simulate);
  recordSwitch(module, "norm.explain", options->explain);
  recordSwitch(module, "norm.line_info", options->lineInfo);
  RETURN_IF_FAILED(recordSchedule(module, options->schedule));
  return diagnosticsLocate(checkTarget(module), mlirOperationGetLocation(module));
}

static MlirNamedAttribute field(const char *name, MlirAttribute value) {
  MlirIdentifier key = mlirIdentifierGet(mlirAttributeGetContext(value), irString(name));
  return mlirNamedAttributeGet(key, value);
}

static MlirAttribute describeArgument(MlirContext context, const NormArgument *argument,
                                      ArgumentsUse use) {
  if (argument->rank == NORM_RANK_SCALAR) {
    MlirNamedAttribute value = field("value", integerAttribute(context, argument->integer));
    return mlirDictionaryAttrGet(context, !normElementTypeIsFloat(argument->element), &value);
  }
  int64_t alignment =
      gcdInt(WIDEST_ACCESS_BYTES, (int64_t)((uintptr_t)argument->data % WIDEST_ACCESS_BYTES));
  MlirNamedAttribute fields[6] = {
      field("sizes", mlirDenseI64ArrayGet(context, argument->rank, argument->sizes)),
      field("strides", mlirDenseI64ArrayGet(context, argument->rank, argument->strides)),
      field("alignment", integerAttribute(context, alignment)),
  };
  intptr_t count = 3;
  if (use.widthsChange)
    fields[count++] = field("changes", mlirUnitAttrGet(context));
  if (use.onlyWidths)
    fields[count++] = field("only_widths", mlirUnitAttrGet(context));
  if (use.isSearch)
    fields[count++] = field("searched", mlirUnitAttrGet(context));
  return mlirDictionaryAttrGet(context, count, fields);
}

void optionsRecordArguments(MlirOperation function, const NormArgument *arguments, size_t count,
                            ArgumentsUse use) {
  if (!opIs(function, "func.func"))
    return;
  MlirContext context = mlirOperationGetContext(function);
  MlirAttribute items[NORM_MAX_PARAMETERS];
  for (size_t i = 0; i < count; i++)
    items[i] = describeArgument(context, &arguments[i], use);
  opSetAttribute(function, "norm.operands", mlirArrayAttrGet(context, (intptr_t)count, items));
}

NormStatus optionsRecordGuard(MlirOperation function, const char *const *guards, size_t count) {
  if (!opIs(function, "func.func"))
    return normStatusOk();
  MlirContext context = mlirOperationGetContext(function);
  MlirAttribute *items = calloc(count + 1, sizeof *items);
  if (!items)
    return statusOutOfMemory();
  for (size_t i = 0; i < count; i++)
    items[i] = mlirStringAttrGet(context, irString(guards[i]));
  opSetAttribute(function, "norm.guard", mlirArrayAttrGet(context, (intptr_t)count, items));
  free(items);
  return normStatusOk();
}
