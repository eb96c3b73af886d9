// libnorm: the compiler, the runtime, the simulator and the reference.
//
//   Compiler.h    programs, options, emitting code, just-in-time functions, devices by name
//   Check.h       seeded inputs, and checking results against the reference
//   Gradient.h    deriving the backward of a program
//   Candidates.h  the tuner's space, for those who train a model
//   Regions.h     choosing the row programs of a host's graph
//   Runtime.h     signatures, executables, devices and launching
//   Opt.h         the driver behind norm-opt
//
// Mlir.h, for a host with its own MlirContext, belongs to libnorm_mlir.

#ifndef NORM_NORM_H
#define NORM_NORM_H

#include "norm/Candidates.h"
#include "norm/Check.h"
#include "norm/Compiler.h"
#include "norm/Gradient.h"
#include "norm/Opt.h"
#include "norm/Regions.h"
#include "norm/Runtime.h"

#endif
