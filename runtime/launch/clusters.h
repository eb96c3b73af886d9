// A second choice where the driver has no room for a variant's clusters, as in a MIG slice or a
// green context. The call goes to a narrower function: the same one, but with smaller clusters.
#ifndef NORM_RUNTIME_LAUNCH_CLUSTERS_H
#define NORM_RUNTIME_LAUNCH_CLUSTERS_H

#include "runtime/launch/function.h"

/// The first kernel of the call's variant whose clusters are known not to fit, or NULL.
const NormKernelInfo *clustersFindUnfit(const Call *call);

/// Moves the call to a variant whose clusters are smaller than those of `kernel`, which belongs to
/// its present one. Later calls then find that kernel unfit. If there is no such variant, the error
/// says what does not fit.
NORM_MUST_USE NormStatus clustersNarrow(Call *call, const NormKernelInfo *kernel);

#endif
