// The calling convention of kernels that a host launches with gpu.launch_func.
#ifndef NORM_DRIVER_KERNEL_ABI_H
#define NORM_DRIVER_KERNEL_ABI_H

#include "lib/driver/bindings.h"

/// Builds the gpu.launch_func for a norm.launch whose kernel, an llvm.func, is in `gpuModule`, and
/// changes the kernel to take each pointer as a memref. A kernel may be launched only once.
void kernelBuildLaunch(const Bindings *bindings, MlirOperation launch, MlirOperation gpuModule);

#endif
