#include "norm/Gradient.h"

#include "lib/check/reference/reference.h"
#include "lib/driver/passes.h"
#include "lib/driver/program.h"
#include "lib/frontend/autodiff/autodiff.h"
#include "lib/frontend/source/function.h"

#include <stdlib.h>
#include <string.h>

struct NormGradient {
  NormProgram *program, *forward, *backward;
  char *source, *explanation;
  NormGradientLink links[NORM_MAX_PARAMETERS];
};

// With locations, so that a later error names its place in the program that the user wrote.
static char *print(MlirOperation module) {
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
  Text text = {0};
  mlirOperationPrintWithFlags(module, flags, irAppendToText, &text);
  mlirOpPrintingFlagsDestroy(flags);
  return textTake(&text);
}

static NormStatus createProgram(const NormGradient *gradient, MlirOperation function,
                                NormProgram **out_program) {
  NormProgramOptions options = {.structSize = sizeof options,
                                .sourceName = gradient->program->source.name,
                                .function = opString(function, "sym_name")};
  return programCreateFromSource(gradient->source, strlen(gradient->source), true, &options,
                                 out_program);
}

static NormStatus derive(NormGradient *gradient, Unit *unit, Derivation *d) {
  RETURN_IF_FAILED(programOpen(gradient->program, unit, &d->function));
  if (!gradient->program->isRowProgram)
    return normStatusCreate(NORM_INVALID_PROGRAM,
                            "'%s' is a tile kernel, and only a row program can be differentiated",
                            normProgramGetName(gradient->program));
  functionIsolate(d->function);
  passesLoadDialects(unit->module, STAGE_SIGNATURE);
  if (!passRunWith(&derivePass, unit->module, d))
    return diagnosticsToStatus(&unit->diagnostics, NORM_INVALID_PROGRAM);
  mlirOperationDestroy(d->function);
  memcpy(gradient->links, d->links, sizeof d->links);
  gradient->source = print(unit->module);
  gradient->explanation = textTake(&d->explanation);
  if (!gradient->source || !gradient->explanation)
    return statusOutOfMemory();
  RETURN_IF_FAILED(createProgram(gradient, d->forward, &gradient->forward));
  return normStatusPrefix(createProgram(gradient, d->backward, &gradient->backward),
                          "the backward of '%s'", normProgramGetName(gradient->program));
}

NormStatus normGradientCreate(NormProgram *program, const NormGradientOptions *options,
                              NormGradient **out_gradient) {
  *out_gradient = NULL;
  NormGradientOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormGradientOptions, &own, options));
  NormGradient *gradient = calloc(1, sizeof *gradient);
  if (!gradient)
    return statusOutOfMemory();
  gradient->program = normProgramRetain(program);
  Unit unit;
  Derivation derivation = {.options = own};
  NormStatus status = derive(gradient, &unit, &derivation);
  textDestroy(&derivation.explanation);
  unitDestroy(&unit);
  if (normStatusIsOk(status))
    *out_gradient = gradient;
  else
    normGradientDestroy(gradient);
  return status;
}

void normGradientDestroy(NormGradient *gradient) {
  if (!gradient)
    return;
  normProgramRelease(gradient->program);
  normProgramRelease(gradient->forward);
  normProgramRelease(gradient->backward);
  free(gradient->source);
  free(gradient->explanation);
  free(gradient);
}

NormProgram *normGradientGetForward(const NormGradient *gradient) {
  return gradient->forward;
}

NormProgram *normGradientGetBackward(const NormGradient *gradient) {
  return gradient->backward;
}

const char *normGradientGetSource(const NormGradient *gradient) {
  return gradient->source;
}

const char *normGradientGetExplanation(const NormGradient *gradient) {
  return gradient->explanation;
}

const NormGradientLink *normGradientGetLink(const NormGradient *gradient, size_t index) {
  size_t count = normSignatureGetParameterCount(normProgramGetSignature(gradient->backward));
  return index < count ? &gradient->links[index] : NULL;
}

static NormStatus check(const NormGradient *gradient, ReferenceGradientCall *call, Unit *units) {
  const NormSignature *signature = normProgramGetSignature(gradient->backward);
  RETURN_IF_FAILED(argumentsCheckCount(signature, call->count));
  RETURN_IF_FAILED(programOpen(gradient->program, &units[0], &call->function));
  RETURN_IF_FAILED(programOpen(gradient->forward, &units[1], &call->forward));
  RETURN_IF_FAILED(programOpen(gradient->backward, &units[2], &call->backward));
  ReferenceSlopes slopes = {0};
  RETURN_IF_FAILED(referenceCheckGradient(call, &slopes));
  if (slopes.isUndecided)
    return normStatusCreate(
        NORM_CHECK_FAILED,
        "nothing was checked: the results of '%s' are not finite near these inputs",
        normProgramGetName(gradient->program));
  if (slopes.result < 0)
    return normStatusOk();
  return normStatusCreate(NORM_CHECK_FAILED,
                          "%s is not the derivative: along a random direction it gives the slope "
                          "%.9g, and finite differences give %.9g +- %.3g",
                          normSignatureGetParameter(signature, (size_t)slopes.result)->name,
                          slopes.derived, slopes.measured, slopes.bound);
}

NormStatus normGradientCheck(const NormGradient *gradient, const NormCheckOptions *options,
                             const NormArgument *arguments, size_t count) {
  NormCheckOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormCheckOptions, &own, options));
  ReferenceGradientCall call = {.links = gradient->links,
                                .arguments = arguments,
                                .count = count,
                                .seed = own.seed,
                                .threads = own.threads};
  Unit units[3] = {0};
  NormStatus status = check(gradient, &call, units);
  for (size_t i = 0; i < COUNT_OF(units); i++)
    unitDestroy(&units[i]);
  return status;
}
