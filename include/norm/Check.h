// Checking a function's results. Every tensor here is in host memory, with any strides, and every
// function is thread-safe. `arguments` holds the inputs, then the results; an input that a result
// overwrites must be a copy from before the launch.

#ifndef NORM_CHECK_H
#define NORM_CHECK_H

#include "norm/Compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NormCheckOptions {
  size_t structSize;
  uint64_t seed;     ///< For normProgramFillInputs.
  double tolerance;  ///< For normProgramCompare: the relative error that may pass.
  int32_t threads;   ///< The most to use; 0 means one for each processor. It changes no outcome.
  bool hasTolerance; ///< Without it, the allowed error follows from the program and its types.
  bool reserved[3];
} NormCheckOptions;

/// True for a row program, and for a norm.entry that names one as its `reference`.
NORM_EXPORT bool normProgramHasReference(const NormProgram *program);

/// Gives seeded values that suit the program to each input whose flag in `chosen` is set (NULL: to
/// all). The other inputs must hold their values already. The values do not depend on the strides.
NORM_EXPORT NORM_MUST_USE NormStatus normProgramFillInputs(const NormProgram *program,
                                                           const NormCheckOptions *options,
                                                           NormArgument *arguments, size_t count,
                                                           const bool *chosen);

/// Compares every element of every result with the f64 reference. If any is wrong, the status is
/// NORM_CHECK_FAILED and names the first few.
NORM_EXPORT NORM_MUST_USE NormStatus normProgramCheck(const NormProgram *program,
                                                      const NormCheckOptions *options,
                                                      const NormArgument *arguments, size_t count);

/// The same for `arguments[index]`, a result, against `expected`: a tensor of the same sizes and
/// any element type. It needs no reference.
NORM_EXPORT NORM_MUST_USE NormStatus normProgramCompare(const NormProgram *program,
                                                        const NormCheckOptions *options,
                                                        const NormArgument *arguments, size_t count,
                                                        size_t index, const NormArgument *expected);

/// Writes the reference's values to the results, which may have any element types.
NORM_EXPORT NORM_MUST_USE NormStatus normProgramEvaluate(const NormProgram *program,
                                                         const NormCheckOptions *options,
                                                         const NormArgument *arguments,
                                                         size_t count);

/// The bytes that a call must move if the program gathers or scatters, or takes only the shape of
/// some tensor: those of the elements that it touches. For any other program, and for one with no
/// reference, it is 0, and NormTiming has the figure.
NORM_EXPORT NORM_MUST_USE NormStatus normProgramCountSparseBytes(const NormProgram *program,
                                                                 const NormArgument *arguments,
                                                                 size_t count, int64_t *out_bytes);

/// Copies between tensors of the same sizes, rounding to the destination's element type.
NORM_EXPORT NORM_MUST_USE NormStatus normArgumentConvert(const NormArgument *destination,
                                                         const NormArgument *source);

#ifdef __cplusplus
}
#endif

#endif
