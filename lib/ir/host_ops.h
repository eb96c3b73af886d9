// Typed helpers for the code that a host compiler takes over: functions, buffers and launches.
#ifndef NORM_IR_HOST_OPS_H
#define NORM_IR_HOST_OPS_H

#include "lib/ir/tensor_ops.h" // IWYU pragma: export

/// Moves into the function's body.
MlirOperation beginPrivateFunction(Builder *b, const char *name, TypeList arguments,
                                   TypeList results);
MlirOperation buildFunctionReturn(Builder *b, ValueList values);
MlirOperation buildFunctionCall(Builder *b, const char *callee, ValueList arguments,
                                TypeList results);

/// A tensor's memory, with any strides and offset.
MlirValue buildToBuffer(Builder *b, MlirValue tensor, bool isWritten);
/// A buffer that nothing else refers to, as a tensor.
MlirValue buildToTensor(Builder *b, MlirValue buffer, MlirType type);
/// `tensor`, in the memory of `destination`.
MlirValue buildMaterializeIn(Builder *b, MlirValue tensor, MlirValue destination);
/// A packed buffer; `sizes` is as for buildTensorSplat.
MlirValue buildAllocation(Builder *b, TensorShape shape, const MlirValue *sizes, MlirType element,
                          int64_t alignment);

/// One element of a 1-d buffer.
MlirValue buildBufferLoad(Builder *b, MlirValue buffer, int64_t index);
void buildBufferStore(Builder *b, MlirValue value, MlirValue buffer, int64_t index);

/// Index values. The offset and the strides count elements.
typedef struct BufferLayout {
  MlirValue base; ///< The address of the aligned allocation.
  MlirValue offset;
  MlirValue sizes[TENSOR_SHAPE_CAPACITY], strides[TENSOR_SHAPE_CAPACITY];
} BufferLayout;

BufferLayout buildBufferLayout(Builder *b, MlirValue buffer);

/// Returns the op, whose block is empty. `target` is the text of a target attribute.
MlirOperation buildGpuModule(Builder *b, const char *name, const char *target);

typedef struct GpuLaunch {
  const char *module, *kernel;
  MlirValue grid[3]; ///< Index values.
  int64_t threads, dynamicLocalBytes;
  ValueList arguments;
} GpuLaunch;

void buildGpuLaunch(Builder *b, const GpuLaunch *launch);

#endif
