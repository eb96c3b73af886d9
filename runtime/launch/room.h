// A second choice where the device has no room for a variant's clusters, or for all blocks of its
// cooperative kernel, as in a MIG slice or a green context. The call goes to a narrower function:
// the same one, but with smaller clusters or with no cooperative kernel.
#ifndef NORM_RUNTIME_LAUNCH_ROOM_H
#define NORM_RUNTIME_LAUNCH_ROOM_H

#include "runtime/launch/function.h"

/// The first launch of the call's variant that is known not to fit, or NULL.
const Launch *roomFindUnfit(const Call *call);

/// Moves the call to a variant that needs less than `launch`, which belongs to its present one.
/// Later calls then find such a launch unfit. If there is no such variant, the error says what does
/// not fit.
NORM_MUST_USE NormStatus roomNarrow(Call *call, const Launch *launch);

#endif
