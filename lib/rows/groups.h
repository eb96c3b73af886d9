// Groups of a reshape whose sizes only a call can tell apart.
#ifndef NORM_ROWS_GROUPS_H
#define NORM_ROWS_GROUPS_H

#include "lib/rows/program.h"

/// Prepares a first trace for the second. False after reporting that the call does not fit.
bool groupsReadCall(RowProgram *general);

/// Whether groups of these resolved sizes may be taken for the same ones.
bool groupsAreEqual(RowProgram *program, Size a, Size b);

/// Puts the sizes of a second trace in terms of the names that the signature has.
void groupsFollowSignature(RowProgram *program);

#endif
