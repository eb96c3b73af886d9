// Reducers: how a reduction combines partial results, each a state of one or several values.
//
// A plain reducer, such as sum or max, has one value. The others add up terms that are measured
// from a centre, which only the whole row decides:
//
//   exponentials   sum(exp(x - max(x)))   state: max, sum of terms
//   deviations     sum((x - mean(x))^2)   state: count, sum of x, sum of terms
//   first          argmax(x)              state: max, least index that attains it
//
// So their state has anchors, which are plain reductions that give the centre, and then the sum.
// Any number of states combine in two steps: combine the anchors, then move each sum to the new
// centre and add them up. The identity is that of each value. A row then needs one pass instead of
// two, and one exchange between its threads.
#ifndef NORM_ROWS_REDUCER_H
#define NORM_ROWS_REDUCER_H

#include "lib/ir/tile_ops.h"

enum { MAX_ANCHORS = 2 };

/// What a reducer's functions need besides their operands, which are scalars or tiles of one shape.
typedef struct Formula {
  Builder *b;
  bool isApproximate; // exp may be.
} Formula;

typedef struct Reducer {
  ReduceKind adds; // The plain kind that combines the last value of states with one centre.
  int anchorCount; // 0 for a plain reducer, which has none of the rest.
  ReduceKind anchors[MAX_ANCHORS];
  bool seldomMoves; // The first anchor soon stops changing, and the centre with it.

  /// For a sum, it is finite for a state that has taken in nothing.
  MlirValue (*centre)(Formula f, const MlirValue *anchors);
  /// What one element adds. For `first`, the i1 that says whether it attains the centre.
  MlirValue (*term)(Formula f, MlirValue x, MlirValue centre);
  /// The sum of a state with these anchors, from another centre. It may be of a wider type.
  MlirValue (*move)(Formula f, MlirValue sum, const MlirValue *anchors, MlirValue centre);
  /// Optional: the program's result for a whole row with at least one element.
  MlirValue (*finish)(Formula f, MlirValue sum, const MlirValue *anchors);
} Reducer;

Reducer reducerOf(ReduceKind kind);

#endif
