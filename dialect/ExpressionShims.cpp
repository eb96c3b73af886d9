#include "dialect/expression_shims.h"

#include <mlir/CAPI/IR.h>
#include <mlir/IR/BuiltinDialect.h>
#include <mlir/IR/DialectInterface.h>

extern "C" {
#include "lib/abi/expr_table.h"
}

namespace {
// An interface is the one thing of ours that a context owns before any dialect is loaded.
struct Expressions : mlir::DialectInterface::Base<Expressions> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Expressions)
  explicit Expressions(mlir::Dialect *dialect) : Base(dialect) {}
  ~Expressions() override { arenaDestroy(&table.arena); }
  ExprTable table = {};
};
} // namespace

void shimKeepExpressions(MlirContext context) {
  unwrap(context)->getLoadedDialect<mlir::BuiltinDialect>()->addInterface<Expressions>();
}

ExprTable *shimExpressions(MlirContext context) {
  auto *kept = unwrap(context)
                   ->getLoadedDialect<mlir::BuiltinDialect>()
                   ->getRegisteredInterface<Expressions>();
  return kept ? &kept->table : nullptr;
}
