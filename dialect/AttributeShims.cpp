#include "dialect/dialect.h"

#include <mlir/CAPI/IR.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/DialectResourceBlobManager.h>

const void *shimElementsData(MlirAttribute attribute, size_t *out_size) {
  llvm::ArrayRef<char> data;
  if (auto dense = llvm::dyn_cast<mlir::DenseIntOrFPElementsAttr>(unwrap(attribute)))
    data = dense.getRawData();
  else if (auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(unwrap(attribute)))
    data = resource.getData();
  *out_size = data.size();
  return data.data();
}

unsigned shimFastMathFlags(MlirAttribute attribute) {
  auto flags = llvm::dyn_cast_if_present<mlir::arith::FastMathFlagsAttr>(unwrap(attribute));
  return flags ? static_cast<unsigned>(flags.getValue()) : 0;
}
