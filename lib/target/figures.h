// The figures from which a schedule's time is predicted. Each chip names a set of them.
//
// A *loss* is a share of a copy's time: 0.05 makes a kernel 5% slower. A loss "a doubling" is paid
// for each doubling of some quantity past its limit. Times are in microseconds.
#ifndef NORM_TARGET_FIGURES_H
#define NORM_TARGET_FIGURES_H

/// A loss for each doubling beyond a limit, or each halving beneath it.
typedef struct Slope {
  double limit, loss;
} Slope;

/// Of work whose operands run different ways or in narrow vectors. They are fitted to 2,600 timings
/// of random programs on an H200.
typedef struct AwkwardFigures {
  // Losses of one operand, as shares of its own time
  double storeSectorLoss,
      loadSectorLoss;      // For each further byte that is moved for one that is used.
  Slope run;               // In bytes of a run that a tile has.
  double skewedStoreBytes; // What memory moves while the ends of a misaligned run are stored.
  double pieceLoss, crossedPieceLoss; // For each further access that 16 bytes take.
  double relayLoss;                   // Of passing through local memory,
  double crossedEdgeLoss;             // and of crossing rows that have edges.

  // The bytes that memory moves while a cache serves one line
  double loadRequestBytes;
  double storeRequestBytes, denseRequestBytes; // To a store across the threads' order, or along it.
  double crossedRequestBytes;                  // To a store of a short crossing.
  double scatteredBytes; // For each element, to a small operand that lies across the vectors.

  // Losses of the whole
  double slotLoss;                       // For each slot of a relay and element.
  Slope slots;                           // In a thread's slots,
  Slope localAccesses;                   // in its accesses to local memory that compute,
  Slope loopRegisters;                   // and in its registers, where a box loops.
  Slope skewedLoads, clusterSkewedLoads; // In a thread's misaligned loads across rows.
  double loneBlockLoss;                  // Where a processor has one block.
  double splitLoss;                      // Of a split with several passes.

  // Times
  double roundTripTime; // Of a load.
  double sentTime;      // Of a processor, for each partial result that it sends to another.
  double keptRowTime;   // Of a block that starts for one kept row.

  // How much the losses of plain work count here, and the time of its instructions
  double shapeWeight, flightWeight, rereadWeight, exchangeWeight;
  double issueWeight, boxIssueWeight;
} AwkwardFigures;

