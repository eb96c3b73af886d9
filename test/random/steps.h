// The steps of a random program. Each takes listed values or new arguments, and lists what it makes
// or hands it out as a result. Operands are guarded so that most results stay finite.
#ifndef NORM_TEST_RANDOM_STEPS_H
#define NORM_TEST_RANDOM_STEPS_H

#include "writer.h"

/// Adds a random op, or a few that belong together.
void writeStep(Writer *w);

/// Adds a layer, op by op as a front end writes it.
void writeLayerStep(Writer *w);

void stepNorm(Writer *w);
void stepNormBackward(Writer *w);
void stepSoftmax(Writer *w);
void stepQuantize(Writer *w);
void stepWithIndices(Writer *w);

// What the steps share

static inline bool chance(Writer *w, int percent) {
  return randomChance(&w->random, percent);
}

static inline Value withMagnitude(Value value, double magnitude) {
  value.magnitude = magnitude;
  return value;
}

static inline unsigned allPositions(Value value) {
  return (1U << value.rank) - 1;
}

/// The positions of `value` that hold the dimensions in `dims`.
unsigned positionsOf(Value value, unsigned dims);
double countAlong(const Writer *w, Value a, unsigned axes);
Value writeReduction(Writer *w, const char *kind, Value a, unsigned axes);

NormElementType drawType(Writer *w);
/// A listed value that still has columns to reduce.
Value takeWide(Writer *w);
/// The positions for a reduction within a row.
unsigned drawAxes(Writer *w, Value value);
/// `a`, clamped if it may be larger than `limit`.
Value writeTamed(Writer *w, Value a, double limit);
/// Numbers made from `a`, so near 1 that a product of `count` of them is small.
Value writeFactors(Writer *w, Value a, double count);
/// Something with the shape and type of `like`.
Value writeOperand(Writer *w, Value like);
/// An i1 with the shape of `a`.
Value writeCondition(Writer *w, Value a);
/// A result of a reduction over rows, which is used further only where axes are mixed.
void giveAcrossRows(Writer *w, Value value);

#endif
