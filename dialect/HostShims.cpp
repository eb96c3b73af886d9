#include "dialect/host_shims.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Registration.h>
#include <mlir/Dialect/Bufferization/IR/Bufferization.h>
#include <mlir/Dialect/Linalg/IR/LinalgInterfaces.h>
#include <mlir/Interfaces/FunctionInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

using namespace mlir;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Bufferization, shim_bufferization,
                                      bufferization::BufferizationDialect)

MlirAttribute shimLinalgIndexingMaps(MlirOperation op) {
  auto structured = dyn_cast<linalg::LinalgOp>(unwrap(op));
  return wrap(structured ? Attribute(structured.getIndexingMaps()) : Attribute());
}

bool shimLinalgLoopReduces(MlirOperation op, intptr_t loop) {
  return cast<linalg::LinalgOp>(unwrap(op)).getIteratorTypesArray()[loop] ==
         utils::IteratorType::reduction;
}

bool shimOpIsFunction(MlirOperation op) {
  return isa<FunctionOpInterface>(unwrap(op));
}

intptr_t shimFunctionCount(MlirOperation op, bool ofResults) {
  auto function = cast<FunctionOpInterface>(unwrap(op));
  return ofResults ? function.getNumResults() : function.getNumArguments();
}

MlirAttribute shimFunctionAttribute(MlirOperation op, bool ofResult, intptr_t index,
                                    const char *name) {
  auto function = cast<FunctionOpInterface>(unwrap(op));
  return wrap(ofResult ? function.getResultAttr(index, name) : function.getArgAttr(index, name));
}

void shimFunctionSetAttribute(MlirOperation op, bool ofResult, intptr_t index, const char *name,
                              MlirAttribute value) {
  auto function = cast<FunctionOpInterface>(unwrap(op));
  auto key = StringAttr::get(function.getContext(), name);
  if (!value.ptr)
    ofResult ? function.removeResultAttr(index, key) : function.removeArgAttr(index, key);
  else if (ofResult)
    function.setResultAttr(index, key, unwrap(value));
  else
    function.setArgAttr(index, key, unwrap(value));
}

bool shimOpHasNoEffects(MlirOperation op) {
  return isMemoryEffectFree(unwrap(op));
}

bool shimOpIsDead(MlirOperation op) {
  return isOpTriviallyDead(unwrap(op));
}
