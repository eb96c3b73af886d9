#include "dialect/options_pass.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Pass.h>
#include <mlir/Pass/Pass.h>

using namespace mlir;
using llvm::cl::desc;

namespace {
struct OptionsPass : PassWrapper<OptionsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OptionsPass)

  explicit OptionsPass(ShimRecordOptions record) : record(record) {}
  OptionsPass(const OptionsPass &other) : PassWrapper(other), record(other.record) {}
  StringRef getName() const final { return getArgument(); }
  StringRef getArgument() const final { return "norm-set-options"; }
  StringRef getDescription() const final { return "Record the compiler's options as attributes"; }

  void runOnOperation() final {
    NormCompileOptions options = {};
    options.target = target.empty() ? nullptr : target.c_str();
    options.model = model.empty() ? nullptr : model.c_str();
    options.schedule = schedule.c_str();
    options.maxLocalMemory = maxLocalMemory;
    options.processors = processors;
    options.batchInvariant = batchInvariant;
    options.dependentLaunch = dependentLaunch;
    options.explain = explain;
    options.lineInfo = lineInfo;
    if (!record(wrap(getOperation().getOperation()), &options))
      signalPassFailure();
  }

  ShimRecordOptions record;
  Option<std::string> target{*this, "target", desc("The chip to compile for")};
  Option<std::string> model{*this, "model", llvm::cl::desc("A model's file, or none")};
  Option<std::string> schedule{*this, "schedule", desc("Schedule fields to pin")};
  Option<int64_t> maxLocalMemory{*this, "max-local-memory", desc("The bytes that a block may use")};
  Option<int64_t> processors{*this, "processors", desc("The device's multiprocessor count")};
  Option<bool> batchInvariant{*this, "batch-invariant", desc("Keep rows' bits for any row count")};
  Option<bool> dependentLaunch{*this, "dependent-launch", desc("Let kernels start early")};
  Option<bool> explain{*this, "explain", desc("Have passes report their choices as remarks")};
  Option<bool> lineInfo{*this, "line-info", desc("Put source lines in the device code")};
};
} // namespace

MlirPass shimCreateOptionsPass(ShimRecordOptions record, const NormCompileOptions *options) {
  auto *pass = new OptionsPass(record);
  pass->target = options->target ? options->target : "";
  pass->model = options->model ? options->model : "";
  pass->schedule = options->schedule ? options->schedule : "";
  pass->maxLocalMemory = options->maxLocalMemory;
  pass->processors = options->processors;
  pass->batchInvariant = options->batchInvariant;
  pass->dependentLaunch = options->dependentLaunch;
  pass->explain = options->explain;
  pass->lineInfo = options->lineInfo;
  return wrap(pass);
}

void shimRegisterPipeline(const char *name, const char *summary, ShimRecordOptions record,
                          void (*add)(MlirOpPassManager manager)) {
  auto build = [=](OpPassManager &manager, StringRef options, auto onError) {
    auto pass = std::make_unique<OptionsPass>(record);
    LogicalResult result = pass->initializeOptions(options, onError);
    manager.addPass(std::move(pass));
    add(wrap(&manager));
    return result;
  };
  registerPassPipeline(name, summary, build, [](auto) {});
}
