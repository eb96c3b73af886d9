#include "lib/rows/actuals.h"

#include "lib/rows/facts.h"
#include "lib/support/integer.h"

#include <inttypes.h>

int64_t actualValue(const Actuals *call, Size size) {
  Size value = sizeSubstitute(&call->program->sizes, &call->values, size);
  return value->kind == EXPR_CONSTANT ? value->value : -1;
}

static void setActual(Actuals *call, Size atom, int64_t value) {
  atom = sizeResolve(&call->program->sizes, atom);
  if (sizeIsAtom(atom) && !mapGet(&call->values, atom))
    mapSet(call->program->arena, &call->values, atom, sizeConstant(&call->program->sizes, value));
}

static MlirAttribute field(MlirAttribute entry, const char *name) {
  return mlirDictionaryAttrGetElementByName(entry, irString(name));
}

static bool readActual(Actuals *call, const Operand *operand, MlirAttribute entry, Actual *actual) {
  call->widthsChange |= field(entry, "changes").ptr != NULL;
  call->onlyWidths |= field(entry, "only_widths").ptr != NULL;
  call->isSearch |= field(entry, "searched").ptr != NULL;
  if (!operand->isTensor) {
    if (field(entry, "value").ptr && !mlirTypeIsAFloat(operand->element))
      setActual(call, operand->value, mlirIntegerAttrGetValueInt(field(entry, "value")));
    return true;
  }
  if (attributeIntegers(field(entry, "sizes"), actual->sizes, NORM_MAX_RANK) != operand->rank)
    return irError(operand->location, "the tensor given for '%s' does not have rank %d",
                   operand->name, operand->rank);
  bool strided =
      attributeIntegers(field(entry, "strides"), actual->strides, NORM_MAX_RANK) == operand->rank;
  MlirAttribute alignment = field(entry, "alignment");
  actual->alignment = alignment.ptr ? mlirIntegerAttrGetValueInt(alignment) : WIDEST_ACCESS;
  int64_t packed = 1;
  for (int i = operand->rank - 1; i >= 0; i--) {
    // As at launch, a dimension of one element or none counts as packed.
    if (!strided || actual->sizes[i] <= 1)
      actual->strides[i] = packed;
    if (actual->sizes[i] < 0 || actual->strides[i] < 0 ||
        !exprApply(EXPR_MUL, maxInt(actual->sizes[i], 1), actual->strides[i], &packed))
      return irError(operand->location, "the sizes and strides given for '%s' are out of range",
                     operand->name);
    setActual(call, operand->sizes[i], actual->sizes[i]);
    setActual(call, operand->strides[i], actual->strides[i]);
  }
  actual->isGiven = true;
  return true;
}

static bool checkActuals(Actuals *call) {
  RowProgram *program = call->program;
  for (size_t i = 0; i < program->parameters.count; i++) {
    const Operand *operand = program->parameters.items[i];
    for (int j = 0; j < operand->rank; j++)
      if (actualValue(call, operand->sizes[j]) != call->operands[i].sizes[j])
        return irError(
            operand->location, "dimension %d of '%s' must be %s, but the tensor given has %" PRId64,
            j, operand->name,
            sizeText(&call->program->sizes,
                     sizeSubstitute(&call->program->sizes, &call->values, operand->sizes[j])),
            call->operands[i].sizes[j]);
  }
  // An empty tensor has no strides to speak of, so the launch is left to judge those.
  for (size_t i = 0; i < program->symbols.count; i++)
    if (!actualValue(call, program->symbols.items[i]))
      return true;
  StringArray requirements = programRequirements(program);
  for (size_t i = 0; i < requirements.count; i++) {
    Size condition = factsParse(program, requirements.items[i]);
    if (!condition)
      return false;
    if (!actualValue(call, condition))
      return irError(mlirOperationGetLocation(program->function),
                     "the function requires '%s', which is false for the tensors given",
                     requirements.items[i]);
  }
  return true;
}

bool actualsRead(RowProgram *program, Actuals *out_call) {
  Actuals *call = out_call;
  *call = (Actuals){.program = program};
  MlirAttribute entries = opAttribute(program->function, "norm.operands");
  if ((size_t)mlirArrayAttrGetNumElements(entries) != program->parameters.count)
    return irError(mlirOperationGetLocation(program->function),
                   "norm.operands must have %zu entries: the arguments, then the results",
                   program->parameters.count);
  call->operands = ARENA_NEW(program->arena, Actual, program->parameters.count);
  for (size_t i = 0; i < program->parameters.count; i++)
    if (!readActual(call, program->parameters.items[i],
                    mlirArrayAttrGetElement(entries, (intptr_t)i), &call->operands[i]))
      return false;
  return checkActuals(call);
}
