// An executable on a device. A call checks its arguments, takes the first variant whose guard
// holds, loads it if this is its first use, and launches its kernels. Where no guard holds, an
// optional callback compiles one more variant. Any number of threads may use one function.

#ifndef NORM_FUNCTION_H
#define NORM_FUNCTION_H

#include "norm/Device.h"
#include "norm/Executable.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NormFunction NormFunction;
typedef struct NormCache NormCache;

/// The call that no variant could serve. Everything here lives only during the callback.
typedef struct NormCompileRequest {
  NormDevice *device;
  /// Checked, and as guards see them: a dimension of size 0 or 1 has its packed stride, and each
  /// scalar has its parameter's type.
  const NormArgument *arguments;
  size_t argumentCount;
  NormStream stream;
  bool capturing;     ///< The stream is being captured, so nothing may be timed or waited for.
  int32_t maxCluster; ///< If not 0, the device has no room for clusters of more blocks than this.
  bool refusesCooperative; ///< The device could not hold all blocks of a cooperative kernel.
} NormCompileRequest;

typedef struct NormFunctionOptions {
  size_t structSize;
  /// Gives an executable with the function's signature and a variant whose guard holds for the
  /// request, and hands its reference over. Calls for one function on one device never overlap,
  /// and other threads keep launching meanwhile. It must not use this same function.
  NormStatus (*compile)(void *userData, const NormCompileRequest *request,
                        NormExecutable **out_executable);
  void (*destroyUserData)(void *userData); ///< Called once, even if creation fails.
  void *userData;
  /// May be NULL. It is asked before the callback, and given what the callback compiles. The
  /// function holds a reference to it and a copy of the key; see Cache.h.
  NormCache *cache;
  const void *cacheKey;
  size_t cacheKeyBytes;
  /// The callback tunes. So only tuned variants are taken from the cache, and an untuned one that
  /// it gives during a capture serves only captures.
  bool tunes;
  bool reserved[7];
} NormFunctionOptions;

/// The function holds references to the device and the executable, which needs no variants if
/// there is a callback. `options` may be NULL.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionCreate(NormDevice *device,
                                                        NormExecutable *executable,
                                                        const NormFunctionOptions *options,
                                                        NormFunction **out_function);
/// No call on it may be in progress. Work that it queued, and graphs that captured it, stay valid.
NORM_EXPORT void normFunctionDestroy(NormFunction *function);

/// These live as long as the function.
NORM_EXPORT const NormSignature *normFunctionGetSignature(const NormFunction *function);
NORM_EXPORT NormDevice *normFunctionGetDevice(const NormFunction *function);

/// Loads every variant now, rather than at its first launch.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionPreload(NormFunction *function);

/// Queues the call on the stream and returns. It runs on the device that holds the tensors, which
/// the stream must belong to, and it can be captured in a graph. A variant that needs workspace
/// gets the stream's own, or during a capture one that the graph keeps.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionLaunch(NormFunction *function, NormStream stream,
                                                        const NormArgument *arguments,
                                                        size_t count);

/// The same, with the caller's workspace: aligned to 16 bytes, with any content, and not to be
/// used otherwise until the call has run.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionLaunchWithWorkspace(NormFunction *function,
                                                                     NormStream stream,
                                                                     const NormArgument *arguments,
                                                                     size_t count, void *workspace,
                                                                     size_t workspaceBytes);

/// Compiles and loads what these arguments need, and gives the workspace that they take.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionGetWorkspaceSize(NormFunction *function,
                                                                  const NormArgument *arguments,
                                                                  size_t count, size_t *out_bytes);

/// What a call would do. The pointers live as long as the function.
typedef struct NormPlan {
  size_t structSize;
  const NormExecutable *executable;
  size_t variant;
  size_t workspaceBytes;
  size_t kernelCount;
  const NormResources *resources; ///< For each kernel of the variant, as the device reports them.
  bool compiled;                  ///< This very query called the compile callback.
  bool cached;                    ///< This very query read the variant from the cache.
} NormPlan;

/// Compiles and loads what these arguments need, and launches nothing. Set `structSize` first.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionPlan(NormFunction *function,
                                                      const NormArgument *arguments, size_t count,
                                                      NormPlan *out_plan);

typedef struct NormTiming {
  size_t structSize;
  double microseconds; ///< One call, with all its kernels.
  int64_t bytes;       ///< The least that the call must move: its full-size tensors, once each.
  int32_t sets;        ///< Copies of those tensors that the calls rotated over.
  int32_t launches;    ///< Calls in the graph.
} NormTiming;

/// Times a call with cold caches: one graph of at least 8 calls that rotate over 2 to 64 copies of
/// the tensors, 256 MB in all; the median of 15 replays. The caller's tensors are only read, and
/// must be ready. Set `structSize` first.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionTime(NormFunction *function,
                                                      const NormArgument *arguments, size_t count,
                                                      NormTiming *out_timing);

/// Times the floor in the same way: a plain copy that reads and writes `bytes` in all, at the best
/// of a few block sizes. The device remembers the figure for each size.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceTimeCopy(NormDevice *device, int64_t bytes,
                                                        double *out_microseconds);

#ifdef __cplusplus
}
#endif

#endif
