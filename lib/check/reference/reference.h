// lib/check/reference says what a row program must give, from each op's textbook definition. In
// come the function as it was written and its arguments. Out go its results with a bound on each
// one's error, or a report on a kernel's results. It shares no code with the compiler's passes.
// docs/reference/checking.md describes the bounds and the seeded inputs.
//
// Every tensor here is in host memory, with any strides. Nothing is kept after a call returns, and
// the function is only read.

#ifndef NORM_CHECK_REFERENCE_REFERENCE_H
#define NORM_CHECK_REFERENCE_REFERENCE_H

#include "norm/Gradient.h"

#include <mlir-c/IR.h>

typedef struct ReferenceCall {
  /// A verified func.func, as its author wrote it. A null operation stands for a kernel with no row
  /// program: then referenceFill and referenceCompare go by the tensors' types alone.
  MlirOperation function;
  /// The inputs, then the results. An input that a result overwrites must be a copy from before the
  /// launch.
  const NormArgument *arguments;
  size_t inputCount;
  size_t argumentCount;
  int threads; ///< The most to use; 0 means one for each processor. It changes no outcome.
} ReferenceCall;

enum { ReferenceMaxMismatches = 8 };

typedef struct ReferenceMismatch {
  int32_t result; ///< Counted among the results.
  int32_t rank;
  int64_t index[NORM_MAX_RANK];
  double got;
  double expected;
  double bound; ///< How far from `expected` a value could be and pass.
} ReferenceMismatch;

/// Zero it before its first use: each check and comparison adds to it.
typedef struct ReferenceReport {
  int64_t elements;
  int64_t wrong;
  /// Elements of a check that prove little: the reference is NaN, or its bound lets anything pass.
  int64_t undecided;
  int32_t mismatchCount;
  ReferenceMismatch mismatches[ReferenceMaxMismatches]; ///< The first ones, in row-major order.
} ReferenceReport;

/// Nothing is wrong, and unless there are no elements, not all of them are undecided.
bool referenceReportPassed(const ReferenceReport *report);

/// Says what failed, a line for each mismatch, with no final newline; it is cut to fit, and 2 KiB
/// are enough. `resultNames` may be NULL.
void referenceReportFormat(const ReferenceReport *report, const char *const *resultNames,
                           char *text, size_t capacity);

/// Compares every element of every result with the reference. Wrong elements go in the report; the
/// status fails only if the function cannot be evaluated on these arguments.
NormStatus referenceCheck(const ReferenceCall *call, ReferenceReport *report);

/// Compares one result (counted among the results) with `expected`, which has the same sizes and
/// any element type. A `tolerance` of 0 or more is the relative error that may pass. A negative one
/// asks for the default: the width of the reference's bounds, or with no function, 2 steps of a
/// float type; for floats, plus the error of an f32 sum at the element's size, and where terms may
/// cancel, at the mean size of its row.
NormStatus referenceCompare(const ReferenceCall *call, size_t result, const NormArgument *expected,
                            double tolerance, ReferenceReport *report);

/// A box within a result, and the values that the reference allows there. With these kept, many
/// kernels are checked for the price of one evaluation.
typedef struct ReferenceWindow {
  size_t result; ///< Counted among the results.
  int64_t start[NORM_MAX_RANK];
  int64_t sizes[NORM_MAX_RANK];
  void *bounds;        ///< REFERENCE_BOUNDS_BYTES for each element; the caller's memory.
  bool followsScatter; ///< If the result is a scatter, `start` moves to something that it writes.
} ReferenceWindow;

enum { REFERENCE_BOUNDS_BYTES = 16 };

/// Works out the windows' bounds. Only the inputs of `call` are read.
NormStatus referenceSample(const ReferenceCall *call, ReferenceWindow *windows, size_t count);

/// Compares `got`, which has the window's sizes and its result's element type, with the bounds.
NormStatus referenceCheckWindow(const ReferenceWindow *window, const NormArgument *got,
                                ReferenceReport *report);

/// Writes seeded values that suit the function to each input whose flag in `chosen` is set (NULL:
/// to all). `inputs` has `inputCount` entries with their types, shapes and memory in place; scalars
/// get their value. The other inputs must hold their values already, since a saved statistic is
/// worked out from them. The values depend on the seed and the index, never on the strides.
NormStatus referenceFill(MlirOperation function, NormArgument *inputs, size_t inputCount,
                         const bool *chosen, uint64_t seed, int threads);

/// Writes the middle of each result's bounds to the results, converted to their element types,
/// which need not be the function's.
NormStatus referenceEvaluate(const ReferenceCall *call);

/// A program, and the two functions that are said to give its gradients.
typedef struct ReferenceGradientCall {
  MlirOperation function, forward, backward;
  const NormGradientLink *links; ///< One for each of the backward's arguments and results.
  const NormArgument *arguments; ///< The same.
  size_t count;
  uint64_t seed;
  int threads;
} ReferenceGradientCall;

typedef struct ReferenceSlopes {
  int32_t result;   ///< The backward's parameter that is wrong; -1 if none is.
  bool isUndecided; ///< No result could be judged, since nothing is finite.
  double derived, measured, bound;
} ReferenceSlopes;

/// Moves each input along a random direction, and compares the slope that the backward gives with a
/// central difference of the function.
NormStatus referenceCheckGradient(const ReferenceGradientCall *call, ReferenceSlopes *out_slopes);

typedef struct ReferenceTraffic {
  int64_t elements[NORM_MAX_PARAMETERS]; ///< Of each argument, those that are read or written.
  bool isSparse; ///< The function gathers or scatters, or does not read some tensor.
} ReferenceTraffic;

/// `overwrites` has an entry for each argument: the input that it overwrites, or -1. Every index is
/// taken to be valid, and to differ from the others.
NormStatus referenceCountTraffic(const ReferenceCall *call, const int32_t *overwrites,
                                 ReferenceTraffic *out_traffic);

/// Copies between tensors of the same sizes. Floats round to nearest even; integers that do not fit
/// lose their high bits, and floats that do not fit an integer saturate.
NormStatus referenceConvert(const NormArgument *to, const NormArgument *from, int threads);

#endif
