#include "dialect/linalg_shims.h"

#include <mlir/CAPI/IR.h>
#include <mlir/Dialect/Linalg/IR/LinalgInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

using namespace mlir;

MlirAttribute shimLinalgIndexingMaps(MlirOperation op) {
  auto structured = dyn_cast<linalg::LinalgOp>(unwrap(op));
  return wrap(structured ? Attribute(structured.getIndexingMaps()) : Attribute());
}

bool shimLinalgLoopReduces(MlirOperation op, intptr_t loop) {
  return cast<linalg::LinalgOp>(unwrap(op)).getIteratorTypesArray()[loop] ==
         utils::IteratorType::reduction;
}

bool shimOpIsDead(MlirOperation op) {
  return isOpTriviallyDead(unwrap(op));
}
