// Options travel as attributes, so that every stage can be repeated from its text:
//
//   module attributes {norm.target = "sm_90", norm.batch_invariant} {
//     func.func @f(...) attributes {norm.schedule = "threads=128", norm.operands = [...]}
#ifndef NORM_PIPELINE_OPTIONS_H
#define NORM_PIPELINE_OPTIONS_H

#include "lib/base/chip.h"
#include "lib/base/status.h"
#include "lib/ir/ir.h"
#include "norm/Compiler.h"

/// The message of a failure lists the targets.
NORM_MUST_USE NormStatus optionsFindChip(const char *name, const Chip **out_chip);

/// The chip that code of this kind is for when nothing names one.
const Chip *optionsDefaultChip(NormEmitKind kind);

/// Checks what can be checked without a program.
NORM_MUST_USE NormStatus optionsCheck(const NormCompileOptions *options);

/// Records the fields that are not zero. A module that is then left with no target gets
/// `defaultChip`, unless that is NULL.
NORM_MUST_USE NormStatus optionsRecord(MlirOperation module, const NormCompileOptions *options,
                                       const Chip *defaultChip);

/// Records the arguments at hand on a row program, and does nothing to a norm.entry.
void optionsRecordArguments(MlirOperation function, const NormArgument *arguments, size_t count);

#endif
