// lib/abi holds what the compiler writes and the runtime reads, so that both mean the same by it.
// In comes the text of a signature, an expression or a schedule. Out go checked structs, which
// print as that text again. Element types are here too.
//
// The text that says what a function takes and gives:
//
//   (x: bf16[d0, d1], w: bf16[d1], eps: f32) -> (y: bf16[d0, d1] in x, s: f32[d0, d1 / 128])
//
// The first use of a bare name as an input's size binds it as a symbol. Every other size is an
// expression over symbols, integer scalars and the sizes of inputs.
#ifndef NORM_ABI_SIGNATURE_H
#define NORM_ABI_SIGNATURE_H

#include "lib/abi/element.h"
#include "lib/abi/expr.h"
#include "norm/Element.h"

enum { SIGNATURE_MAX_PARAMETERS = 128, SIGNATURE_SCALAR = -1 };

/// The name of the workspace's address in expressions.
#define SIGNATURE_WORKSPACE "workspace"

/// What a kernel with asserts is given: the address of a NormFailureRecord, and its ticket. Each is
/// a whole kernel argument and nothing else, so signatureCheckExpr knows neither.
#define SIGNATURE_FAILURE_RECORD "$record"
#define SIGNATURE_FAILURE_TICKET "$ticket"
/// Likewise, the address of the runtime's counters; see NORM_COUNTER_BYTES.
#define SIGNATURE_COUNTERS "$counters"

typedef struct SignatureParameter {
  const char *name;
  NormElementType element;
  int rank;       // or SIGNATURE_SCALAR
  int overwrites; // the input that this result overwrites in place, or -1
  const Expr *sizes[NORM_MAX_RANK];
  bool binds[NORM_MAX_RANK]; // this size is where its symbol gets its value
} SignatureParameter;

typedef struct Signature {
  int inputCount;
  int count;
  SignatureParameter *parameters; // the inputs, then the results
} Signature;

/// Parses all of `text`. What the signature points to lives in `arena`.
NORM_MUST_USE NormStatus signatureParse(Arena *arena, const char *text, size_t length,
                                        Signature *out_signature);

/// The index of the parameter with this name, or -1.
int signatureFindParameter(const Signature *signature, const char *name);

/// The index of the input that binds this symbol, and the dimension there; or -1.
int signatureFindSymbol(const Signature *signature, const char *name, int *out_dimension);

/// Checks that every name and dimension in `expr` exists.
NORM_MUST_USE NormStatus signatureCheckExpr(const Signature *signature, const Expr *expr);

#endif
