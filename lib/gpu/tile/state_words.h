// The state of a combiner as i32 words. In that form it crosses lanes and local memory like any
// other partial results, whatever the types of its members, and in wide accesses.
#ifndef NORM_GPU_TILE_STATE_WORDS_H
#define NORM_GPU_TILE_STATE_WORDS_H

#include "lib/ir/combine_ops.h"

/// A member takes one word, or two if it has 64 bits.
enum { MAX_STATE_WORDS = 2 * MAX_COMBINED_VALUES };

int64_t stateWordCount(MlirOperation reduce);
void stateToWords(Builder *b, MlirOperation reduce, const MlirValue *members, MlirValue *out_words);
void stateFromWords(Builder *b, MlirOperation reduce, const MlirValue *words,
                    MlirValue *out_members);

void stateIdentity(Builder *b, MlirOperation reduce, MlirValue *out_words);
/// One step of the combiner, on words. `out_words` may be either of the others.
void stateCombine(Builder *b, MlirOperation reduce, const MlirValue *left, const MlirValue *right,
                  MlirValue *out_words);

#endif
