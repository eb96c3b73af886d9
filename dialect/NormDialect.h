#ifndef NORM_DIALECT_DIALECT_CLASS_H
#define NORM_DIALECT_DIALECT_CLASS_H

#include <mlir/IR/Dialect.h>

#include "dialect/Dialect.h.inc"

#endif
