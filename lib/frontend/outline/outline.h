// lib/frontend/outline finds the work for norm in a host's module. In come functions that mix
// norm's ops with any others. Out go the same functions, which call a row program for each run of
// ops that is one.
#ifndef NORM_FRONTEND_OUTLINE_OUTLINE_H
#define NORM_FRONTEND_OUTLINE_OUTLINE_H

#include "lib/ir/pass.h" // IWYU pragma: export

/// Whether the function in a trial module is a row program. It may change the module and report
/// errors.
typedef bool (*RowProgramTest)(MlirOperation module);

/// The work of norm-outline. False after reporting an error.
bool outlineModule(Pass *pass, RowProgramTest accepts);

#endif
