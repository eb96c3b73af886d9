// What a host function declares for norm (names, facts, a schedule, results in place), handed to
// the row programs that are outlined from it. One that none of them can take is an error.
#ifndef NORM_FRONTEND_OUTLINE_DECLARATIONS_H
#define NORM_FRONTEND_OUTLINE_DECLARATIONS_H

#include "lib/ir/pass.h"

typedef struct Outlined {
  MlirOperation function;
  MlirOperation call; ///< In the host function.
} Outlined;

typedef ARRAY(Outlined) OutlinedArray;

/// `programs` are all that were outlined from `host`, which keeps only its names. False after a
/// diagnostic. A schedule that no program takes is for the caller to report.
bool declarationsHandOver(Pass *pass, MlirOperation host, OutlinedArray programs);

/// Declares that a result of `program` overwrites an argument, unless either is taken or the host
/// still reads the argument. Returns whether it did.
bool declarationsOverwrite(Pass *pass, Outlined program, intptr_t argument, intptr_t result);
/// Takes that back.
void declarationsKeep(Outlined program, intptr_t argument);

/// Removes a function's facts, schedule and in-place marks, once they have had their effect.
void declarationsRemove(MlirOperation function);

#endif
