// Programs with their inputs and results written out.
#ifndef NORM_TEST_CHECK_REFERENCE_REFERENCE_EXAMPLES_H
#define NORM_TEST_CHECK_REFERENCE_REFERENCE_EXAMPLES_H

#include "test/check/reference/reference_harness.h"

typedef struct Example {
  const char *program;
  const char *inputs; ///< Every element of every input in turn, and likewise for the results.
  const char *results;
} Example;

static inline double nextNumber(const char **text) {
  char *end = NULL;
  double value = strtod(*text, &end);
  EXPECTF(end != *text, "too few numbers");
  *text = end;
  return value;
}

// The values must be the middle of the bounds, and lie within them.
static inline void testExample(MlirContext context, Example example) {
  Case *c = caseOpen(context, example.program);
  for (size_t i = 0; i < c->call.inputCount; i++)
    for (int64_t j = 0; j < countOf(&c->arguments[i]); j++)
      setElement(&c->arguments[i], j, nextNumber(&example.inputs));
  EXPECT_OK(referenceEvaluate(&c->call));
  for (size_t i = c->call.inputCount; i < c->call.argumentCount; i++)
    for (int64_t j = 0; j < countOf(&c->arguments[i]); j++) {
      double got = getElement(&c->arguments[i], j), expected = nextNumber(&example.results);
      EXPECTF(got == expected || (isnan(got) && isnan(expected)) ||
                  fabs(got - expected) <= 1e-6 * fabs(expected) + (expected == 0 ? 1e-9 : 0),
              "argument %zu[%d] is %.9g, not %.9g, in\n%s", i, (int)j, got, expected,
              example.program);
      setElement(&c->arguments[i], j, expected);
    }
  EXPECTF(!*example.inputs && !*example.results, "too many numbers for\n%s", example.program);
  EXPECTF(caseCheck(c).wrong == 0, "%s", example.program);
  caseClose(c);
}

static inline void testRefusal(MlirContext context, const char *program, const char *message) {
  Case *c = caseOpen(context, program);
  NormStatus status = referenceEvaluate(&c->call);
  EXPECTF(strstr(normStatusGetMessage(status), message), "'%s'", normStatusGetMessage(status));
  normStatusDestroy(status);
  caseClose(c);
}

#endif
