#include "lib/check/reference/philox.h"

enum { ROUNDS = 10 };

Vertex *philoxCreate(Graph *graph, NormElementType element, const Shape *shape,
                     Vertex *const *words) {
  Vertex *operands[3];
  for (int i = 0; i < 3; i++) {
    Vertex *word = words[i] ? graphReshape(graph, words[i], &(Shape){0})
                            : graphSplat(graph, NORM_I64, &(Shape){0}, intervalOfIntegers(0, 0));
    vertexDemand(word, ROLE_BITS);
    operands[i] = graphBroadcast(graph, word, shape, NULL);
  }
  Vertex *random = graphAddVertex(graph, VERTEX_RANDOM, element, shape);
  memcpy((void *)random->operands, (const void *)operands, sizeof operands);
  return random;
}

typedef struct Block {
  uint32_t words[4];
} Block;

static Block encrypt(uint64_t key, uint64_t counter, uint64_t stream) {
  Block c = {
      {(uint32_t)counter, (uint32_t)(counter >> 32), (uint32_t)stream, (uint32_t)(stream >> 32)}};
  uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
  for (int round = 0; round < ROUNDS; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    uint64_t p = UINT64_C(0xD2511F53) * c.words[0], q = UINT64_C(0xCD9E8D57) * c.words[2];
    c = (Block){{(uint32_t)(q >> 32) ^ c.words[1] ^ k0, (uint32_t)q,
                 (uint32_t)(p >> 32) ^ c.words[3] ^ k1, (uint32_t)p}};
  }
  return c;
}

static Interval valueOf(NormElementType element, uint32_t word) {
  double uniform = (word >> 8) * 0x1p-24;
  return element == NORM_F32 ? intervalOfReals(uniform, uniform)
                             : intervalOfIntegers((int32_t)word, (int32_t)word);
}

void philoxDraw(const Vertex *random, const Runs *runs, const Strip *operands, Strip *out) {
  bool isKnown = true;
  for (int i = 0; i < 3; i++)
    isKnown &= intervalIsPoint(stripGet(&operands[i], 0));
  Block block = {{0}};
  int64_t held = -1;
  for (int r = 0, at = 0; r < runs->count; r++) {
    int64_t stride = 0;
    int64_t place = runOffset(&runs->items[r], random->shape.rank, random->strides, &stride);
    for (int i = 0; i < runs->items[r].length; i++, at++, place += stride) {
      if (place / 4 != held) {
        held = place / 4;
        block = encrypt((uint64_t)operands[0].low->integer,
                        (uint64_t)operands[1].low->integer + (uint64_t)held,
                        (uint64_t)operands[2].low->integer);
      }
      stripSet(out, at,
               isKnown ? valueOf(random->element, block.words[place % 4])
                       : formatRange(random->element));
    }
  }
  out->finite = isKnown;
}
