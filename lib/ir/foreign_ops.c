#include "lib/ir/foreign_ops.h"

#include "lib/support/arena.h"

#include <string.h>

static const char *const dialects[] = {"tm_tensor.", "iree_linalg_ext.", "stablehlo."};

static const struct {
  const char *mnemonic, *advice;
} ops[] = {
    {"scan", "write it as norm.scan"},
    {"scatter", "write a scatter that replaces as norm.scatter or tensor.scatter. A scatter that "
                "adds is not supported, since its sums would not be reproducible"},
    {"gather", "write it as norm.gather, or as tensor.extract in a linalg.generic"},
    {"sort", "a sort is not supported. If only the first 32 or fewer are used, write norm.top_k"},
    {"topk", "write it as norm.top_k"},
    {"topk_v2", "write it as norm.top_k"},
    {"arg_compare", "write it as norm.argmax or norm.argmin"},
    {"reverse", "write it as norm.reverse"},
    {"return", "it ends a scatter or a sort, which has no form in linalg. Write a scatter that "
               "replaces as norm.scatter, and a top-k as norm.top_k; a scatter that adds and a "
               "sort are not supported"},
    {"while", "convert it to scf.while or scf.for, which are unrolled if their count is constant"},
    {"attention", "attention is not a row program"},
    {"online_attention", "attention is not a row program"},
    {"fft", "a Fourier transform is not a row program"},
};

const char *foreignOpAdvice(const char *name, size_t length) {
  for (size_t d = 0; d < COUNT_OF(dialects); d++) {
    size_t prefix = strlen(dialects[d]);
    if (length < prefix || memcmp(name, dialects[d], prefix) != 0)
      continue;
    for (size_t i = 0; i < COUNT_OF(ops); i++)
      if (length - prefix == strlen(ops[i].mnemonic) &&
          !memcmp(name + prefix, ops[i].mnemonic, length - prefix))
        return ops[i].advice;
  }
  return NULL;
}
