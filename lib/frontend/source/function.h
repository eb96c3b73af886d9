// Choosing one of a module's functions: a func.func with a row program, or a norm.entry.
#ifndef NORM_FRONTEND_SOURCE_FUNCTION_H
#define NORM_FRONTEND_SOURCE_FUNCTION_H

#include "lib/ir/ir.h"
#include "lib/support/status.h"

/// Finds the function called `name`, or for NULL the module's default one. The message of a failure
/// lists the functions.
NORM_MUST_USE NormStatus functionFind(MlirOperation module, const char *name,
                                      MlirOperation *out_function);

/// Whether `op` is a row program or an entry that other modules can see.
bool functionIsPublic(MlirOperation op);

/// The row program that says what `function` must give: itself, an entry's reference, or null.
MlirOperation functionGetReference(MlirOperation function);

/// Replaces the calls in its row program and its kernels by their callees' bodies. False after a
/// diagnostic.
bool functionInlineCalls(MlirOperation function);

/// Erases the module's other functions, and the kernels that this one does not launch.
void functionIsolate(MlirOperation function);

/// Readies all of a module's functions for compiling: inlines calls, and erases the row programs
/// that serve as references. False after a diagnostic.
bool functionsKeepCompiled(MlirOperation module);

#endif
