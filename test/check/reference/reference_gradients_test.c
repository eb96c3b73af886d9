// The reference's backward ops against central differences of its forward ops, in f64.
#include "test/check/reference/reference_harness.h"

#define X "tensor<3x4x5xf64>"

typedef struct Layer {
  const char *weightType; ///< Of %w and %b.
  const char *ops;        ///< From %x, %w and %b to %y, and with %dy to %dx, %dw and %db.
} Layer;

#define PARAMETERS "weight(%w : !w) bias(%b : !w) eps(0.01) "
#define GRADIENTS " : !x, !x -> dx(!x) dw(!w) db(!w)"
#define UNUSED_WEIGHTS " %dw = arith.subf %w, %w : !w  %db = arith.subf %b, %b : !w"

static const Layer layers[] = {
    {"tensor<5xf64>",
     "%y = norm.rms_norm %x " PARAMETERS ": !x -> !x "
     "%dx, %dw, %db = norm.rms_norm_backward %dy, %x weight(%w : !w) eps(0.01)" GRADIENTS},
    {"tensor<4x5xf64>", "%y, %r = norm.rms_norm %x " PARAMETERS ": !x -> !x rstd(tensor<3x4xf64>) "
                        "%dx, %dw, %db = norm.rms_norm_backward %dy, %x weight(%w : !w) rstd(%r : "
                        "tensor<3x4xf64>)" GRADIENTS},
    {"tensor<3x1x5xf64>",
     "%y = norm.layer_norm %x " PARAMETERS ": !x -> !x "
     "%dx, %dw, %db = norm.layer_norm_backward %dy, %x weight(%w : !w) eps(0.01)" GRADIENTS},
    {"tensor<4xf64>",
     "%y, %m, %r = norm.layer_norm %x " PARAMETERS "axes [1]"
     "  : !x -> !x mean(tensor<3x1x5xf64>) rstd(tensor<3x5xf64>) "
     "%dx, %dw, %db = norm.layer_norm_backward %dy, %x weight(%w : !w)"
     "  mean(%m : tensor<3x1x5xf64>) rstd(%r : tensor<3x5xf64>) axes [1]" GRADIENTS},
    {"tensor<4xf64>", "%y = norm.group_norm %x " PARAMETERS "groups(2) : !x -> !x "
                      "%dx, %dw, %db = norm.group_norm_backward %dy, %x weight(%w : !w) eps(0.01) "
                      "groups(2)" GRADIENTS},
    {"tensor<1xf64>",
     "%y = norm.softmax %x axes [0, 2] : !x -> !x "
     "%dx = norm.softmax_backward %dy, %y axes [0, 2] : !x, !x -> !x" UNUSED_WEIGHTS},
    {"tensor<1xf64>", "%y = norm.log_softmax %x : !x -> !x "
                      "%dx = norm.log_softmax_backward %dy, %y : !x, !x -> !x" UNUSED_WEIGHTS},
};

enum { DY = 3, Y = 4, FIRST_GRADIENT = 5 };

// sum(dy * y), with one element of an input moved by `change`.
static double lossWith(Case *c, int input, int64_t place, double change) {
  double value = getElement(&c->arguments[input], place);
  setElement(&c->arguments[input], place, value + change);
  EXPECT_OK(referenceEvaluate(&c->call));
  setElement(&c->arguments[input], place, value);
  double loss = 0;
  for (int64_t i = 0; i < countOf(&c->arguments[Y]); i++)
    loss += getElement(&c->arguments[DY], i) * getElement(&c->arguments[Y], i);
  return loss;
}

static void testLayer(MlirContext context, Layer layer) {
  Text text = {0};
  textAppend(&text,
             "!x = " X "\n!w = %s\n"
             "func.func @f(%%x: !x, %%w: !w, %%b: !w, %%dy: !x) -> (!x, !x, !w, !w) {\n%s\n"
             "return %%y, %%dx, %%dw, %%db : !x, !x, !w, !w }",
             layer.weightType, layer.ops);
  Case *c = caseOpen(context, textString(&text));
  caseFill(c, 1);
  for (int input = 0; input < DY; input++)
    for (int64_t i = 0; i < countOf(&c->arguments[input]); i++) {
      double step = 1e-5;
      double slope = (lossWith(c, input, i, step) - lossWith(c, input, i, -step)) / (2 * step);
      EXPECT_OK(referenceEvaluate(&c->call));
      double gradient = getElement(&c->arguments[FIRST_GRADIENT + input], i);
      EXPECTF(fabs(gradient - slope) < 1e-6 * (1 + fabs(slope)),
              "input %d[%d]: %.9g, not %.9g, in\n%s", input, (int)i, gradient, slope, layer.ops);
    }
  caseClose(c);
  textDestroy(&text);
}

int main(void) {
  MlirContext context = createContext();
  for (size_t i = 0; i < COUNT_OF(layers); i++)
    testLayer(context, layers[i]);
  mlirContextDestroy(context);
  return 0;
}
