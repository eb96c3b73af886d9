// Tunable parameters of tile kernels. They are part of types and layouts, so they are put into the
// text before it is parsed:
//
//   norm.parameter SIDE = [64, 32, 128]
//   norm.parameter WARPS = [4, 8]
//   norm.constraint SIDE >= 8 * WARPS
//   ... tensor<${SIDE}x${SIDE}xf32, #rows> ... threads ${32 * WARPS}
//
// A choice has one value of each parameter. Choices are numbered with the last parameter changing
// fastest, and are written "SIDE=64,WARPS=4".
#ifndef NORM_FRONTEND_SOURCE_TEMPLATE_H
#define NORM_FRONTEND_SOURCE_TEMPLATE_H

#include "lib/abi/expr.h"

enum {
  TEMPLATE_MAX_PARAMETERS = 16,
  TEMPLATE_MAX_VALUES = 64,
  TEMPLATE_MAX_CHOICES = 1 << 16,
  TEMPLATE_MAX_CONSTRAINTS = 64,
};

typedef struct TemplateParameter {
  const char *name;
  int64_t values[TEMPLATE_MAX_VALUES];
  int count;
} TemplateParameter;

/// It is immutable, so any number of threads may expand it.
typedef struct Template {
  Arena arena;
  const char *fileName;
  const char *text;
  TemplateParameter parameters[TEMPLATE_MAX_PARAMETERS];
  int parameterCount;
  int choiceCount;
  ARRAY(const Expr *) constraints;
} Template;

/// Copies the text and the name. Gives NULL if the text declares no parameter.
NORM_MUST_USE NormStatus templateCreate(const char *text, const char *fileName,
                                        Template **out_template);
void templateDestroy(Template *template);

/// For each parameter, the place of its pinned value, or -1.
typedef struct TemplatePins {
  int places[TEMPLATE_MAX_PARAMETERS];
} TemplatePins;

/// `text` may be NULL, or a choice with any of the parameters left out.
NORM_MUST_USE NormStatus templateParsePins(const Template *template, const char *text,
                                           TemplatePins *out_pins);

/// The first choice from `start` on that agrees with the pins and meets the constraints, or -1.
int templateNextChoice(const Template *template, const TemplatePins *pins, int start);

/// The first such choice for the pins in `text`; it is an error if there is none.
NORM_MUST_USE NormStatus templateChoose(const Template *template, const char *text,
                                        int *out_choice);

/// How many parameters two choices differ in.
int templateDistance(const Template *template, int a, int b);

void templatePrintChoice(const Template *template, int choice, Text *out_text);

/// Appends plain MLIR, with every line where it was.
NORM_MUST_USE NormStatus templateExpand(const Template *template, int choice, Text *out_text);

#endif
