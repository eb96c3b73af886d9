#include "lib/pipeline/passes.h"

#include "dialect/dialect.h"

static const PassInfo *const passes[] = {
    &fromLinalgPass,    &decomposePass,     &inferSignaturePass,    &schedulePass,
    &emitTilePass,      &assignLayoutsPass, &expandConversionsPass, &expandReductionsPass,
    &placeBarriersPass, &placeBuffersPass,  &expandMathPass,        &lowerToLlvmPass,
};

static MlirPass createFromInfo(const void *info) {
  return passCreate(info);
}

void passesRegister(void) {
  for (size_t i = 0; i < COUNT_OF(passes); i++)
    shimRegisterPass(createFromInfo, passes[i]);
}
