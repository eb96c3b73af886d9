#ifndef NORM_BASE_TD
#define NORM_BASE_TD

include "mlir/IR/OpBase.td"

def Norm_Dialect : Dialect {
  let name = "norm";
  let cppNamespace = "::mlir::norm";
  let summary = "Normalization layers, and the tile kernels that they become";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    template <typename... Ops> void addStrictOperations();
    void registerTypes();
    void registerCommonOps();
    void registerRowOps();
    void registerIndexOps();
    void registerTileOps();
  }];
}

def Norm_KnownAttributes : NativeOpTrait<"KnownAttributes"> {
  let cppNamespace = "::mlir::norm";
}

class Norm_Op<string mnemonic, list<Trait> traits = []>
    : Op<Norm_Dialect, mnemonic, !listconcat([Norm_KnownAttributes], traits)>;

#endif
