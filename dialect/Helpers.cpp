// Which functions are helpers of kernels, and so hold tiles and not a row program.

#include "dialect/Types.h"
#include "dialect/dialect.h"

#include <llvm/ADT/SetVector.h>
#include <mlir/CAPI/IR.h>

using namespace mlir;
using namespace mlir::norm;

static bool isNamed(Operation *op, StringRef name) {
  return op->getName().getStringRef() == name;
}

static bool needsKernel(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return isa<PointerType, LocalType>(type) ||
         (tensor && isa_and_present<LayoutAttr>(tensor.getEncoding()));
}

// Its neighbours may not have been verified yet.
static bool isDeviceCode(Operation *op) {
  if (!isNamed(op, "func.func"))
    return isNamed(op, "norm.kernel");
  auto attribute = op->getAttrOfType<TypeAttr>("function_type");
  auto type = attribute ? dyn_cast<FunctionType>(attribute.getValue()) : FunctionType();
  return type && (llvm::any_of(type.getInputs(), needsKernel) ||
                  llvm::any_of(type.getResults(), needsKernel));
}

static bool isHelper(Operation *function) {
  if (!isNamed(function, "func.func") || !function->getBlock())
    return false;
  SetVector<Operation *> reached;
  for (Operation &op : *function->getBlock())
    if (isDeviceCode(&op))
      reached.insert(&op);
  if (reached.empty())
    return false;
  DenseMap<Attribute, Operation *> byName;
  for (Operation &op : *function->getBlock())
    if (isNamed(&op, "func.func"))
      byName[op.getAttr("sym_name")] = &op;
  for (size_t i = 0; i < reached.size() && !reached.contains(function); i++)
    reached[i]->walk([&](Operation *op) {
      auto name = isNamed(op, "func.call") ? op->getAttrOfType<FlatSymbolRefAttr>("callee")
                                           : FlatSymbolRefAttr();
      if (Operation *callee = name ? byName.lookup(name.getAttr()) : nullptr)
        reached.insert(callee);
    });
  return reached.contains(function);
}

bool norm::isInKernel(Operation *op) {
  while ((op = op->getParentOp()))
    if (isNamed(op, "norm.kernel") || isHelper(op))
      return true;
  return false;
}

bool shimIsHelper(MlirOperation op) {
  return isHelper(unwrap(op));
}
