// Facts: what a kernel may take for granted about sizes, strides and addresses.
//
// A fact is an expression that is true at launch. These forms teach the compiler something; any
// other is only checked:
//
//   d1 == 4096        stride(x, 0) == d1 * stride(x, 1)        contiguous(x)
//   d0 * d1 <= 512    stride(x, 0) % 8 == 0                    x % 16 == 0
#ifndef NORM_ROWS_FACTS_H
#define NORM_ROWS_FACTS_H

#include "lib/rows/part.h"

/// Adds facts to the program's sizes; give them all in one call, the declared ones and then the
/// guard. False after reporting one that is malformed or contradicts the others. In batch-invariant
/// mode, a size that the guard gives a range and then a value is known only by its range.
bool factsLearn(RowProgram *program, StringArray facts);

bool factsAreBatchInvariant(const RowProgram *program);

/// Reads a fact or any other expression over the program's parameters; NULL after an error.
Size factsParse(RowProgram *program, const char *text);

/// The facts to compile for, given the tensors at hand in the function's `norm.operands`: exact
/// widths, the pattern of strides, the alignment, and a bucket for the number of rows. The entries'
/// fields `changes`, `only_widths` and `searched` are those of ArgumentsUse.
bool factsSpecialize(RowProgram *program, PartArray parts, StringArray *out_guard);

#endif
