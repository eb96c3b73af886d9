// Two reshapes may cut one dimension into groups whose sizes are dynamic:
//
//   collapse x[d0, d1] + collapse y[d2, d3]
//
// If d1 and d3 are equal, both are plain views along the same two axes. Otherwise each element's
// place must be worked out, which is slower. The signature allows both, so a function is first
// traced for any sizes. Where that meets such groups it is traced again, for the call at hand, and
// each equality that this takes for granted goes into the guard.
#include "lib/rows/groups.h"

#include "lib/rows/actuals.h"

#include <string.h>

// Two traces of one function give their sizes the same names.
static Size translate(Sizes *to, Size size) {
  if (size->kind == EXPR_CONSTANT)
    return sizeConstant(to, size->value);
  if (!size->left)
    return sizeResolve(to, sizeName(to, size->name));
  Size left = translate(to, size->left);
  return sizeApply(to, size->kind, left, translate(to, size->right));
}

static bool hasString(StringArray strings, const char *wanted) {
  for (size_t i = 0; i < strings.count; i++)
    if (!strcmp(strings.items[i], wanted))
      return true;
  return false;
}

bool groupsReadCall(RowProgram *general) {
  if (!opHasAttribute(general->function, "norm.operands"))
    return true;
  general->call = ARENA_NEW(general->arena, Actuals, 1);
  return actualsRead(general, general->call);
}

bool groupsAreEqual(RowProgram *program, Size a, Size b) {
  RowProgram *general = program->general;
  if (!general) {
    program->hasOpenGroups |= a->kind != EXPR_CONSTANT || b->kind != EXPR_CONSTANT;
    return false;
  }
  Sizes *sizes = &general->sizes;
  a = translate(sizes, a);
  b = translate(sizes, b);
  if (a == b)
    return true;
  // Empty groups would not make their numbers equal.
  Size areEqual = sizeApply(sizes, EXPR_EQ, a, b);
  Size condition = sizeApply(sizes, EXPR_AND, areEqual, sizeApplyInt(sizes, EXPR_GT, a, 0));
  const char *text = sizeText(sizes, condition);
  bool holds = general->call ? actualValue(general->call, condition) == 1
                             : hasString(programStrings(program, "norm.guard"), text);
  if (holds && !hasString(program->assumptions, text))
    ARRAY_PUSH(program->arena, program->assumptions, text);
  return holds;
}

void groupsFollowSignature(RowProgram *program) {
  for (size_t i = 0; i < program->symbols.count; i++) {
    Size symbol = program->symbols.items[i];
    Size value = translate(&program->sizes, translate(&program->general->sizes, symbol));
    if (sizeResolve(&program->sizes, symbol) == symbol && !sizeContains(value, symbol))
      sizeBind(&program->sizes, symbol, value);
  }
}
