// Symbolic sizes, strides and addresses, and what is known about them.
//
// Expressions are interned and kept in a normal form, so that equal ones are the same pointer.
// Knowledge comes in two kinds: an atom (a name or a stride) may be bound to another expression,
// and any expression may have bounds and a divisor. Unknown is never treated as false.
#ifndef NORM_ROWS_SIZE_H
#define NORM_ROWS_SIZE_H

#include "lib/abi/expr_table.h"
#include "lib/support/map.h"

typedef const Expr *Size;
typedef ARRAY(Size) SizeArray;

/// `min <= value <= max` and `value % divisor == 0`.
typedef struct Range {
  int64_t min;
  int64_t max;
  int64_t divisor;
} Range;

#define UNBOUNDED INT64_MAX

/// Zero-initialize and set `arena`, which owns every Size.
typedef struct Sizes {
  Arena *arena;
  ExprTable *printed; // Gets all that sizeText gives; may be NULL.
  Map interned;
  int count;
  int generation; // Grows with all new knowledge, which outdates what was resolved before.
} Sizes;

Size sizeConstant(Sizes *sizes, int64_t value);
/// A size or an address: never negative. Atoms made earlier are preferred by sizeNewestAtom.
Size sizeName(Sizes *sizes, const char *name);
/// An integer argument, which may have any value.
Size sizeSignedName(Sizes *sizes, const char *name);
Size sizeStride(Sizes *sizes, const char *tensor, int dimension);

/// Any binary operator, folded where possible. The result is resolved.
Size sizeApply(Sizes *sizes, ExprKind kind, Size left, Size right);
Size sizeApplyInt(Sizes *sizes, ExprKind kind, Size left, int64_t right);
Size sizeAdd(Sizes *sizes, Size left, Size right);
Size sizeMul(Sizes *sizes, Size left, Size right);

/// From now on `atom` stands for `value`, which must not contain it.
void sizeBind(Sizes *sizes, Size atom, Size value);
/// `size` with every binding applied.
Size sizeResolve(Sizes *sizes, Size size);
/// `size` with the atoms of `values` replaced.
Size sizeSubstitute(Sizes *sizes, const Map *values, Size size);

bool sizeIsAtom(Size size);
bool sizeContains(Size size, Size atom);
/// The atom of `size` that was made last, or NULL for a constant.
Size sizeNewestAtom(Size size);
bool sizeIsNewer(Size a, Size b);
/// The nodes that `size` has when written out.
int64_t sizeWeight(Size size);

/// These resolve their arguments first.
bool sizeEqual(Sizes *sizes, Size a, Size b);
bool sizeIs(Sizes *sizes, Size size, int64_t value);
bool sizeIsConstant(Sizes *sizes, Size size, int64_t *out_value);
const char *sizeText(Sizes *sizes, Size size);
/// The same for any tree, as it stands. Reading the text back then takes no parse.
const char *sizeTextOfTree(Sizes *sizes, const Expr *tree);

/// Narrows what is known of `size`. Make all bindings first. False if no value is left.
bool sizeConstrain(Sizes *sizes, Size size, Range range);
Range sizeRange(Sizes *sizes, Size size);

#endif
