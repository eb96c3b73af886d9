// Executables in one file: several functions, each with variants for several targets. The format
// has a version and a checksum, and the same executables always give the same bytes.
//
// Any number of threads may read a bundle, as long as none adds to it.

#ifndef NORM_BUNDLE_H
#define NORM_BUNDLE_H

#include "norm/Function.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The newest format that this library reads. It writes the oldest one that holds the bundle.
#define NORM_BUNDLE_VERSION 3

typedef struct NormBundle NormBundle;

/// Receives output, in one piece or several. The bytes live only during the call.
typedef void (*NormWriteCallback)(const char *bytes, size_t size, void *userData);

/// Whether the bytes start as a bundle does.
NORM_EXPORT bool normBundleHasMagic(const void *bytes, size_t size);

/// Copies what it needs. Data that is cut short, corrupt or newer gives NORM_DAMAGED_DATA.
NORM_EXPORT NORM_MUST_USE NormStatus normBundleRead(const void *bytes, size_t size,
                                                    NormBundle **out_bundle);
NORM_EXPORT NORM_MUST_USE NormStatus normBundleReadFile(const char *path, NormBundle **out_bundle);

/// An empty bundle.
NORM_EXPORT NORM_MUST_USE NormStatus normBundleCreate(NormBundle **out_bundle);
/// Functions that were made from the bundle stay valid.
NORM_EXPORT void normBundleDestroy(NormBundle *bundle);

/// Copies an executable in. Its variants follow those of an earlier one with the same name and
/// signature, so add the most general last. One name may have another signature on other targets.
NORM_EXPORT NORM_MUST_USE NormStatus normBundleAdd(NormBundle *bundle,
                                                   const NormExecutable *executable);

/// On failure it writes nothing.
NORM_EXPORT NORM_MUST_USE NormStatus normBundleWrite(const NormBundle *bundle,
                                                     NormWriteCallback write, void *userData);

/// NULL past the last one. The result lives until the bundle changes, unless it is retained.
NORM_EXPORT NormExecutable *normBundleGetExecutable(const NormBundle *bundle, size_t index);

/// The executable of this name whose code suits the device best; it lives as above. `name` may be
/// NULL if the bundle has one function.
NORM_EXPORT NORM_MUST_USE NormStatus normBundleFind(const NormBundle *bundle, const char *name,
                                                    const NormDevice *device,
                                                    NormExecutable **out_executable);

/// normBundleFind, then normFunctionCreate.
NORM_EXPORT NORM_MUST_USE NormStatus normFunctionCreateFromBundle(NormDevice *device,
                                                                  const NormBundle *bundle,
                                                                  const char *name,
                                                                  NormFunction **out_function);

#ifdef __cplusplus
}
#endif

#endif
