#include "tools/common/gradient.h"

#include "tools/common/tool.h"
#include "tools/common/views.h"

#include <stdlib.h>
#include <string.h>

void gradientOptionsInit(GradientOptions *options) {
  *options = (GradientOptions){
      .flags = {
          {"backward", NULL, "take the function's backward, which is derived from it",
           .isSet = &options->isOn},
          {"wrt", "NAME,...", "the inputs that get a gradient (default: all of floats)",
           .value = &options->arguments},
          {"from", "NAME,...", "the results that bring a gradient (default: all of floats)",
           .value = &options->results},
          {"save-nothing", NULL, "let the backward compute all from the inputs",
           .isSet = &options->savesNothing},
      }};
}

void gradientOptionsCheck(const GradientOptions *options) {
  if (!options->isOn && (options->arguments || options->results || options->savesNothing))
    toolFail("--wrt, --from and --save-nothing need --backward");
}

static void choose(const NormSignature *signature, const char *names, bool isResult, bool *chosen) {
  const char *flag = isResult ? "from" : "wrt";
  size_t inputCount = normSignatureGetInputCount(signature);
  char *copy = toolFormat("%s", names), *rest = copy;
  for (const char *name = NULL; (name = strsep(&rest, ","));) {
    int index = viewsFindParameter(signature, name, strlen(name));
    if (index == NO_PARAMETER || ((size_t)index >= inputCount) != isResult)
      toolFail("--%s %s: no %s is named '%s' in %s", flag, names, isResult ? "result" : "input",
               name, normSignatureGetText(signature));
    chosen[(size_t)index - (isResult ? inputCount : 0)] = true;
  }
  free(copy);
}

NormGradient *gradientCreate(const GradientOptions *options, NormProgram *program) {
  bool inputs[NORM_MAX_PARAMETERS] = {0}, results[NORM_MAX_PARAMETERS] = {0};
  if (options->arguments)
    choose(normProgramGetSignature(program), options->arguments, false, inputs);
  if (options->results)
    choose(normProgramGetSignature(program), options->results, true, results);
  NormGradientOptions own = {.structSize = sizeof own,
                             .inputs = options->arguments ? inputs : NULL,
                             .results = options->results ? results : NULL,
                             .savesNothing = options->savesNothing};
  NormGradient *gradient = NULL;
  toolRequire(normGradientCreate(program, &own, &gradient));
  // The explanation starts with them.
  const char *line = normGradientGetExplanation(gradient);
  for (; strncmp(line, "zero: ", strlen("zero: ")) == 0; line += strcspn(line, "\n") + 1)
    toolNote("%.*s", (int)strcspn(line, "\n"), line);
  return gradient;
}
