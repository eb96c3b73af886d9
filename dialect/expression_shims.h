// The table of expressions that a context may keep, which passes and verifiers share.
#ifndef NORM_DIALECT_EXPRESSION_SHIMS_H
#define NORM_DIALECT_EXPRESSION_SHIMS_H

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Gives the context a table. It has no lock, so a host's context must not get one.
void shimKeepExpressions(MlirContext context);

/// NULL if the context keeps none.
struct ExprTable *shimExpressions(MlirContext context);

#ifdef __cplusplus
}
#endif

#endif
