// Reductions that the user defines. The body of a linalg reduction is a fold: it takes a state and
// the inputs of one iteration, in order. Here it is split into a prelude, which gives the elements
// and reads no accumulator, and a step from a state and elements to the next state. What the step
// computes is found by evaluating it, and decides how the elements are reduced out of order.
#ifndef NORM_FRONTEND_LINALG_FOLD_H
#define NORM_FRONTEND_LINALG_FOLD_H

#include "lib/frontend/linalg/formula.h"
#include "lib/ir/combine_ops.h"
#include "lib/ir/row_ops.h"
#include "lib/support/map.h"

/// A combiner may need one more value, which says whether the state is set.
enum { MAX_MEMBERS = MAX_COMBINED_VALUES };

typedef struct Fold Fold;

/// Tensors that span the loops, but for `starts`, which lack the reduced ones.
typedef struct FoldOperands {
  MlirValue starts[MAX_MEMBERS], elements[MAX_MEMBERS];
  MlirValue mask; ///< Optional: true for the iterations that count.
  MlirValue domain;
  DimMask reduced;
} FoldOperands;

/// One kind of step.
typedef struct FoldForm {
  /// What `build` needs to know, or NULL if the step is not of this kind.
  const void *(*read)(Arena *arena, const Fold *fold);
  void (*build)(Arena *arena, Builder *b, const Fold *fold, const FoldOperands *operands,
                MlirValue *out_state);
} FoldForm;

extern const FoldForm extremeForm, momentsForm, exponentialsForm, combinerForm;

/// The accumulators that one result depends on are the members of its state.
struct Fold {
  size_t count;
  intptr_t results[MAX_MEMBERS];
  MlirValue accumulators[MAX_MEMBERS];
  MlirValue starts[MAX_MEMBERS];
  /// Values of the prelude, each of its member's type. Null where a member has none.
  MlirValue elements[MAX_MEMBERS];
  /// Optional: the state stays as it is wherever this is not `maskPasses`.
  MlirValue mask;
  bool maskPasses;
  Formula *step; ///< Takes the members, the elements and the mask.
  const FoldForm *form;
  const void *details; ///< What the form has read.
};

/// `carried` holds the body's values that depend on any accumulator, and `varying` those that
/// differ between iterations. Returns NULL, or why the iterations cannot be reordered, worded to
/// follow "result 0".
const char *foldRead(Arena *arena, MlirOperation op, intptr_t result, const Map *carried,
                     const Map *varying, Fold *out_fold);

// For the forms

MlirType foldMemberType(const Fold *fold, size_t member);
bool foldHasEveryElement(const Fold *fold);
/// Evaluates the step where the mask passes. `out` may be `state` or `elements`.
bool foldEvaluate(const Fold *fold, const Number *state, const Number *elements, Number *out);
/// Builds it likewise. `out` may be `state` or `elements`.
void foldBuildStep(Arena *arena, Builder *b, const Fold *fold, const MlirValue *state,
                   const MlirValue *elements, MlirValue *out);
/// Repeats a value for each row along the reduced loops.
MlirValue foldSpread(Builder *b, const FoldOperands *operands, MlirValue perRow);
/// `a && c`, where a null value is true.
MlirValue buildBoth(Builder *b, MlirValue a, MlirValue c);
/// `x` where `keep` is true or null, and `otherwise` elsewhere.
MlirValue buildKept(Builder *b, MlirValue keep, MlirValue x, Number otherwise);
/// `x`, or a float narrower than f32 as f32.
MlirValue buildWidened(Builder *b, MlirValue x);

#endif
