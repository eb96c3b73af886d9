// Adds the barriers that accesses to local memory need, and no others.
//
//   scf.for ... {                            scf.for ... {
//     norm.local_store %rows, %buffer          norm.barrier
//     %t = norm.local_load %buffer     ->      norm.local_store %rows, %buffer
//   }                                          norm.barrier
//                                              %t = norm.local_load %buffer
//                                            }
//
// hazards.c says what conflicts. A kernel that stores to its cluster's peers also gets a relaxed
// arrival at its start, and the matching wait before its first such store.

#include "lib/gpu/tile/hazards.h"
#include "lib/gpu/tile/passes.h"
#include "lib/gpu/tile/tile_pass.h"

// The first store to a peer, unless the kernel uses the cluster's barrier before it.
static MlirOperation findUnguardedStore(Arena *arena, MlirOperation kernel) {
  OpArray ops = opCollect(arena, kernel, NULL);
  for (size_t i = 0; i < ops.count && !opIs(ops.items[i], "norm.cluster_arrive"); i++) {
    if (!opIs(ops.items[i], "norm.local_store"))
      continue;
    LocalAccess access = localAccessOf(arena, ops.items[i]);
    if (access.peer.ptr || access.allPeers)
      return access.op;
  }
  return noOp;
}

// By the time that the block needs its peers, they have long since arrived.
static void awaitPeers(Pass *pass, MlirOperation kernel) {
  Builder *b = pass->builder;
  MlirOperation op = findUnguardedStore(pass->arena, kernel);
  if (!op.ptr)
    return;
  while (mlirOperationGetParentOperation(op).ptr != kernel.ptr)
    op = mlirOperationGetParentOperation(op);
  builderSetBefore(b, op);
  buildClusterWait(b);
  builderSetAtStart(b, opBlock(kernel, 0));
  buildClusterArrive(b, true);
}

static bool placeInKernel(Pass *pass, MlirOperation kernel) {
  const Chip *chip = passChip(pass);
  if (!chip || !tileRequireLayouts(pass, kernel))
    return false;
  awaitPeers(pass, kernel);
  Flow flow = flowCreate(pass->arena, kernel, chip->lanes);
  return hazardsBuildFences(pass->builder, &flow, hazardsResolve(&flow));
}

static bool run(Pass *pass) {
  return tileForEachKernel(pass, placeInKernel);
}

const PassInfo placeBarriersPass = {"norm-place-barriers",
                                    "Add the barriers that local memory needs", run};
