// The simulator: a device that runs the llvm + nvvm or llvm + rocdl form of a kernel on the host
// and checks what it does. Its code comes from backendCompile with BackendSimulator.

#ifndef NORM_SIM_SIM_H
#define NORM_SIM_SIM_H

#include "lib/base/chip.h"
#include "norm/Device.h"

// Opens the device "sim:<chip>". Its memory is the host's, so any host buffer can be an argument.
// A launch returns when the kernel has finished, with the first fault that it found.
// The caller owns one reference to the result.
NormStatus simDeviceOpen(const Chip *chip, NormDevice **out_device);

#endif
