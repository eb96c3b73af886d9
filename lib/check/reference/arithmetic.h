// Arithmetic as a kernel may do it: graph nodes with the error that each kind of step is allowed.
#ifndef NORM_CHECK_REFERENCE_ARITHMETIC_H
#define NORM_CHECK_REFERENCE_ARITHMETIC_H

#include "lib/check/reference/graph.h"

/// The type that a kernel computes `element` in: f64, or else f32.
NormElementType arithmeticComputeType(NormElementType element);

/// An error of `ulps` in the compute type, then a rounding to `element`. 0 is correctly rounded.
Rounding roundingWithin(NormElementType element, double ulps);

/// A float operator, within `ulps`.
Node *arithmeticApply(Graph *graph, Opcode code, double ulps, Node *a, Node *b);
Node *arithmeticCall(Graph *graph, double (*function)(double), Rounding rounding, Node *a);

/// The hardware's approximations, which flush denormals.
Node *arithmeticFastExp(Graph *graph, Node *a);
Node *arithmeticFastLog(Graph *graph, double (*function)(double), Node *a);
Node *arithmeticFastRoot(Graph *graph, double (*function)(double), Node *a);
double reciprocalRoot(double value);

/// Between any two types. Floats round to nearest even, and overflow to infinity or NaN; integers
/// are signed, and wrap. From float to integer it rounds to nearest even and saturates.
Node *arithmeticCast(Graph *graph, Node *a, NormElementType element);
/// The same, but clamped to the finite range of `element`.
Node *arithmeticSaturate(Graph *graph, Node *a, NormElementType element);
Node *arithmeticClamp(Graph *graph, Node *a, double limit);

/// The error of a sum of `count` terms, as a share of the sum of their magnitudes.
double arithmeticSumError(NormElementType element, int64_t count);

/// Combines along `axes`, in any order, with an associative operator. Sums and products of floats
/// are left unrounded, and are f32 or wider.
Node *arithmeticReduce(Graph *graph, Operator op, Node *a, Axes axes);
Node *arithmeticSum(Graph *graph, Node *a, Axes axes);
Node *arithmeticMean(Graph *graph, Node *a, Axes axes);

#endif
