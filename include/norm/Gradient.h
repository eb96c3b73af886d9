// Deriving the backward of a row program. Every function here is thread-safe.
//
//   forward    the program's inputs -> its results, then the values that it saves
//   backward   the program's inputs, a gradient for each chosen result, then saved values
//              -> a gradient for each chosen input
//
// A gradient has the shape and the element type of its tensor, or f32 if that type has under 16
// bits.

#ifndef NORM_GRADIENT_H
#define NORM_GRADIENT_H

#include "norm/Check.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A program with its forward and its backward. It is immutable.
typedef struct NormGradient NormGradient;

typedef struct NormGradientOptions {
  size_t structSize;
  /// A flag for each input that gets a gradient, and for each result that brings one. NULL chooses
  /// every tensor of floats that is not marked `norm.no_gradient`.
  const bool *inputs;
  const bool *results;
  /// The backward computes all from the program's inputs, and so its own derivative is the whole
  /// second derivative. An input that the program overwrites is still copied.
  bool savesNothing;
  bool reserved[7];
} NormGradientOptions;

/// An op that has no gradient, where one is needed, gives NORM_INVALID_PROGRAM with its name and
/// place. The gradient holds a reference to `program`.
NORM_EXPORT NORM_MUST_USE NormStatus normGradientCreate(NormProgram *program,
                                                        const NormGradientOptions *options,
                                                        NormGradient **out_gradient);
NORM_EXPORT void normGradientDestroy(NormGradient *gradient);

/// These live as long as the gradient; a program may be retained for longer. They are called
/// NAME_forward and NAME_backward, and the source is MLIR text that holds both.
NORM_EXPORT NormProgram *normGradientGetForward(const NormGradient *gradient);
NORM_EXPORT NormProgram *normGradientGetBackward(const NormGradient *gradient);
NORM_EXPORT const char *normGradientGetSource(const NormGradient *gradient);
/// Lines for people: first "zero: " for each gradient that is always zero, then what is saved and
/// why.
NORM_EXPORT const char *normGradientGetExplanation(const NormGradient *gradient);

/// Values never change; later versions may add more.
typedef enum NormLinkKind {
  /// The forward's parameter: an input, or a result as the forward left it.
  NORM_LINK_VALUE = 0,
  /// A tensor with the sizes and the type of the forward's input. No element is read, so the input
  /// need not be kept: a view of one element with strides of 0 will do.
  NORM_LINK_SIZES = 1,
  NORM_LINK_RESULT_GRADIENT = 2,
  NORM_LINK_ARGUMENT_GRADIENT = 3, ///< Every result of the backward is one.
} NormLinkKind;

/// What a parameter of the backward is.
typedef struct NormGradientLink {
  NormLinkKind kind;
  int32_t parameter; ///< Of the forward, whose first ones are the program's.
} NormGradientLink;

/// NULL past the backward's last parameter.
NORM_EXPORT const NormGradientLink *normGradientGetLink(const NormGradient *gradient, size_t index);

/// Holds the backward, as a formula, against finite differences of the program. The f64 reference
/// evaluates both with no rounding, near the given inputs and gradients. `arguments` are the
/// backward's, in host memory, and all of the program's inputs are read. normProgramCheck on the
/// backward then says whether a kernel has computed that formula.
NORM_EXPORT NORM_MUST_USE NormStatus normGradientCheck(const NormGradient *gradient,
                                                       const NormCheckOptions *options,
                                                       const NormArgument *arguments, size_t count);

#ifdef __cplusplus
}
#endif

#endif
