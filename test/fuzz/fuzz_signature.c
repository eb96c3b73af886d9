// The input is a signature, a line end, and an expression. The expression prints as text that
// parses back to itself, and both can be applied to any sizes.
#include "lib/abi/expr.h"
#include "test/fuzz/fuzz.h"

static void printAndParse(const char *text) {
  Arena arena = {0};
  Text printed[2] = {{0}};
  const Expr *expr = NULL;
  if (succeeds(exprParse(&arena, text, strlen(text), &expr))) {
    exprPrint(expr, &printed[0]);
    // Printing may spell a tree more deeply than the limits allow, but never as another tree.
    if (succeeds(exprParse(&arena, printed[0].data, printed[0].length, &expr))) {
      exprPrint(expr, &printed[1]);
      REQUIRE(!strcmp(printed[0].data, printed[1].data));
    } else {
      REQUIRE(strlen(text) > EXPR_MAX_NESTING / 2);
    }
  }
  textDestroy(&printed[0]);
  textDestroy(&printed[1]);
  arenaDestroy(&arena);
}

static void apply(const NormSignature *signature, const char *expression, int64_t extent) {
  static NormArgument arguments[NORM_MAX_PARAMETERS];
  size_t count = normSignatureGetParameterCount(signature);
  memset(arguments, 0, count * sizeof *arguments);
  NormShape shape = {.rank = count ? normSignatureGetParameter(signature, 0)->rank : 0};
  for (int d = 0; d < shape.rank; d++)
    shape.sizes[d] = extent;
  if (!succeeds(normSignatureSolve(signature, &shape, shape.rank > 0, arguments, count)))
    return;
  for (size_t i = 0; i < count; i++)
    if (arguments[i].rank != NORM_RANK_SCALAR)
      arguments[i].integer = (int64_t)(i + 1) << 40;
  int64_t value = 0;
  succeeds(normSignatureInferResults(signature, arguments, count));
  for (size_t i = 0; i < count; i++)
    if (arguments[i].rank != NORM_RANK_SCALAR && !arguments[i].data)
      arguments[i].integer = (int64_t)(i + 1) << 40;
  succeeds(normSignatureCheck(signature, arguments, count));
  succeeds(normSignatureEvaluate(signature, expression, arguments, count, &value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const int64_t extents[] = {0, 1, 256, INT32_MAX, INT64_MAX};
  char *text = copyOf(data, size);
  char *expression = text + strcspn(text, "\n");
  if (*expression)
    *expression++ = '\0';
  printAndParse(expression);
  NormSignature *signature = NULL;
  if (succeeds(normSignatureParse(text, &signature)))
    for (size_t i = 0; i < sizeof extents / sizeof *extents; i++)
      apply(signature, expression, extents[i]);
  normSignatureDestroy(signature);
  free(text);
  return 0;
}
