// What a pass written in C is given. Every pass runs on a whole module, and reads its options from
// the module's attributes, so that each stage can be repeated from text.
#ifndef NORM_IR_PASS_H
#define NORM_IR_PASS_H

#include "lib/ir/builder.h"
#include "lib/target/chip.h"

#include <mlir-c/Pass.h>

typedef struct Pass {
  MlirOperation module;
  /// Freed when the pass ends. Its allocations never return NULL: the pass fails instead.
  Arena *arena;
  /// The pass fails if this does.
  Builder *builder;
  void *context; ///< What passRunWith was given; NULL in a pipeline.
} Pass;

typedef struct PassInfo {
  const char *name; // As on the command line.
  const char *summary;
  /// Returns false after reporting an error.
  bool (*run)(Pass *pass);
} PassInfo;

/// The chip that the module's norm.target names. NULL after reporting that there is none.
const Chip *passChip(const Pass *pass);

/// Runs a pass outside a pass manager, on a module whose context has the dialects loaded.
bool passRun(const PassInfo *info, MlirOperation module);
bool passRunWith(const PassInfo *info, MlirOperation module, void *context);

/// A pass for a pass manager, which takes ownership. `info` must be static.
MlirPass passCreate(const PassInfo *info);
/// The same, for a pass that also builds gpu, memref and bufferization ops.
MlirPass passCreateForHost(const PassInfo *info);

#endif
