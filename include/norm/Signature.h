// The arguments of a call, and the signature that they are checked against:
//
//   (x: bf16[d0, d1], w: bf16[d1], eps: f32) -> (y: bf16[d0, d1] in x, s: f32[d0, d1 / 128])
//
// A call passes one array of NormArgument: the inputs, then the results.

#ifndef NORM_SIGNATURE_H
#define NORM_SIGNATURE_H

#include "norm/Element.h"
#include "norm/Status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The most inputs and results that one function may have.
#define NORM_MAX_PARAMETERS 128
/// The rank of a scalar, which is passed by value. A tensor of rank 0 lives in device memory.
#define NORM_RANK_SCALAR (-1)

/// A strided view of device memory, or a scalar. A scalar is converted to its parameter's type.
typedef struct NormArgument {
  NormElementType element;
  int32_t rank;
  union {
    void *data;      ///< A tensor's first element; may be NULL if the tensor is empty.
    double real;     ///< A scalar whose `element` is any float type.
    int64_t integer; ///< A scalar whose `element` is any integer type.
  };
  int64_t sizes[NORM_MAX_RANK];
  int64_t strides[NORM_MAX_RANK]; ///< In elements. 0 broadcasts an input; none may be negative.
} NormArgument;

/// A view of `data`. With NULL `strides` it is packed in row-major order.
NORM_EXPORT NormArgument normArgumentTensor(void *data, NormElementType element, int rank,
                                            const int64_t *sizes, const int64_t *strides);
NORM_EXPORT NormArgument normArgumentReal(double value);
NORM_EXPORT NormArgument normArgumentInteger(int64_t value);

/// The product of a tensor's sizes, or -1 if a size is negative or the product overflows.
NORM_EXPORT int64_t normArgumentGetElementCount(const NormArgument *tensor);

/// The bytes from `data` to the end of the last element: 0 for a scalar or an empty tensor, and -1
/// if a size or stride is negative or the span overflows.
NORM_EXPORT int64_t normArgumentGetSpanBytes(const NormArgument *tensor);

/// Immutable, so any number of threads may use one.
typedef struct NormSignature NormSignature;

/// An input or a result. It lives as long as its signature.
typedef struct NormParameter {
  const char *name;
  NormElementType element;
  int32_t rank;
  int32_t overwrites;           ///< The input that this result overwrites in place, or -1.
  int32_t overwrittenBy;        ///< The parameter that overwrites this input, or -1.
  int64_t sizes[NORM_MAX_RANK]; ///< -1 where a size is not a constant.
} NormParameter;

typedef struct NormShape {
  int32_t rank;
  int64_t sizes[NORM_MAX_RANK];
} NormShape;

NORM_EXPORT NORM_MUST_USE NormStatus normSignatureParse(const char *text,
                                                        NormSignature **out_signature);
NORM_EXPORT void normSignatureDestroy(NormSignature *signature);

/// The text that was parsed. It lives as long as the signature.
NORM_EXPORT const char *normSignatureGetText(const NormSignature *signature);
NORM_EXPORT size_t normSignatureGetInputCount(const NormSignature *signature);
/// Inputs and results together: the length of every `arguments` array.
NORM_EXPORT size_t normSignatureGetParameterCount(const NormSignature *signature);
/// NULL past the last one.
NORM_EXPORT const NormParameter *normSignatureGetParameter(const NormSignature *signature,
                                                           size_t index);

/// Checks types, shapes, strides, alignment and overlap, as a launch does.
NORM_EXPORT NORM_MUST_USE NormStatus normSignatureCheck(const NormSignature *signature,
                                                        const NormArgument *arguments,
                                                        size_t count);

/// Checks the inputs' types and shapes, and fills in the results: packed with NULL data, or the
/// same view as the input that they overwrite. No data pointer is looked at.
NORM_EXPORT NORM_MUST_USE NormStatus normSignatureInferResults(const NormSignature *signature,
                                                               NormArgument *arguments,
                                                               size_t count);

/// Works out every tensor's shape from a few. Zero `arguments`, then set those that are known (a
/// scalar, or a tensor of rank 1 or more; only its rank and sizes matter). Each of `shapes` goes
/// to the first input whose shape is still open, or, when none is, is checked against the next
/// input that was not given. On success the tensors that were not set are packed, with NULL data,
/// and the scalars that were not set are 0, unless a size fixes them.
NORM_EXPORT NORM_MUST_USE NormStatus normSignatureSolve(const NormSignature *signature,
                                                        const NormShape *shapes, size_t shapeCount,
                                                        NormArgument *arguments, size_t count);

/// Evaluates an expression such as "cdiv(size(x, 0), 4)" as a launch would, for these arguments.
NORM_EXPORT NORM_MUST_USE NormStatus normSignatureEvaluate(const NormSignature *signature,
                                                           const char *expression,
                                                           const NormArgument *arguments,
                                                           size_t count, int64_t *out_value);

/// A step in working out a size. `left` and `right` are earlier steps, except in the first three.
typedef enum NormSizeOp {
  NORM_SIZE_CONSTANT = 0,  ///< The number `left`.
  NORM_SIZE_DIMENSION = 1, ///< The size of input `left` in dimension `right`.
  NORM_SIZE_SCALAR = 2,    ///< The integer that is passed as input `left`.
  NORM_SIZE_ADD = 3,
  NORM_SIZE_SUBTRACT = 4,
  NORM_SIZE_MULTIPLY = 5,
  NORM_SIZE_FLOOR_DIVIDE = 6, ///< Rounds towards minus infinity.
  NORM_SIZE_MIN = 7,
  NORM_SIZE_MAX = 8,
} NormSizeOp;

/// Takes one step in the host's own arithmetic, and returns a number that stands for its result.
typedef int64_t (*NormSizeBuilder)(void *userData, NormSizeOp op, int64_t left, int64_t right);

/// For hosts whose sizes are symbols: spells out the size that a parameter must have in one
/// dimension, and gives the last step. The steps have no branches, so both sides of && and || are
/// always taken.
NORM_EXPORT NORM_MUST_USE NormStatus normSignatureBuildSize(const NormSignature *signature,
                                                            size_t parameter, int dimension,
                                                            NormSizeBuilder builder, void *userData,
                                                            int64_t *out_step);

#ifdef __cplusplus
}
#endif

#endif
