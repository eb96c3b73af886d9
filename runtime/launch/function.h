// runtime/launch runs an executable on a device. In come the arguments of a call. A function picks
// the variant whose guard holds for them, or asks its cache and its compiler for one. Out go that
// variant's kernels, queued on a stream.
#ifndef NORM_RUNTIME_LAUNCH_FUNCTION_H
#define NORM_RUNTIME_LAUNCH_FUNCTION_H

#include "norm/Function.h"
#include "runtime/drivers/device.h"
#include "runtime/executable/executable.h"
#include "runtime/launch/widths.h"

/// A variant on a device. Choices form a list that only grows, so launches read it with no lock.
typedef struct Choice {
  struct Choice *_Atomic next;
  NormExecutable *executable;
  const Variant *variant;
  bool onlyForCaptures;         // it stands in for a variant that could not be tuned at the time
  bool followsRange;            // a variant for a range may have served its calls before it
  atomic_size_t lastFalseGuard; // tried first, since it is likely to be false again
  atomic_bool captured;         // a graph may hold its kernels
  atomic_bool loaded;           // the rest is set
  void **modules;               // the variant's, and then those that kernels have to themselves
  size_t moduleCount;
  void **kernels;
  NormResources *resources;
} Choice;

typedef NormStatus (*CompileCallback)(void *userData, const NormCompileRequest *request,
                                      NormExecutable **out_executable);

/// What libnorm's compiler can do beyond NormFunctionOptions.compile. Either may be NULL.
typedef struct CompilerHooks {
  /// Gives a variant for a range of widths. It is called for those that keep changing.
  CompileCallback compileRange;
  /// Gives a tuned variant from another build's record, or NULL. It is called where the cache has
  /// no tuned one. NORM_UNAVAILABLE means that there is a record, but only outside a capture.
  CompileCallback recall;
} CompilerHooks;

/// What a function needs of a cache. Every NormCache starts with a pointer to such a table.
typedef struct CacheTable {
  NormCache *(*retain)(NormCache *cache);
  void (*release)(NormCache *cache);
  NormExecutable *(*find)(NormCache *cache, const NormDevice *device, const void *key,
                          size_t keyBytes, const NormSignature *signature,
                          const NormArgument *arguments, size_t count);
  NormStatus (*store)(NormCache *cache, const NormDevice *device, const void *key, size_t keyBytes,
                      const NormExecutable *executable);
} CacheTable;

static inline const CacheTable *cacheTableOf(const NormCache *cache) {
  return *(const CacheTable *const *)cache;
}

struct NormFunction {
  NormDevice *device;
  NormExecutable *executable;
  NormFunctionOptions options;
  CompilerHooks hooks;
  Choice *_Atomic choices;
  Choice *_Atomic ranges; // for the widths that have no variant among `choices`
  Widths widths;
  NormFunction *_Atomic peer; // a list of this same function on other devices
  pthread_mutex_t compileLock;
  pthread_mutex_t loadLock; // also guards adding a peer
};

/// A checked call, with the loaded variant that will run it.
typedef struct Call {
  NormFunction *function; // on the device that holds the tensors
  NormStream stream;
  const NormArgument *arguments;
  size_t count;
  Choice *choice;
  bool capturing; // set only where no variant was at hand
  bool compiled;
  bool cached;
  size_t workspaceBytes;
  Environment environment;
} Call;

/// As normFunctionCreate.
NORM_MUST_USE NormStatus functionCreateWithHooks(NormDevice *device, NormExecutable *executable,
                                                 const NormFunctionOptions *options,
                                                 CompilerHooks hooks, NormFunction **out_function);

/// Sets `choice`, compiling and loading as needed. The fields before it and the environment must be
/// set.
NORM_MUST_USE NormStatus functionChoose(Call *call);

/// The function on another device of the same kind. It lives as long as `function`.
NORM_MUST_USE NormStatus functionGetPeer(NormFunction *function, int ordinal,
                                         NormFunction **out_peer);

NORM_MUST_USE NormStatus callPrepare(NormFunction *function, NormStream stream,
                                     const NormArgument *arguments, size_t count, Call *out_call);

/// Queues the kernels. If the stream is being captured, the graph must not outlive the function.
NORM_MUST_USE NormStatus callDispatch(Call *call, void *workspace);

#endif
