// What a host learns from norm/Gradient.h.
#include "norm/Norm.h"
#include "test/expect.h"

static const char source[] =
    "!x = tensor<?x?xf32>\n"
    "func.func @f(%x: !x, %r: !x, %w: tensor<?xf32>, %eps: f32) -> (!x, !x) {\n"
    "  %sum = arith.addf %x, %r : !x\n"
    "  %y = norm.rms_norm %sum weight(%w : tensor<?xf32>) eps(%eps : f32) : !x -> !x\n"
    "  return %y, %sum : !x, !x\n"
    "}\n";

// A letter for each kind, then the forward's parameter.
static void expectLinks(NormProgram *program, const NormGradientOptions *options,
                        const char *expected) {
  NormGradient *gradient = NULL;
  EXPECT_OK(normGradientCreate(program, options, &gradient));
  char text[256] = "";
  const NormGradientLink *link = NULL;
  for (size_t i = 0; (link = normGradientGetLink(gradient, i)); i++)
    (void)snprintf(text + strlen(text), sizeof text - strlen(text), "%s%c%d", i ? " " : "",
                   "vsgd"[link->kind], (int)link->parameter);
  EXPECT_TEXT(text, expected);
  EXPECT_TEXT(normProgramGetName(normGradientGetForward(gradient)), "f_forward");
  NormProgram *backward = normProgramRetain(normGradientGetBackward(gradient));
  normGradientDestroy(gradient);
  EXPECT_TEXT(normProgramGetName(backward), "f_backward");
  normProgramRelease(backward);
}

int main(void) {
  NormProgram *program = NULL;
  EXPECT_OK(normProgramCreate(source, strlen(source), NULL, &program));
  expectLinks(program, NULL, "s0 s1 v2 v3 g4 g5 v5 v6 d0 d1 d2");
  NormGradientOptions options = {.structSize = sizeof options, .results = (bool[]){false, true}};
  options.inputs = (bool[]){false, true, false, false};
  expectLinks(program, &options, "s0 s1 s2 v3 g5 d1");
  options = (NormGradientOptions){.structSize = sizeof options, .savesNothing = true};
  expectLinks(program, &options, "v0 v1 v2 v3 g4 g5 d0 d1 d2");
  options.inputs = (bool[]){false, false, false, true};
  NormGradient *gradient = NULL;
  EXPECT_ERROR(normGradientCreate(program, &options, &gradient), NORM_INVALID_PROGRAM,
               "'arg3' is not a tensor of floats");
  EXPECT(!gradient);
  normProgramRelease(program);
  return 0;
}
