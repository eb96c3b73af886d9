#include "norm/Check.h"

#include "lib/check/reference/reference.h"
#include "lib/driver/search.h"
#include "lib/frontend/source/function.h"

typedef struct Check {
  const NormProgram *program;
  NormCheckOptions options;
  Unit unit;
  ReferenceCall call;
} Check;

bool normProgramHasReference(const NormProgram *program) {
  return program->hasReference;
}

// The caller destroys the unit, whether or not this fails.
static NormStatus checkOpen(const NormProgram *program, const NormCheckOptions *options,
                            const NormArgument *arguments, size_t count, Check *out_check) {
  const NormSignature *signature = normProgramGetSignature(program);
  MlirOperation function = noOp;
  *out_check = (Check){.program = program};
  if (program->hasReference)
    RETURN_IF_FAILED(programOpen(program, &out_check->unit, &function));
  RETURN_IF_FAILED(OPTIONS_READ(NormCheckOptions, &out_check->options, options));
  out_check->call =
      (ReferenceCall){.function = function.ptr ? functionGetReference(function) : noOp,
                      .arguments = arguments,
                      .inputCount = normSignatureGetInputCount(signature),
                      .argumentCount = count,
                      .threads = out_check->options.threads};
  return argumentsCheckCount(signature, count);
}

static NormStatus requireReference(const NormProgram *program) {
  if (program->hasReference)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' has no row program as its reference",
                          normProgramGetName(program));
}

NormStatus normProgramFillInputs(const NormProgram *program, const NormCheckOptions *options,
                                 NormArgument *arguments, size_t count, const bool *chosen) {
  Check check;
  NormStatus status = checkOpen(program, options, arguments, count, &check);
  if (normStatusIsOk(status))
    status = referenceFill(check.call.function, arguments, check.call.inputCount, chosen,
                           check.options.seed, check.options.threads);
  unitDestroy(&check.unit);
  return status;
}

NormStatus normProgramCheck(const NormProgram *program, const NormCheckOptions *options,
                            const NormArgument *arguments, size_t count) {
  RETURN_IF_FAILED(requireReference(program));
  Check check;
  ReferenceReport report = {0};
  NormStatus status = checkOpen(program, options, arguments, count, &check);
  if (normStatusIsOk(status))
    status = referenceCheck(&check.call, &report);
  unitDestroy(&check.unit);
  return normStatusIsOk(status) ? programJudge(program, &report) : status;
}

static NormStatus compare(const Check *check, size_t index, const NormArgument *expected) {
  if (index < check->call.inputCount || index >= check->call.argumentCount)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "parameter %zu is not a result", index);
  if (check->options.hasTolerance && !(check->options.tolerance >= 0))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the tolerance must be 0 or more");
  double tolerance = check->options.hasTolerance ? check->options.tolerance : -1;
  ReferenceReport report = {0};
  RETURN_IF_FAILED(
      referenceCompare(&check->call, index - check->call.inputCount, expected, tolerance, &report));
  return programJudge(check->program, &report);
}

NormStatus normProgramCompare(const NormProgram *program, const NormCheckOptions *options,
                              const NormArgument *arguments, size_t count, size_t index,
                              const NormArgument *expected) {
  Check check;
  NormStatus status = checkOpen(program, options, arguments, count, &check);
  if (normStatusIsOk(status))
    status = compare(&check, index, expected);
  unitDestroy(&check.unit);
  return status;
}

NormStatus normProgramEvaluate(const NormProgram *program, const NormCheckOptions *options,
                               const NormArgument *arguments, size_t count) {
  RETURN_IF_FAILED(requireReference(program));
  Check check;
  NormStatus status = checkOpen(program, options, arguments, count, &check);
  if (normStatusIsOk(status))
    status = referenceEvaluate(&check.call);
  unitDestroy(&check.unit);
  return status;
}

static NormStatus countSparseBytes(const Check *check, int64_t *out_bytes) {
  const NormSignature *signature = normProgramGetSignature(check->program);
  int32_t overwrites[NORM_MAX_PARAMETERS];
  for (size_t i = 0; i < check->call.argumentCount; i++)
    overwrites[i] = normSignatureGetParameter(signature, i)->overwrites;
  ReferenceTraffic traffic;
  RETURN_IF_FAILED(referenceCountTraffic(&check->call, overwrites, &traffic));
  for (size_t i = 0; traffic.isSparse && i < check->call.argumentCount; i++) {
    const NormArgument *tensor = &check->call.arguments[i];
    *out_bytes += minInt(bytesOfElements(elementSizeOf(tensor->element), traffic.elements[i]),
                         normArgumentGetSpanBytes(tensor));
  }
  return normStatusOk();
}

NormStatus normProgramCountSparseBytes(const NormProgram *program, const NormArgument *arguments,
                                       size_t count, int64_t *out_bytes) {
  *out_bytes = 0;
  if (!program->hasReference)
    return normStatusOk();
  Check check;
  NormStatus status = checkOpen(program, NULL, arguments, count, &check);
  if (normStatusIsOk(status))
    status = countSparseBytes(&check, out_bytes);
  unitDestroy(&check.unit);
  return status;
}

NormStatus normArgumentConvert(const NormArgument *destination, const NormArgument *source) {
  return referenceConvert(destination, source, 0);
}