typedef struct CostFigures {
  // Rates and fixed times
  double memoryEfficiency;    // The share of the data sheet's rate that a copy reaches.
  double loneSpeedup;         // Of one processor's rate, when few of them run.
  double burstBytes;          // What a processor loads before its rate counts.
  double issueRate;           // Instructions that a processor's threads finish in a microsecond.
  double blockStartTime;      // That a processor takes to start a block.
  double launchTime;          // Of a kernel, in a graph.
  double clusterExchangeTime; // Beyond that of a block's exchange.
  double elementTime, walkerElementTime;   // Of each element that a thread holds
  double freeElements, freeWalkerElements; // beyond this many.
  double turnTime, partialTime; // Of a cluster for one row, and of each partial result in that.
  double stageTime;             // Of each row that is prefetched.
  double blockRowTime;          // For each doubling of the rows whose sums a block combines.
  Slope blockTime;              // In threads; its loss is a time.
  Slope acrossTime;        // In threads that exchange the results of a vector of rows; also a time.
  double acrossReductions; // From this many on it is paid in full.
  Slope shareTime;         // In partial results that a finish reads for a row; also a time.

  // Bytes of work beneath which latency decides,
  double phasedBytes;    // so that phases cannot pay,
  double boxedBytes;     // nor a box,
  double walkedBytes;    // idle processors do not count,
  double exchangedBytes; // and exchanges between warps count in proportion.

  // Instructions that a thread runs besides the program's own
  double threadInstructions;  // To start, and to find its row.
  double boxInstructions;     // More to find its place in a box.
  double accessInstructions;  // For each access, and again for each further dimension.
  double localInstructions;   // For each access to a relay's buffer that computes,
  double slotInstructions;    // and for each that moves a vector on.
  double shuffleInstructions; // For each value and step of an exchange.

  // Registers that a thread needs besides its data
  int loopRegisters, shortRowRegisters, rowRegisters, longOpRegisters;
  int walkerRegisters, edgeRegisters, slotRegisters, sumRegisters;
  int acrossWidenedBytes; // The most that reductions keep of each element, walking across rows.

  // Bytes that a processor must have on their way from memory
  double flightBytes;        // With many blocks,
  double flightBytesAWait;   // and more for each barrier, shared among its blocks,
  double mostFlightBytes;    // up to this, which a loop along rows always needs.
  double clusterFlightBytes; // Where no weights are loaded.
  double acrossFlightBytes;  // Of a loop with vectors across rows.
  double walkerFlightBytes;  // Of blocks that walk over rows.
  double unfetchedRows;      // The rows that such a block has on their way with no prefetching.
  double leastWaits;         // The barriers that a block with none counts as, for its stores.
  double clusterWaits;       // The barriers that one of a cluster counts as.
  double starvationLoss;     // A halving beneath what is needed.

  // The shape of a block
  double sectorBytes;  // The least that memory moves well.
  double fetchedBytes; // The least that it moves at all.
  double sectorLoss;   // For each further byte that is moved for one that is used.
  double lineLoss; // The share of its time from memory that a line takes in the first-level cache.
  double splitWordLineLoss;        // The same where stores are of less than a word.
  double stridingLoss;             // Of rows longer than a sector that each one thread stores.
  Slope line;                      // In bytes that neighbouring threads cover together.
  Slope rowThreads, loopThreads;   // In threads along a row.
  Slope smallBlock, largeBlock;    // In threads.
  Slope busyThreads;               // In threads of the blocks that walk on a processor.
  double idleLoss, acrossIdleLoss; // For each idle element beside a used one.
  double mostIdle;                 // Of those, the most that count.
  double partialWarpLoss;          // A doubling of a block by idle lanes.
  double unrollLoss;               // A doubling of a thread's elements.
  Slope longCode, walkerCode, longWalkerCode, phaseCode; // In a thread's elements.
  double spillLoss;      // A doubling of the blocks that are forced onto a processor.
  double loneBlockLoss;  // For each barrier, where a processor has one block.
  double loneWalkerLoss; // Where a processor has one block that walks over rows.
  double lastWaveLoss;   // Of a grid that has one wave more than fits.

  AwkwardFigures awkward;

  // Clusters
  double clusterReach; // The share of the processors that clusters of 4 or more can use.
  double clusterLoss, walkingClusterLoss, clusterSizeLoss, clusterRowsLoss;
  Slope clusterShare; // In bytes of a row for each block.
  Slope clusterThreads;

  // More traffic
  double rereadLoss;                     // Of each pass over memory after the first.
  double idlePassLoss;                   // Of each over registers, where nothing is stored.
  double combineLoss, acrossCombineLoss; // More for each, where every block first combines shares.
  double narrowLoss,
      acrossNarrowLoss; // For the square of the halvings of a vector beneath the widest.
  double keptShare;     // Of the second-level cache: what it surely keeps for the next pass.
  double cachedShare;   // What it has on average of what the kernel before read last.
  double cachedGain;    // What a byte from that cache saves of one from memory.
  double loopLoss, freeLoopLoss, splitLoss; // Of a loop with reductions, with none, and of a split.
  double memorySumsLoss;                    // Of accumulators that lie in the workspace.
  double brokenVectorLoss;                  // Of misaligned rows that have no aligned body.
  double asyncCopyLoss;                     // Of rows that wait in local memory,
  double spanningCopyLoss;                  // and more where a warp spans several.
  double warpPartialsLoss;                  // Across rows, for each warp's result for a vector
  double freeWarpPartials;                  // beyond this many.
  double partialsLoss; // For each byte of partial results that a finish reads for one of data.
  double rowValueLoss, acrossRowValueLoss; // For each value that a phase's thread fetches a vector.
  double cacheSpeedup; // Of the first-level cache over memory, as small operands meet it.

  // Decisions
  double poorLoss;      // From here on a schedule is called slow, and phases are tried
  double avoidableLoss; // if they could save this much of it.
  double awkwardMargin; // By this factor a choice for awkward work must beat the plain one.
  double phaseMargin;   // Phases are taken up to this factor slower: a misjudged fused kernel loses
                        // more.
  double forestTrust;   // By how much more loss than the heuristic's a forest's choice may have.
  double crampedMargin; // By this factor a block that may spill or wait must beat the heuristic.
} CostFigures;

/// Fitted to sweeps over schedules on an H100 SXM. No chip but Hopper has been measured, so all use
/// it, with their own memory rate, cache and limits.
extern const CostFigures h100Figures;

#endif
