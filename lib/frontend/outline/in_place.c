#include "lib/frontend/outline/in_place.h"

#include "lib/support/map.h"

// Whether scalar arithmetic on an element of a tensor gives one of the operands from `first` on.
static bool hasLoadedOperand(Arena *arena, MlirOperation op, intptr_t first) {
  OpArray pending = {0};
  Map seen = {0};
  ARRAY_PUSH(arena, pending, op);
  for (size_t next = 0; next < pending.count; next++) {
    for (intptr_t i = next ? 0 : first; i < mlirOperationGetNumOperands(pending.items[next]); i++) {
      MlirOperation source = valueDefinition(mlirOperationGetOperand(pending.items[next], i));
      if (opIs(source, "tensor.extract"))
        return true;
      if (!opInDialect(source, "arith") || mapGet(&seen, source.ptr))
        continue;
      mapSet(arena, &seen, source.ptr, source.ptr);
      ARRAY_PUSH(arena, pending, source);
    }
  }
  return false;
}

MlirValue opScatteredInto(Arena *arena, MlirOperation op) {
  if (opIs(op, "norm.scatter"))
    return mlirOperationGetOperand(op, 0);
  bool inserts = opIs(op, "tensor.insert_slice") || opIs(op, "tensor.insert");
  return opIs(op, "tensor.scatter") || (inserts && hasLoadedOperand(arena, op, 2))
             ? mlirOperationGetOperand(op, 1)
             : noValue;
}

intptr_t functionUpdatedArgument(Arena *arena, MlirOperation function, intptr_t result) {
  MlirValue value = mlirOperationGetOperand(mlirBlockGetTerminator(opBlock(function, 0)), result);
  while (value.ptr && valueDefinition(value).ptr)
    value = opScatteredInto(arena, valueDefinition(value));
  return value.ptr ? mlirBlockArgumentGetArgNumber(value) : -1;
}
