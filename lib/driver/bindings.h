// The expressions of a norm.entry as host code: what the runtime evaluates at launch, built as
// arith on the caller's buffers instead.
#ifndef NORM_DRIVER_BINDINGS_H
#define NORM_DRIVER_BINDINGS_H

#include "lib/abi/signature.h"
#include "lib/ir/host_ops.h"

/// A parameter of the signature. All but `value` are i64.
typedef struct Binding {
  MlirValue value;  ///< A buffer or a scalar.
  MlirValue number; ///< What its name means: an address in bytes, or a scalar's bits.
  MlirValue sizes[NORM_MAX_RANK], strides[NORM_MAX_RANK];
  MlirValue contiguous;
} Binding;

/// The runtime's own names.
enum { BINDING_WORKSPACE, BINDING_RECORD, BINDING_TICKET, BINDING_EXTRA_COUNT };

typedef struct Bindings {
  Arena *arena;
  Builder *b;
  Signature signature;
  Binding *parameters; ///< One for each of the signature's, and then the runtime's own.
} Bindings;

/// These report a failure at the builder's location and fail the builder; `out_bindings` is usable
/// only on success, and a malformed expression reads as 0.
bool bindingsCreate(Arena *arena, Builder *b, const char *signature, Bindings *out_bindings);
const Expr *bindingsParse(const Bindings *bindings, const char *text);

void bindingsSet(Bindings *bindings, int position, MlirValue value);
/// The buffer whose address `expr` adds an offset to, or NULL.
const Binding *bindingsFindBase(const Bindings *bindings, const Expr *expr);

/// An i64. Every parameter that `expr` names must have been set.
MlirValue bindingsEvaluate(const Bindings *bindings, const Expr *expr);
/// An i1.
MlirValue bindingsTest(const Bindings *bindings, const Expr *expr);

#endif
