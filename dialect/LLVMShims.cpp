#include "dialect/llvm_shims.h"

#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <mlir/CAPI/IR.h>
#include <mlir/Dialect/LLVMIR/LLVMTypes.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>
#include <mlir/Target/LLVMIR/LLVMTranslationInterface.h>

void shimRegisterTranslations(MlirContext context) {
  mlir::MLIRContext &owner = *unwrap(context);
  mlir::registerBuiltinDialectTranslation(owner);
  mlir::registerLLVMDialectTranslation(owner);
  mlir::registerNVVMDialectTranslation(owner);
  mlir::registerROCDLDialectTranslation(owner);
}

LLVMModuleRef shimTranslateToLLVM(MlirOperation module, LLVMContextRef context) {
  // Registering again would change the context, which other threads may be reading.
  auto isMissing = [&](const char *name) {
    mlir::Dialect *dialect = unwrap(module)->getContext()->getLoadedDialect(name);
    return dialect && !llvm::isa<mlir::LLVMTranslationDialectInterface>(dialect);
  };
  if (isMissing("builtin") || isMissing("llvm") || isMissing("nvvm") || isMissing("rocdl"))
    shimRegisterTranslations(mlirOperationGetContext(module));
  return llvm::wrap(mlir::translateModuleToLLVMIR(static_cast<mlir::Operation *>(module.ptr),
                                                  *llvm::unwrap(context), "norm",
                                                  /*disableVerification=*/true)
                        .release());
}

MlirType shimFindForeignType(MlirOperation handle) {
  mlir::Operation *op = unwrap(handle);
  mlir::Type found;
  auto check = [&](mlir::Type type) { found = mlir::LLVM::isCompatibleType(type) ? found : type; };
  llvm::for_each(op->getResultTypes(), check);
  llvm::for_each(op->getOperandTypes(), check);
  for (mlir::Region &region : op->getRegions())
    for (mlir::Block &block : region)
      llvm::for_each(block.getArgumentTypes(), check);
  if (mlir::Attribute properties = op->getPropertiesAsAttribute())
    properties.walk([&](mlir::TypeAttr type) { check(type.getValue()); });
  return wrap(found);
}

uint64_t shimConstantWord(LLVMValueRef constant, unsigned index) {
  const llvm::APInt &value = llvm::unwrap<llvm::ConstantInt>(constant)->getValue();
  return index < value.getNumWords() ? value.getRawData()[index] : 0;
}

uint64_t shimKernelMetadata(MlirStringRef metadata, const char *kernel, const char *field) {
  llvm::msgpack::Document document;
  if (!document.readFromBlob({metadata.data, metadata.length}, /*Multi=*/false))
    return 0;
  for (auto &node : document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)) {
    auto &fields = node.getMap(true);
    if (fields[".name"].isString() && fields[".name"].getString() == kernel)
      return fields[field].getKind() == llvm::msgpack::Type::UInt ? fields[field].getUInt() : 0;
  }
  return 0;
}
