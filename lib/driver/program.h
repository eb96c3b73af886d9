// lib/driver joins the stages. In come a source, options, and perhaps the arguments of a call. Out
// goes an executable, or the text of a stage. passes.c has the order of the passes, jit.h compiles
// when a call needs it, and search.h gives the tuner its candidates.
#ifndef NORM_DRIVER_PROGRAM_H
#define NORM_DRIVER_PROGRAM_H

#include "lib/driver/options.h"
#include "lib/frontend/source/unit.h"
#include "lib/support/digest.h"
#include "lib/support/growable.h"
#include "norm/Compiler.h"

#include <stdatomic.h>

/// A program keeps its source, and the unit that it was last used in. Only a use that overlaps
/// another has to parse it again.
struct NormProgram {
  atomic_size_t references;
  Source source; // It has no bytes if the program was made from an executable.
  UnitHome home;
  // The name, signature and requirements; if it was made from an executable, its variants too.
  NormExecutable *interface;
  Digest identity; // Of the source and the compiler.
  char *pins;      // The function's own norm.schedule, or "".
  bool isRowProgram;
  bool hasReference;
};

/// Reads a caller's options, which may be NULL, into ours, which start as zero.
#define OPTIONS_READ(Type, ours, theirs)                                                           \
  ((theirs) ? GROWABLE_READ(Type, ours, theirs) : normStatusOk())

/// As normProgramCreate. Bytecode that MLIR has just written is trusted, and is read as it is.
NORM_MUST_USE NormStatus programCreateFromSource(const void *source, size_t size, bool isTrusted,
                                                 const NormProgramOptions *options,
                                                 NormProgram **out_program);

/// Gives a copy of the program's module. The caller destroys `out_unit`, whether or not this fails.
NORM_MUST_USE NormStatus programOpen(const NormProgram *program, Unit *out_unit,
                                     MlirOperation *out_function);

/// What a variant is compiled for: arguments, or else a guard, or else anything.
typedef struct Subject {
  const NormArgument *arguments;
  size_t count;
  ArgumentsUse use;
  const char *const *guards;
  size_t guardCount;
  // A call waits for it, so its kernels are compiled in parallel, each to a module of its own.
  bool isAwaited;
} Subject;

/// The same with only the function, and with the options and the subject recorded on it. A row
/// program has been through STAGE_SIGNATURE.
NORM_MUST_USE NormStatus programPrepare(const NormProgram *program,
                                        const NormCompileOptions *options, NormEmitKind kind,
                                        const Subject *subject, Unit *out_unit);

/// As normProgramCompile, with options of this version.
NORM_MUST_USE NormStatus programCompile(const NormProgram *program,
                                        const NormCompileOptions *options, const Subject *subject,
                                        NormExecutable **out_executable);

/// As normProgramEmit, with options of this version and a valid `kind`.
NORM_MUST_USE NormStatus programEmit(const NormProgram *program, const NormCompileOptions *options,
                                     const Subject *subject, NormEmitKind kind,
                                     NormWriteCallback write, void *userData);

/// Whether the options, their candidates or the function itself fix any of the schedule.
bool programIsPinned(const NormProgram *program, const NormCompileOptions *options);

/// Whether it is a tile kernel whose "schedule" is a choice of its parameters.
bool programHasParameters(const NormProgram *program);

Digest programDigestSource(const Source *source);
Digest programIdentify(const Source *source);

/// Sets or saves the fields that come from parsing. `function` is as it was asked for.
bool programReadNote(NormProgram *program, NormCache *cache, const char *function);
void programWriteNote(const NormProgram *program, NormCache *cache, const char *function);

/// Fails unless `count` is the signature's.
NORM_MUST_USE NormStatus argumentsCheckCount(const NormSignature *signature, size_t count);

/// Checks types and shapes, and records the arguments on `function` as a launch would see them.
NORM_MUST_USE NormStatus argumentsRecord(MlirOperation function, const NormSignature *signature,
                                         const Subject *subject);

/// Writes code of `kind`, or an explanation, for a module that is in the llvm dialect.
NORM_MUST_USE NormStatus loweredEmit(MlirOperation module, NormEmitKind kind, const char *remarks,
                                     NormWriteCallback write, void *userData);

/// Writes `text`, unless it ran out of memory, and destroys it.
NORM_MUST_USE NormStatus textDeliver(Text *text, NormWriteCallback write, void *userData);

#endif
