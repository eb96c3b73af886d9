// Arithmetic as a kernel may do it: graph vertices with the error that each kind of step is
// allowed.
#ifndef NORM_CHECK_REFERENCE_ARITHMETIC_H
#define NORM_CHECK_REFERENCE_ARITHMETIC_H

#include "lib/check/reference/graph.h"

/// The type that a kernel computes `element` in: f64, or else f32.
NormElementType arithmeticComputeType(NormElementType element);

/// An error of `ulps` in the compute type, then a rounding to `element`. 0 is correctly rounded.
Rounding roundingWithin(NormElementType element, double ulps);

/// A float operator, within `ulps`.
Vertex *arithmeticApply(Graph *graph, Opcode code, double ulps, Vertex *a, Vertex *b);
Vertex *arithmeticCall(Graph *graph, double (*function)(double), Rounding rounding, Vertex *a);

/// The hardware's approximations, which flush denormals.
Vertex *arithmeticFastExp(Graph *graph, Vertex *a);
Vertex *arithmeticFastLog(Graph *graph, double (*function)(double), Vertex *a);
Vertex *arithmeticFastRoot(Graph *graph, double (*function)(double), Vertex *a);
double reciprocalRoot(double value);

/// Between any two types. Floats round to nearest even, and overflow to infinity or NaN; integers
/// are signed, and wrap. From float to integer it rounds to nearest even and saturates.
Vertex *arithmeticCast(Graph *graph, Vertex *a, NormElementType element);
/// The same, but clamped to the finite range of `element`.
Vertex *arithmeticSaturate(Graph *graph, Vertex *a, NormElementType element);
Vertex *arithmeticClamp(Graph *graph, Vertex *a, double limit);

/// A product with the error of `count` factors. `largest` bounds its partial products.
Vertex *arithmeticGuardProduct(Graph *graph, Vertex *product, Vertex *largest, int64_t count);
/// What each factor adds to that bound.
Vertex *arithmeticGrowth(Graph *graph, Vertex *factors);

/// The error of a sum of `count` terms, as a share of the sum of their magnitudes.
double arithmeticSumError(NormElementType element, int64_t count);

/// What an integer operator leaves unchanged.
int64_t arithmeticIntegerIdentity(Operator op, NormElementType element);

/// Combines along `axes`, in any order, with an associative operator. Sums and products of floats
/// are left unrounded, and are f32 or wider.
Vertex *arithmeticReduce(Graph *graph, Operator op, Vertex *a, Axes axes);
Vertex *arithmeticSum(Graph *graph, Vertex *a, Axes axes);
Vertex *arithmeticMean(Graph *graph, Vertex *a, Axes axes);

#endif
