#ifndef NORM_DIALECT_DIALECT_CLASS_H
#define NORM_DIALECT_DIALECT_CLASS_H

#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpDefinition.h>

#include "dialect/Dialect.h.inc"

namespace mlir::norm {

/// Fails for an attribute that the op does not define, unless its name has a dialect's prefix.
LogicalResult verifyKnownAttributes(Operation *op);
/// Fails for an entry of `properties` that is none of `known`.
LogicalResult verifyKnownProperties(Attribute properties, ArrayRef<StringRef> known,
                                    function_ref<InFlightDiagnostic()> emitError);

// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): mlir::Op derives from it, not `Op`.
template <typename Op> struct KnownAttributes : OpTrait::TraitBase<Op, KnownAttributes> {
  static LogicalResult verifyTrait(Operation *op) { return verifyKnownAttributes(op); }
};

template <typename Op> using UpgradeOf = decltype(&Op::upgradeProperties);

/// Registers as `Op`. The generated reader of the generic form's `<{...}>` skips unknown names.
/// An op that has gained operands or results reads its earlier form with `upgradeProperties`, and
/// with `upgradeAttribute` where its properties were stored among its attributes.
template <typename Op> struct StrictOp : Op {
  using Op::Op;
  static TypeID resolveTypeID() { return TypeID::get<Op>(); }

  template <typename Properties>
  static LogicalResult setPropertiesFromAttr(Properties &properties, Attribute attribute,
                                             function_ref<InFlightDiagnostic()> emitError) {
    if (failed(verifyKnownProperties(attribute, Op::getAttributeNames(), emitError)))
      return failure();
    if constexpr (llvm::is_detected<UpgradeOf, Op>::value)
      attribute = Op::upgradeProperties(attribute);
    return Op::setPropertiesFromAttr(properties, attribute, emitError);
  }

  template <typename Properties>
  static void setInherentAttr(Properties &properties, StringRef name, Attribute value) {
    Op::setInherentAttr(properties, name, value);
    if constexpr (llvm::is_detected<UpgradeOf, Op>::value)
      Op::upgradeAttribute(properties, name, value);
  }
};

template <typename... Ops> void NormDialect::addStrictOperations() {
  addOperations<StrictOp<Ops>...>();
}

} // namespace mlir::norm

#endif
