// runtime/executable holds a compiled function as plain data: a signature, and variants that each
// have a guard, code and launches. It comes from the compiler or from a bundle's bytes. Given the
// arguments of a call, it checks them, and gives the values that its guards and grids are computed
// from.
#ifndef NORM_RUNTIME_EXECUTABLE_EXECUTABLE_H
#define NORM_RUNTIME_EXECUTABLE_EXECUTABLE_H

#include "norm/Executable.h"
#include "runtime/drivers/asserts.h"
#include "runtime/executable/signature.h"

#include <stdatomic.h>

typedef struct LaunchArgument {
  enum {
    ARGUMENT_FORMULA,
    ARGUMENT_FAILURE_RECORD,
    ARGUMENT_FAILURE_TICKET,
    ARGUMENT_COUNTERS
  } kind;
  Formula formula;
} LaunchArgument;

typedef struct Launch {
  NormLaunchInfo info;
  size_t kernel;
  Formula grid[3];
  LaunchArgument *arguments;
} Launch;

typedef struct Variant {
  NormVariantInfo info;
  Formula *guards;
  Formula workspace; // zeroed if there is none
  ARRAY(NormKernelInfo) kernels;
  ARRAY(Launch) launches;
  bool hasAsserts;  // it has messages, or a launch passes the failure record or the ticket
  bool hasCounters; // a launch passes them
  AssertMessages asserts;
} Variant;

typedef struct CallRequirement {
  const char *text;
  Formula formula;
} CallRequirement;

struct NormExecutable {
  atomic_int references;
  Arena arena;
  const char *name;
  NormSignature *signature;
  ARRAY(CallRequirement) requirements;
  ARRAY(Variant) variants;
  ExprTable *known; // Lent by whoever builds it from trees, until that is done.
};

/// As normExecutableCreate, but it shares a signature that is parsed already.
NORM_MUST_USE NormStatus executableCreateWith(const char *name, const NormSignature *signature,
                                              NormExecutable **out_executable);

/// Ends the building of an executable, and returns `status`. After a failure it is released.
NORM_MUST_USE NormStatus executableFinish(NormStatus status, NormExecutable **executable);

NORM_MUST_USE NormStatus executableCheckRequirements(const NormExecutable *executable,
                                                     const Environment *environment);

/// Checks a call, requirements included, and fills in its environment.
NORM_MUST_USE NormStatus executableBind(const NormExecutable *executable,
                                        const NormArgument *arguments, size_t count,
                                        Environment *out_environment);

/// Checks that two executables take the same arguments.
NORM_MUST_USE NormStatus executableCheckSameSignature(const NormExecutable *executable,
                                                      const NormExecutable *other);

/// Adds the variants from `first` up to `end`, and the requirements that their kernels rely on.
NORM_MUST_USE NormStatus executableCopyVariants(NormExecutable *executable,
                                                const NormExecutable *source, size_t first,
                                                size_t end);

/// A copy with one variant, under another name.
NORM_MUST_USE NormStatus executableExtract(const NormExecutable *source, size_t variant,
                                           const char *name, NormExecutable **out_executable);

/// A copy of the first variant's kernels and launches, under another description.
NORM_MUST_USE NormStatus executableRelabel(const NormExecutable *source,
                                           const NormVariantInfo *info,
                                           NormExecutable **out_executable);

/// Adds to a list such as "sm_90 (cubin), gfx942 (hsaco)" what is not in it yet.
void executableListTargets(const NormExecutable *executable, Text *list);

#endif
