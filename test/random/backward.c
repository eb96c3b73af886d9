// The cases of --backward.
#include "case.h"

#include "tools/common/tool.h"

#include <stdlib.h>
#include <string.h>

bool statusRefusesGradient(NormStatus status) {
  const char *message = normStatusGetMessage(status);
  return strstr(message, "has no gradient") || strstr(message, "needs a scatter that adds") ||
         strstr(message, "no argument gets a gradient") ||
         strstr(message, "no result brings a gradient");
}

static bool holdsFloats(const NormSignature *signature, size_t index) {
  const NormParameter *parameter = normSignatureGetParameter(signature, index);
  return parameter->rank != NORM_RANK_SCALAR && normElementTypeIsFloat(parameter->element);
}

static NormStatus differentiate(Case *c, const bool *inputs, bool savesNothing) {
  const NormSignature *signature = normProgramGetSignature(c->program);
  char *names = NULL;
  for (size_t i = 0; i < normSignatureGetInputCount(signature); i++) {
    char *longer = inputs[i] ? toolFormat("%s%s%s", names ? names : "", names ? "," : " --wrt ",
                                          normSignatureGetParameter(signature, i)->name)
                             : NULL;
    if (longer) {
      free(names);
      names = longer;
    }
  }
  free(c->gradientFlags);
  c->gradientFlags =
      toolFormat(" --backward%s%s", names ? names : "", savesNothing ? " --save-nothing" : "");
  free(names);
  NormGradientOptions options = {
      .structSize = sizeof options, .inputs = inputs, .savesNothing = savesNothing};
  return normGradientCreate(c->program, &options, &c->gradient);
}

// Drops the inputs whose gradients are refused.
static void keepDifferentiable(Case *c, bool *inputs) {
  for (int i = 0; i < c->source.inputCount; i++) {
    bool one[MAX_ARGUMENTS] = {0};
    one[i] = inputs[i];
    NormStatus status = differentiate(c, one, false);
    inputs[i] = !statusRefusesGradient(status);
    normStatusDestroy(status);
    normGradientDestroy(c->gradient);
  }
}

NormStatus caseDifferentiate(Case *c) {
  Random random = {~c->recipe.seed};
  bool savesNothing = randomChance(&random, 20), takesAll = randomChance(&random, 70);
  bool inputs[MAX_ARGUMENTS] = {0};
  for (int i = 0; i < c->source.inputCount; i++)
    inputs[i] = holdsFloats(normProgramGetSignature(c->program), (size_t)i) &&
                (takesAll || i == 0 || randomChance(&random, 50));
  NormStatus status = differentiate(c, inputs, savesNothing);
  if (statusRefusesGradient(status)) {
    normStatusDestroy(status);
    keepDifferentiable(c, inputs);
    status = differentiate(c, inputs, savesNothing);
  }
  TOOL_TRY(status);
  normProgramRelease(c->program);
  c->program = normProgramRetain(normGradientGetBackward(c->gradient));
  return normStatusOk();
}

static NormStatus fillFromForward(const Case *c, Case *forward, const NormCheckOptions *options,
                                  NormArgument *arguments) {
  TOOL_TRY(normProgramFillInputs(forward->program, options, forward->arguments,
                                 forward->argumentCount, NULL));
  TOOL_TRY(
      normProgramEvaluate(forward->program, options, forward->arguments, forward->argumentCount));
  memcpy(arguments, forward->arguments, forward->inputCount * sizeof *arguments);
  bool isGradient[MAX_ARGUMENTS] = {0};
  for (size_t i = forward->inputCount; i < c->inputCount; i++) {
    const NormGradientLink *link = normGradientGetLink(c->gradient, i);
    isGradient[i] = link->kind == NORM_LINK_RESULT_GRADIENT;
    if (!isGradient[i])
      TOOL_TRY(normArgumentConvert(&arguments[i], &forward->arguments[link->parameter]));
  }
  return normProgramFillInputs(c->program, options, arguments, c->argumentCount, isGradient);
}

NormStatus caseFillBackward(const Case *c, const NormCheckOptions *options,
                            NormArgument *arguments) {
  Case forward;
  TOOL_TRY(caseTakeForward(c, &forward));
  memcpy(forward.arguments, arguments, forward.inputCount * sizeof *arguments);
  NormArgument *results = forward.arguments + forward.inputCount,
               *end = forward.arguments + forward.argumentCount;
  for (NormArgument *result = results; result < end; result++)
    result->data = toolAllocateZeroed((size_t)normArgumentGetSpanBytes(result) + 1, 1);
  NormStatus status = fillFromForward(c, &forward, options, arguments);
  for (NormArgument *result = results; result < end; result++)
    free(result->data);
  return status;
}
