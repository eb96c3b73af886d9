// lib/frontend/autodiff derives the backward of a row program. In comes a function, which may be
// written in linalg. Out go two row programs:
//
//   @f_forward(arguments)                                    -> (results, saved values)
//   @f_backward(arguments, gradients of results, saved ones) -> (gradients of arguments)
//
// job.h has the steps, reverse.h the sweep and its rules, terms.h the algebra that they work in,
// and saving.h the choice of what the forward keeps.
#ifndef NORM_FRONTEND_AUTODIFF_AUTODIFF_H
#define NORM_FRONTEND_AUTODIFF_AUTODIFF_H

#include "lib/ir/pass.h"
#include "norm/Gradient.h"

extern const PassInfo differentiatePass;

/// The context of derivePass.
typedef struct Derivation {
  MlirOperation function;
  NormGradientOptions options;

  // The pass sets these, and the caller destroys the text.
  MlirOperation forward, backward;             ///< They follow `function` in its module.
  NormGradientLink links[NORM_MAX_PARAMETERS]; ///< One for each parameter of the backward.
  Text explanation;
} Derivation;

/// Differentiates one function; see passRunWith.
extern const PassInfo derivePass;

#endif
