// lib/check/sim is a device that runs kernels on the host. In comes a kernel in its llvm + nvvm or
// llvm + rocdl form, from backendCompile with BackendSimulator. Out go its results, or an error
// that names the place of a race, a stray access or another fault.

#ifndef NORM_CHECK_SIM_SIM_H
#define NORM_CHECK_SIM_SIM_H

#include "lib/target/chip.h"
#include "norm/Device.h"

// Opens the device "sim:<chip>". Its memory is the host's, so any host buffer can be an argument.
// A launch returns when the kernel has finished, with the first fault that it found.
// The caller owns one reference to the result.
NormStatus simDeviceOpen(const Chip *chip, NormDevice **out_device);

#endif
