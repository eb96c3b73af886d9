#include "dialect/driver.h"

#include <llvm/Support/MemoryBuffer.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Pass.h>
#include <mlir/CAPI/Support.h>
#include <mlir/CAPI/Utils.h>
#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Tools/mlir-lsp-server/MlirLspServerMain.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/InliningUtils.h>

using namespace mlir;

MlirOperation shimParseModule(MlirContext context, MlirStringRef source, MlirStringRef name) {
  auto module = parseSourceString<ModuleOp>(unwrap(source), unwrap(context), unwrap(name));
  return wrap(module.release().getOperation());
}

void shimOmitOpsFromDiagnostics(MlirContext context) {
  unwrap(context)->printOpOnDiagnostic(false);
}

namespace {
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final { return true; }
};

struct InliningExtension : DialectExtensionBase {
  InliningExtension() : DialectExtensionBase({"norm"}) {}
  void apply(MLIRContext *, MutableArrayRef<Dialect *> dialects) const final {
    dialects.front()->addInterfaces<AlwaysInline>();
  }
  std::unique_ptr<DialectExtensionBase> clone() const final {
    return std::make_unique<InliningExtension>();
  }
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InliningExtension)
};
} // namespace

void shimRegisterInlining(MlirDialectRegistry registry) {
  func::registerInlinerExtension(*unwrap(registry));
  unwrap(registry)->addExtensions<InliningExtension>();
}

void shimOptParseFlags(int argc, char **argv, MlirDialectRegistry registry, char **out_input,
                       char **out_output) {
  auto [input, output] = registerAndParseCLIOptions(argc, argv, "norm-opt", *unwrap(registry));
  auto config = MlirOptMainConfig::createFromCLOptions();
  bool onlyLists = config.shouldShowDialects() || config.shouldListPasses();
  *out_input = onlyLists ? nullptr : strdup(input.c_str());
  *out_output = strdup(output.c_str());
}

bool shimOptRun(MlirStringRef source, MlirStringRef name, MlirDialectRegistry registry,
                ShimOptHooks hooks) {
  const auto fromFlags = MlirOptMainConfig::createFromCLOptions();
  auto config = fromFlags;
  config.setPassPipelineSetupFn([&](PassManager &manager) {
    return success(
        succeeded(fromFlags.setupPassPipeline(manager)) &&
        (!hooks.extend || hooks.extend(wrap(&manager), wrap(manager.getContext()), hooks.data)));
  });
  detail::CallbackOstream output(hooks.write, hooks.data);
  auto buffer = llvm::MemoryBuffer::getMemBuffer(unwrap(source), unwrap(name));
  return succeeded(MlirOptMain(output, std::move(buffer), *unwrap(registry), config));
}

bool shimServeLanguage(int argc, char **argv, MlirDialectRegistry registry) {
  return succeeded(MlirLspServerMain(argc, argv, *unwrap(registry)));
}
