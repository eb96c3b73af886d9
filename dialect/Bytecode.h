// The version of the dialect's bytecode. An op that gains an attribute reads it only from bytecode
// that is new enough, so that stored files keep opening.
//
//   0   no version is stored
//   1   `identity` of norm.reduce, and `collides` of norm.store
//   2   blocks, rules, orders, seeds and the amax of norm.quantize
#ifndef NORM_DIALECT_BYTECODE_H
#define NORM_DIALECT_BYTECODE_H

#include <mlir/Bytecode/BytecodeImplementation.h>

namespace mlir::norm {

struct BytecodeVersioning : BytecodeDialectInterface {
  explicit BytecodeVersioning(Dialect *dialect) : BytecodeDialectInterface(dialect) {}
  void writeVersion(DialectBytecodeWriter &writer) const override;
  std::unique_ptr<DialectVersion> readVersion(DialectBytecodeReader &reader) const override;
};

uint64_t bytecodeVersion(DialectBytecodeReader &reader);

} // namespace mlir::norm

#endif
