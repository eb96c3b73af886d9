// Every pass of the compiler, in pipeline order.
#ifndef NORM_PIPELINE_PASSES_H
#define NORM_PIPELINE_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export

extern const PassInfo fromLinalgPass;
extern const PassInfo decomposePass;
extern const PassInfo inferSignaturePass;
extern const PassInfo schedulePass;
extern const PassInfo emitTilePass;
extern const PassInfo assignLayoutsPass;
extern const PassInfo expandConversionsPass;
extern const PassInfo expandReductionsPass;
extern const PassInfo placeBarriersPass;
extern const PassInfo placeBuffersPass;
extern const PassInfo expandMathPass;
extern const PassInfo lowerToLlvmPass;

/// Makes the passes known by name to MLIR's command line and pipeline parser.
void passesRegister(void);

#endif
