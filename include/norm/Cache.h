// Compiled variants on disk, shared between threads and processes. A function uses a cache through
// NormFunctionOptions; the rest of this header is for tools.
//
// An entry is one variant. It is found by the caller's key, by the device's chip, and by its guard.
// The key must cover everything else that decides the code: the compiler's build and tools, the
// program and the options. A damaged entry is a miss.

#ifndef NORM_CACHE_H
#define NORM_CACHE_H

#include "norm/Bundle.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NormCacheOptions {
  size_t structSize;
  /// By default $NORM_CACHE_DIR, else $XDG_CACHE_HOME/norm, else $HOME/.cache/norm.
  const char *directory;
  /// By default 512 MiB. Past it the entries that were used longest ago go, untuned ones first.
  int64_t maxBytes;
} NormCacheOptions;

/// Touches no file. `options` may be NULL. The caller owns one reference to the result. It gives
/// NORM_UNAVAILABLE if there is no directory to use, as when $NORM_CACHE_DIR is "off".
NORM_EXPORT NORM_MUST_USE NormStatus normCacheOpen(const NormCacheOptions *options,
                                                   NormCache **out_cache);
NORM_EXPORT NormCache *normCacheRetain(NormCache *cache);
NORM_EXPORT void normCacheRelease(NormCache *cache);

/// It lives as long as the cache.
NORM_EXPORT const char *normCacheGetDirectory(const NormCache *cache);

/// An executable with one variant whose guard holds for the arguments, tuned if there is such a
/// one, or NULL. With a NULL `signature` any entry under the key will do, which tells a caller the
/// signature without parsing the program. The caller owns one reference to the result.
NORM_EXPORT NormExecutable *normCacheFind(NormCache *cache, const NormDevice *device,
                                          const void *key, size_t keyBytes,
                                          const NormSignature *signature,
                                          const NormArgument *arguments, size_t count);

/// Stores each variant, in place of one with the same guard. An entry appears whole or not at all.
NORM_EXPORT NORM_MUST_USE NormStatus normCacheStore(NormCache *cache, const NormDevice *device,
                                                    const void *key, size_t keyBytes,
                                                    const NormExecutable *executable);

/// Everything here lives only during the callback.
typedef struct NormCacheEntry {
  const char *path; ///< The file, which is a bundle.
  int64_t bytes;
  NormExecutable *executable; ///< NULL if the file is damaged.
} NormCacheEntry;

/// Visits the entries in the order of their paths.
NORM_EXPORT NORM_MUST_USE NormStatus normCacheList(
    NormCache *cache, void (*visit)(const NormCacheEntry *entry, void *userData), void *userData);

/// Removes every entry, and no other file.
NORM_EXPORT NORM_MUST_USE NormStatus normCacheClear(NormCache *cache);

/// Writes the entries as one file, which normCacheImport adds to another cache.
NORM_EXPORT NORM_MUST_USE NormStatus normCacheExport(NormCache *cache, bool onlyTuned,
                                                     NormWriteCallback write, void *userData);
NORM_EXPORT NORM_MUST_USE NormStatus normCacheImport(NormCache *cache, const void *bytes,
                                                     size_t size);

#ifdef __cplusplus
}
#endif

#endif
