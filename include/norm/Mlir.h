// libnorm_mlir: all of Norm.h, built on the host compiler's own MLIR 22, and these entry points for
// the host's contexts. Link it instead of libnorm, never with it. It is also an mlir-opt plugin.
//
// MLIR's rules for threads apply. A function that returns a status catches the diagnostics that it
// causes; passes report through the context's handlers.

#ifndef NORM_MLIR_H
#define NORM_MLIR_H

#include "norm/Norm.h"

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

// Registration

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Norm, norm);

/// Adds norm's dialect, and the upstream ones that its programs use.
NORM_EXPORT void normRegisterDialects(MlirDialectRegistry registry);

/// Makes norm's passes and pipelines known by name to mlirParsePassPipeline, in the whole process.
/// It may be called more than once.
NORM_EXPORT void normRegisterPasses(void);

// Compiling

/// Adds the passes that record `options` and go as far as `stage`, which is NORM_EMIT_TILE or
/// NORM_EMIT_LLVM, to a pass manager on builtin.module. The options are copied.
NORM_EXPORT NORM_MUST_USE NormStatus normPassManagerAddPipeline(MlirOpPassManager manager,
                                                                const NormCompileOptions *options,
                                                                NormEmitKind stage);

/// As normProgramCreate, from a module at any stage. The module is only read, and the program does
/// not depend on it or on its context.
NORM_EXPORT NORM_MUST_USE NormStatus normProgramCreateFromModule(MlirModule module,
                                                                 const NormProgramOptions *options,
                                                                 NormProgram **out_program);

// Attributes and types. Each Get loads the dialect, and fails on what the parser would refuse. An
// IsA accepts a null handle; the other inspectors need one that their IsA accepts.

/// #norm.layout: which thread holds which element of a tile.
typedef struct NormRegisterLayout {
  size_t structSize;
  int64_t rank;
  int64_t elements[NORM_MAX_RANK];
  int64_t threads[NORM_MAX_RANK];
  int64_t blocks[NORM_MAX_RANK]; ///< 0 counts as 1.
  int64_t order[NORM_MAX_RANK];  ///< The dimensions, fastest first.
} NormRegisterLayout;

NORM_EXPORT NORM_MUST_USE NormStatus normRegisterLayoutAttrGet(MlirContext context,
                                                               const NormRegisterLayout *layout,
                                                               MlirAttribute *out_attribute);
NORM_EXPORT bool normAttributeIsARegisterLayout(MlirAttribute attribute);
/// Set `structSize` first.
NORM_EXPORT NORM_MUST_USE NormStatus normRegisterLayoutAttrRead(MlirAttribute attribute,
                                                                NormRegisterLayout *out_layout);

typedef enum NormLocalLayoutKind {
  NORM_LOCAL_PLAIN = 0,
  NORM_LOCAL_PADDED = 1,
  NORM_LOCAL_SWIZZLED = 2,
} NormLocalLayoutKind;

/// #norm.plain, #norm.padded or #norm.swizzled: where an element lies in local memory.
typedef struct NormLocalLayout {
  size_t structSize;
  NormLocalLayoutKind kind;
  int32_t rank;
  int64_t order[NORM_MAX_RANK];
  int64_t interval, pad;           ///< For a padded layout.
  int64_t vec, perPhase, maxPhase; ///< For a swizzled one.
} NormLocalLayout;

NORM_EXPORT NORM_MUST_USE NormStatus normLocalLayoutAttrGet(MlirContext context,
                                                            const NormLocalLayout *layout,
                                                            MlirAttribute *out_attribute);
NORM_EXPORT bool normAttributeIsALocalLayout(MlirAttribute attribute);
/// Set `structSize` first.
NORM_EXPORT NORM_MUST_USE NormStatus normLocalLayoutAttrRead(MlirAttribute attribute,
                                                             NormLocalLayout *out_layout);

/// !norm.ptr
NORM_EXPORT NORM_MUST_USE NormStatus normPointerTypeGet(MlirType element, MlirType *out_type);
NORM_EXPORT bool normTypeIsAPointer(MlirType type);
NORM_EXPORT MlirType normPointerTypeGetElementType(MlirType type);

/// !norm.local. A null `layout` leaves it to the compiler, and 0 `buffers` gives a single one.
NORM_EXPORT NORM_MUST_USE NormStatus normLocalTypeGet(intptr_t rank, const int64_t *shape,
                                                      MlirType element, MlirAttribute layout,
                                                      int64_t buffers, MlirType *out_type);
NORM_EXPORT bool normTypeIsALocal(MlirType type);
NORM_EXPORT NormShape normLocalTypeGetShape(MlirType type);
NORM_EXPORT MlirType normLocalTypeGetElementType(MlirType type);
NORM_EXPORT MlirAttribute normLocalTypeGetLayout(MlirType type);
NORM_EXPORT int64_t normLocalTypeGetBufferCount(MlirType type);

// Operations. Each Create inserts an op, which its block then owns, and verifies it. After a
// failure the block is as it was.

typedef struct NormInsertionPoint {
  MlirLocation location;
  MlirBlock block;
  MlirOperation before; ///< Null for the end of the block.
} NormInsertionPoint;

/// Operands and result types are in the order of the op reference, with a null handle for an
/// optional one that is absent; those at the end may be left out.
typedef struct NormOperationInfo {
  size_t structSize;
  const char *name; ///< "norm.rms_norm".
  const MlirValue *operands;
  size_t operandCount;
  const MlirType *resultTypes;
  size_t resultCount;
  const MlirNamedAttribute *attributes;
  size_t attributeCount;
} NormOperationInfo;

/// Builds any of norm's ops but the three below. It works out the segment sizes.
NORM_EXPORT NORM_MUST_USE NormStatus normOperationCreate(NormInsertionPoint at,
                                                         const NormOperationInfo *info,
                                                         MlirOperation *out_op);

/// A norm.reduce of one value. `kind` is "sum", "mean", "max", "min", "product", "or" or "and", and
/// `mask` may be null.
NORM_EXPORT NORM_MUST_USE NormStatus normReduceOpCreate(NormInsertionPoint at, const char *kind,
                                                        MlirValue value, MlirValue mask,
                                                        size_t axisCount, const int64_t *axes,
                                                        MlirType resultType, MlirOperation *out_op);

/// These two have an empty block as their body. Set their other attributes afterwards.
NORM_EXPORT NORM_MUST_USE NormStatus normKernelOpCreate(NormInsertionPoint at, const char *name,
                                                        size_t argumentCount,
                                                        const MlirType *argumentTypes,
                                                        int64_t threads, MlirOperation *out_op);
NORM_EXPORT NORM_MUST_USE NormStatus normEntryOpCreate(NormInsertionPoint at, const char *name,
                                                       const char *signature,
                                                       MlirOperation *out_op);

#ifdef __cplusplus
}
#endif

#endif
