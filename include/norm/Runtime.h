// libnorm_rt: runs compiled functions. It holds no compiler and links no GPU driver.
//
//   Signature.h   arguments, and the relations between their shapes
//   Executable.h  what the compiler produces, as plain data
//   Device.h      devices, memory, streams and graphs
//   Function.h    an executable on a device: launching, just-in-time variants, timing
//   Bundle.h      executables in a file
//   Cache.h       compiled variants on disk
//   Tuner.h       the search for the fastest variant
//
// DeviceTable.h is for those who implement a device.
//
// Structs that start with `structSize` can grow: zero them and set it to their sizeof.
// Functions that destroy or release accept NULL.

#ifndef NORM_RUNTIME_H
#define NORM_RUNTIME_H

#include "norm/Bundle.h"
#include "norm/Cache.h"
#include "norm/Device.h"
#include "norm/Executable.h"
#include "norm/Function.h"
#include "norm/Signature.h"
#include "norm/Tuner.h"

#endif
