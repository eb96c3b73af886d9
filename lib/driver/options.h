// Options travel as attributes, so that every stage can be repeated from its text:
//
//   module attributes {norm.target = "sm_90", norm.batch_invariant} {
//     func.func @f(...) attributes {norm.schedule = "threads=128", norm.operands = [...]}
#ifndef NORM_DRIVER_OPTIONS_H
#define NORM_DRIVER_OPTIONS_H

#include "lib/ir/ir.h"
#include "lib/support/status.h"
#include "lib/target/chip.h"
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

/// How factsSpecialize is to read the arguments at hand.
typedef struct ArgumentsUse {
  bool widthsChange; // They stand for a range of widths.
  bool onlyWidths;   // Nothing else of them counts.
  bool isSearch;     // The function's schedule is the tuner's candidate, and not the user's.
} ArgumentsUse;

/// Records the arguments at hand on a row program, and does nothing to a norm.entry.
void optionsRecordArguments(MlirOperation function, const NormArgument *arguments, size_t count,
                            ArgumentsUse use);

/// Records a guard on a row program, in place of arguments, and does nothing to a norm.entry.
NORM_MUST_USE NormStatus optionsRecordGuard(MlirOperation function, const char *const *guards,
                                            size_t count);

#endif
