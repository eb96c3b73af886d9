#include "dialect/NormDialect.h"

#include "dialect/Bytecode.h"
#include "dialect/dialect.h"

#include <mlir/CAPI/Registration.h>

#include "dialect/Dialect.cpp.inc"

void mlir::norm::NormDialect::initialize() {
  registerTypes();
  registerCommonOps();
  registerRowOps();
  registerIndexOps();
  registerTileOps();
  addInterfaces<BytecodeVersioning>();
}

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Norm, norm, mlir::norm::NormDialect)

void shimEmitRemark(MlirLocation location, const char *remark) {
  mlir::emitRemark(unwrap(location), remark);
}

void shimEmitErrorWithNote(MlirLocation location, const char *error, MlirLocation noteLocation,
                           const char *note) {
  mlir::emitError(unwrap(location), error).attachNote(unwrap(noteLocation)) << llvm::Twine(note);
}
