#include "dialect/NormDialect.h"

#include "dialect/dialect.h"

#include <mlir/CAPI/Registration.h>

#include "dialect/Dialect.cpp.inc"

void mlir::norm::NormDialect::initialize() {
  registerTypes();
  registerCommonOps();
  registerRowOps();
  registerTileOps();
}

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Norm, norm, mlir::norm::NormDialect)
