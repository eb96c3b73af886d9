// A compiled function as plain data: a signature, requirements on the arguments, and guarded
// variants, each with its device code, its workspace size and a list of launches.
//
// One thread builds an executable. Once a function or a bundle holds it, it must not change, and
// any thread may read it. The builder copies all that it is given, and checks every expression.
// What the getters return lives as long as the executable; they return NULL past the last index.

#ifndef NORM_EXECUTABLE_H
#define NORM_EXECUTABLE_H

#include "norm/Signature.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The most arguments that one kernel may take.
#define NORM_MAX_KERNEL_ARGUMENTS 512

/// The most asserts that one variant may have.
#define NORM_MAX_ASSERTS 65536

/// A launch passes the address of this many bytes of counters as the argument "$counters". The
/// runtime owns them, apart for each stream and capture. They are zero when a kernel starts, and it
/// must leave them so.
#define NORM_COUNTER_BYTES 16384

typedef struct NormExecutable NormExecutable;

/// Where kernels report a failed assert. A launch passes a record's address as the argument
/// "$record", and as "$ticket" a number that is not 0 and whose low 16 bits are. A thread that
/// fails the variant's assert `i` does this, with volatile accesses, and goes on:
///
///   if (record->failed == 0 && record->reported != ticket)
///     record->failed = ticket + i;
typedef struct NormFailureRecord {
  uint64_t failed;
  uint64_t reported;
} NormFailureRecord;

/// These values are stored in files.
typedef enum NormCodeFormat {
  NORM_CODE_INVALID = 0,
  NORM_CODE_PTX = 1,
  NORM_CODE_CUBIN = 2,
  NORM_CODE_HSACO = 3,
  NORM_CODE_SIMULATOR = 4, ///< Whatever the simulator loads; opaque to the runtime.
} NormCodeFormat;

typedef struct NormVariantInfo {
  size_t structSize;
  const char *target;        ///< "sm_90", "gfx942".
  const char *const *guards; ///< The variant is launched only where all of these hold.
  size_t guardCount;
  const char *workspace; ///< Its size in bytes, as an expression; NULL or "" for none.
  const char *schedule;  ///< May be NULL, which is read back as "".
  const char *reason;    ///< Likewise.
  NormCodeFormat format;
  bool tuned;
  const void *code; ///< One module with the kernels. The stored copy has a 0 byte after it.
  size_t codeBytes;
  const char *const *asserts; ///< The message of each assert in the kernels, with its place.
  size_t assertCount;
} NormVariantInfo;

/// What a kernel uses. 0 stands for none or not known.
typedef struct NormResources {
  int32_t registers;       ///< A thread; vector registers on AMD.
  int32_t scalarRegisters; ///< AMD only.
  int32_t localBytes;      ///< A block, static and dynamic together.
  int32_t spillBytes;      ///< A thread.
  int32_t blocksPerProcessor;
  int32_t residentBlocks; ///< On the whole device at once, given the cluster size.
  int32_t reserved[2];
} NormResources;

typedef struct NormKernelInfo {
  size_t structSize;
  const char *name; ///< Its symbol in the variant's code.
  int32_t threads;
  int32_t cluster;           ///< Blocks a cluster, along x. 0 is read back as 1.
  int32_t dynamicLocalBytes; ///< Local memory that the launch must ask for.
  bool dependentLaunch;      ///< It may start before the kernel ahead of it has finished.
  NormResources resources;   ///< As far as the compiler knows.
  /// If not NULL, a module in the variant's format that holds this kernel in place of the variant's
  /// code. Only just-in-time compiles give these, never normProgramCompile.
  const void *code;
  size_t codeBytes;
  /// Its blocks wait for each other, so they are started together or not at all. It has no
  /// clusters.
  bool cooperative;
  bool reserved[7];
} NormKernelInfo;

typedef struct NormLaunchInfo {
  size_t structSize;
  const char *kernel;           ///< A kernel that was already added to the variant.
  const char *grid[3];          ///< Expressions that count blocks. NULL is read back as "1".
  const char *const *arguments; ///< One expression for each of the kernel's parameters.
  size_t argumentCount;
} NormLaunchInfo;

/// The caller owns one reference to the result.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableCreate(const char *name, const char *signature,
                                                          NormExecutable **out_executable);
NORM_EXPORT NormExecutable *normExecutableRetain(NormExecutable *executable);
NORM_EXPORT void normExecutableRelease(NormExecutable *executable);

/// Adds a condition on the arguments; a call that breaks it is the caller's error.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableAddRequirement(NormExecutable *executable,
                                                                  const char *expression);
/// Variants are tried in the order in which they were added.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableAddVariant(NormExecutable *executable,
                                                              const NormVariantInfo *variant);
/// Adds to the last variant.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableAddKernel(NormExecutable *executable,
                                                             const NormKernelInfo *kernel);
/// Adds to the last variant. Launches run in order; one whose grid has a 0 is skipped.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableAddLaunch(NormExecutable *executable,
                                                             const NormLaunchInfo *launch);
/// Adds the requirements and variants of `source`, which must have the same signature.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableAppend(NormExecutable *executable,
                                                          const NormExecutable *source);

NORM_EXPORT const char *normExecutableGetName(const NormExecutable *executable);
NORM_EXPORT const NormSignature *normExecutableGetSignature(const NormExecutable *executable);
NORM_EXPORT const char *normExecutableGetRequirement(const NormExecutable *executable,
                                                     size_t index);
NORM_EXPORT size_t normExecutableGetVariantCount(const NormExecutable *executable);
NORM_EXPORT const NormVariantInfo *normExecutableGetVariant(const NormExecutable *executable,
                                                            size_t variant);
NORM_EXPORT const NormKernelInfo *normExecutableGetKernel(const NormExecutable *executable,
                                                          size_t variant, size_t index);
NORM_EXPORT const NormLaunchInfo *normExecutableGetLaunch(const NormExecutable *executable,
                                                          size_t variant, size_t index);

/// normSignatureCheck, and then the requirements.
NORM_EXPORT NORM_MUST_USE NormStatus normExecutableCheck(const NormExecutable *executable,
                                                         const NormArgument *arguments,
                                                         size_t count);

#ifdef __cplusplus
}
#endif

#endif
