#include "dialect/dialect.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Pass.h>
#include <mlir/Pass/PassRegistry.h>

void shimRegisterPass(MlirPass (*create)(const void *data), const void *data) {
  mlir::registerPass([=] { return std::unique_ptr<mlir::Pass>(unwrap(create(data))); });
}
