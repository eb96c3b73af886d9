// A signature as the runtime holds it, and the environment that a call's arguments are bound into.
#ifndef NORM_RUNTIME_EXECUTABLE_SIGNATURE_H
#define NORM_RUNTIME_EXECUTABLE_SIGNATURE_H

#include "lib/abi/expr_table.h"
#include "lib/abi/signature.h"
#include "norm/Signature.h"
#include "runtime/executable/formula.h"

#include <stdatomic.h>

// An environment holds every value that an expression can name: the workspace's address, and then a
// run of slots for each parameter. A tensor's strides follow its sizes.
enum { SLOT_WORKSPACE = 0 };
enum { SLOT_VALUE, SLOT_CONTIGUOUS, SLOT_SIZES };
enum { ENVIRONMENT_SLOTS = 1 + NORM_MAX_PARAMETERS * (SLOT_SIZES + 2 * NORM_MAX_RANK) };

typedef struct Environment {
  int64_t slots[ENVIRONMENT_SLOTS];
  int64_t spans[NORM_MAX_PARAMETERS]; // bytes; 0 for a scalar or an empty tensor
} Environment;

typedef struct Parameter {
  NormParameter info;
  int firstSlot;
  ElementSize elementSize;
  bool isFloat;
  Formula sizes[NORM_MAX_RANK]; // zeroed where the size binds its symbol
} Parameter;

/// It never changes, so executables that take the same arguments share one.
struct NormSignature {
  atomic_int references;
  Arena arena;
  const char *text;
  Signature syntax;
  Parameter *parameters;
};

/// The slot that a name, size, stride or contiguous node reads. The node must have been checked.
int signatureSlotOf(const NormSignature *signature, const Expr *leaf);

/// Reads, checks and compiles an expression into `arena`. `known` may be NULL.
NORM_MUST_USE NormStatus signatureCompile(const NormSignature *signature, ExprTable *known,
                                          Arena *arena, const char *text, Formula *out_formula);

/// Appends the formula, then ", where size(x, 1) is 7 and ..." for each value that it reads.
void signatureExplain(const NormSignature *signature, const Formula *formula,
                      const Environment *environment, Text *out_text);

NORM_MUST_USE NormStatus signatureCannotEvaluate(const NormSignature *signature,
                                                 const Formula *formula,
                                                 const Environment *environment);

/// Evaluates a formula; a failure quotes it.
NORM_MUST_USE static inline NormStatus signatureEvaluate(const NormSignature *signature,
                                                         const Formula *formula,
                                                         const Environment *environment,
                                                         int64_t *out_value) {
  return formulaEvaluate(formula, environment->slots, out_value)
             ? normStatusOk()
             : signatureCannotEvaluate(signature, formula, environment);
}

/// Checks a call and fills in its environment.
NORM_MUST_USE NormStatus bindCall(const NormSignature *signature, const NormArgument *arguments,
                                  size_t count, Environment *out_environment);

// Threads write whole bytes, so a result's nibbles must pair up along its last dimension.
NORM_MUST_USE NormStatus bindCheckPairs(const NormParameter *info, const NormArgument *result);

// The steps of bindCall that need no memory.
NORM_MUST_USE NormStatus bindCheckCount(const NormSignature *signature, size_t count);
NORM_MUST_USE NormStatus bindShape(const Parameter *parameter, const NormArgument *argument,
                                   Environment *environment);
NORM_MUST_USE NormStatus bindCheckSizes(const NormSignature *signature, const Parameter *parameter,
                                        const Environment *environment);

/// An argument as its environment has it: with packed strides for sizes of 0 or 1, and with its
/// parameter's type.
NormArgument bindNormalize(const Parameter *parameter, const NormArgument *argument,
                           const Environment *environment);

#endif
