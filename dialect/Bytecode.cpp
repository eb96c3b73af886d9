#include "dialect/Bytecode.h"

using namespace mlir;
using namespace mlir::norm;

namespace {

constexpr uint64_t newestVersion = 2;

struct Version : DialectVersion {
  uint64_t number = 0;
};

} // namespace

void BytecodeVersioning::writeVersion(DialectBytecodeWriter &writer) const {
  writer.writeVarInt(newestVersion);
}

std::unique_ptr<DialectVersion>
BytecodeVersioning::readVersion(DialectBytecodeReader &reader) const {
  auto version = std::make_unique<Version>();
  if (failed(reader.readVarInt(version->number)))
    return nullptr;
  if (version->number <= newestVersion)
    return version;
  reader.emitError("the bytecode has version ")
      << version->number << " of the norm dialect, but this release reads only up to "
      << newestVersion;
  return nullptr;
}

uint64_t norm::bytecodeVersion(DialectBytecodeReader &reader) {
  const DialectVersion *version = reader.getDialectVersion("norm").value_or(nullptr);
  return version ? static_cast<const Version *>(version)->number : 0;
}
