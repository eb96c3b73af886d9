// Finite differences must pass a right backward, and fail one that is slightly wrong.
#include "test/check/reference/reference_harness.h"

static const char function[] = "!x = tensor<16x256xf32>\n"
                               "func.func @f(%x: !x) -> !x {"
                               " %y = math.sin %x : !x  return %y : !x }";

// `slope` makes %slope from %x.
static ReferenceSlopes judge(MlirContext context, const char *slope) {
  char text[1024];
  (void)snprintf(text, sizeof text,
                 "!x = tensor<16x256xf32>\nfunc.func @b(%%x: !x, %%dy: !x) -> !x { %s"
                 " %%dx = arith.mulf %%dy, %%slope : !x  return %%dx : !x }",
                 slope);
  Case *forward = caseOpen(context, function), *backward = caseOpen(context, text);
  caseFill(backward, 3);
  static const NormGradientLink links[] = {
      {NORM_LINK_VALUE, 0}, {NORM_LINK_RESULT_GRADIENT, 1}, {NORM_LINK_ARGUMENT_GRADIENT, 0}};
  ReferenceGradientCall call = {.function = forward->call.function,
                                .forward = forward->call.function,
                                .backward = backward->call.function,
                                .links = links,
                                .arguments = backward->arguments,
                                .count = COUNT_OF(links)};
  setElement(&backward->arguments[0], 3 * 256 + 7, -0.75);
  setElement(&backward->arguments[1], 3 * 256 + 7, 1);
  ReferenceSlopes slopes = {0};
  EXPECT_OK(referenceCheckGradient(&call, &slopes));
  caseClose(forward);
  caseClose(backward);
  return slopes;
}

int main(void) {
  MlirContext context = createContext();
  ReferenceSlopes right = judge(context, "%slope = math.cos %x : !x");
  EXPECT(right.result == -1 && !right.isUndecided);
  static const char *const wrong[] = {
      "%slope = math.sin %x : !x",
      // Too large by a thousandth.
      "%c = math.cos %x : !x  %k = arith.constant dense<1.001> : !x"
      " %slope = arith.mulf %c, %k : !x",
      // Zero in one of 4096 elements.
      "%c = math.cos %x : !x  %z = arith.constant dense<0.0> : tensor<1x1xf32>"
      " %slope = tensor.insert_slice %z into %c[3, 7] [1, 1] [1, 1] : tensor<1x1xf32> into !x",
      // NaN where the function is smooth.
      "%r = math.sqrt %x : !x  %q = arith.divf %r, %r : !x  %c = math.cos %x : !x"
      " %slope = arith.mulf %c, %q : !x",
  };
  for (size_t i = 0; i < COUNT_OF(wrong); i++)
    EXPECTF(judge(context, wrong[i]).result == 2, "%s", wrong[i]);
  mlirContextDestroy(context);
  return 0;
}
