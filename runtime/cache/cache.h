// runtime/cache keeps compiled variants on disk, for all threads and processes. In come a key, a
// device and the arguments of a call. Out goes an executable that serves the call, if one was
// stored.
//
// The cache's directory holds
//
//   v1/<digest of the key and the chip>/<digest of the guard>.plain    a bundle with one variant
//   v1/<digest of the key and the chip>/<digest of the guard>.tuned
//   v1/<digest of the key>/<digest of a name>.notes                    a short text
//   v1/size                                                            the entries' bytes in all
//
// A .tuned file is also a record, which libnorm looks for in every folder.
//
// Readers take no lock, since a file is only ever renamed into place or removed.
#ifndef NORM_RUNTIME_CACHE_CACHE_H
#define NORM_RUNTIME_CACHE_CACHE_H

#include "lib/support/digest.h"
#include "norm/Cache.h"
#include "runtime/executable/bundle.h"
#include "runtime/launch/function.h"

#include <limits.h>

#define CACHE_PLAIN ".plain"
#define CACHE_TUNED ".tuned"
#define CACHE_NOTES ".notes"

// The directory's name leaves room for ours.
enum { CACHE_LONGEST_DIRECTORY = PATH_MAX - 512 };

struct NormCache {
  const CacheTable *table; // first, for the functions that use the cache
  atomic_int references;
  int64_t maxBytes;
  char directory[CACHE_LONGEST_DIRECTORY];
  char root[CACHE_LONGEST_DIRECTORY + sizeof "/v1"];
};

/// Which tuned entries to list, under whatever key they are.
typedef struct RecordQuery {
  const NormExecutable *interface; // They have its name and signature,
  const char *target;
  bool simulated;
  const NormCompileRequest *call; // and unless this is NULL, a guard that holds for it.
} RecordQuery;

/// Adds them to `records`, the one that was used last first.
NORM_MUST_USE NormStatus cacheListRecords(NormCache *cache, const RecordQuery *query,
                                          NormBundle *records);

/// The entry, if it has the signature and its guard holds; else NULL. With a NULL `environment` any
/// will do.
NormExecutable *cacheReadIfServes(const char *path, const NormSignature *signature,
                                  const Environment *environment);

/// What follows the digest that `name` starts with, or NULL if it starts with none.
const char *cacheSkipDigest(const char *name);

/// NULL if the file is missing or damaged.
NormExecutable *cacheReadEntry(const char *path);

/// Stores each variant under a folder's digest, as a function called `name`.
NORM_MUST_USE NormStatus cacheStoreIn(NormCache *cache, const Digest *folder, const char *name,
                                      const NormExecutable *executable);

/// Counts the bytes of a new entry, and evicts others if that passes the bound.
NORM_MUST_USE NormStatus cacheAccount(NormCache *cache, int64_t bytes);

/// The caller frees the text. NULL if the note is missing or damaged.
char *cacheReadNote(NormCache *cache, const void *key, size_t keyBytes, Digest name);

/// A note that cannot be written is dropped.
void cacheWriteNote(NormCache *cache, const void *key, size_t keyBytes, Digest name,
                    const char *note);

#endif
