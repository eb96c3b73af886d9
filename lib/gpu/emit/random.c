// Philox4x32-10. One block of it gives the words of four neighbouring elements, so a vector of them
// works out a quarter as many blocks as it has elements, and one more if it may start within one.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

enum { WORDS = 4, ROUNDS = 10 };
enum { INPUT_INDEX, INPUT_SEED, INPUT_OFFSET, INPUT_STREAM };

static const uint32_t multipliers[] = {0xD2511F53, 0xCD9E8D57};
static const uint32_t keySteps[] = {0x9E3779B9, 0xBB67AE85};

static void splitHalves(Emitter *e, MlirValue x, MlirValue *out) {
  out[0] = buildIntCast(e->b, x, e->b->i32);
  out[1] = buildIntCast(e->b, tileBinaryInt(e, "arith.shrui", x, 32), e->b->i32);
}

static void runRound(Emitter *e, const MlirValue *key, MlirValue *words) {
  MlirValue products[2][2];
  for (size_t i = 0; i < 2; i++) {
    MlirValue wide = buildCast(e->b, "arith.extui", words[2 * i], e->b->i64);
    splitHalves(e, tileBinaryInt(e, "arith.muli", wide, multipliers[i]), products[i]);
  }
  for (size_t i = 0; i < 2; i++) {
    MlirValue mixed = tileBinary(e, "arith.xori", products[1 - i][1], words[2 * i + 1]);
    words[2 * i] = tileBinary(e, "arith.xori", mixed, key[i]);
    words[2 * i + 1] = products[1 - i][0];
  }
}

// The words of the block that lies `ahead` blocks after that of element `index`.
static void emitBlock(Emitter *e, const Piece *piece, const Node *random, MlirValue index,
                      int64_t ahead, MlirValue *out_words) {
  MlirValue counter =
      tileBinaryInt(e, "arith.addi", tileBinaryInt(e, "arith.shrui", index, 2), ahead);
  MlirValue key[2];
  splitHalves(e, tileAdd(e, counter, valueOf(e, piece, random->inputs[INPUT_OFFSET])), out_words);
  splitHalves(e, valueOf(e, piece, random->inputs[INPUT_STREAM]), out_words + 2);
  splitHalves(e, valueOf(e, piece, random->inputs[INPUT_SEED]), key);
  for (int round = 0; round < ROUNDS; round++) {
    runRound(e, key, out_words);
    for (size_t i = 0; i < 2; i++)
      key[i] = tileBinaryInt(e, "arith.addi", key[i], (int32_t)keySteps[i]);
  }
}

// Moves `count` words down by `index % 4`, of which there are 3 more to start with.
static void shiftWords(Emitter *e, MlirValue index, MlirValue *words, int64_t count) {
  MlirValue low = buildIntCast(e->b, index, e->b->i32);
  for (int64_t by = 2; by >= 1; by--) {
    MlirValue stays = tileIsZero(e, tileBinaryInt(e, "arith.andi", low, by));
    for (int64_t i = 0; i < count + by - 1; i++)
      words[i] = tileSelect(e, stays, words[i], words[i + by]);
  }
}

static bool countsAlongVector(Emitter *e, const Piece *piece, const Node *random) {
  const Node *index = random->inputs[INPUT_INDEX];
  const Dimension *along = planVectorDimension(e->plan);
  for (int i = INPUT_SEED; i < random->inputCount; i++)
    if (random->inputs[i]->varies)
      return false;
  return piece->vector > 1 && index->kind == NODE_INDEX &&
         planIsEven(e->plan, &index->access, along) &&
         sizeIs(e->sizes, accessStride(e->plan->program, &index->access, along->innermost), 1);
}

static bool startsBlocks(Emitter *e, const Piece *piece, const Access *index) {
  RowProgram *program = e->plan->program;
  int64_t divisor =
      gcdInt(piece->vector, sizeRange(e->sizes, accessOffset(program, index)).divisor);
  for (size_t i = 0; i < index->terms.count; i++) {
    const Axis *axis = index->terms.items[i].axis;
    if (!(planVectorDimension(e->plan)->axes & axisBit(axis)))
      divisor = gcdInt(divisor, sizeRange(e->sizes, accessStride(program, index, axis)).divisor);
  }
  return divisor % WORDS == 0 && !e->head.ptr;
}

// Makes a tile of vectors from one tile for each of their elements.
static MlirValue joinIntoVectors(Emitter *e, MlirValue *elements, int64_t vector) {
  tileStretchAll(e, elements, (size_t)vector);
  TileShape shape = tileShapeOf(mlirValueGetType(elements[0]));
  int64_t count = tileRegisterCount(mlirValueGetType(elements[0]));
  MlirValue *registers = ARENA_NEW(e->arena, MlirValue, count * vector);
  for (int64_t i = 0; i < vector; i++) {
    const MlirValue *own = buildUnpackNew(e->b, e->arena, elements[i]);
    for (int64_t r = 0; r < count; r++)
      registers[r * vector + i] = own[r];
  }
  shape.extents[e->geometry.vectorDimension] = vector;
  return buildPack(e->b, registers, tileType(e, &shape, e->b->i32));
}

static MlirValue emitVectors(Emitter *e, const Piece *piece, const Node *random) {
  const Access *access = &random->inputs[INPUT_INDEX]->access;
  Piece firsts = *piece;
  firsts.vector = firsts.shape.extents[e->geometry.vectorDimension] = 1;
  TileShape shape = pieceShape(e, &firsts, random->varies);
  MlirValue index = tileStretch(e, emitOffsets(e, &firsts, access), &shape);
  bool isAligned = startsBlocks(e, piece, access);
  int64_t blocks = ceilDiv(piece->vector + (isAligned ? 0 : WORDS - 1), WORDS);
  MlirValue *words = ARENA_NEW(e->arena, MlirValue, blocks * WORDS);
  for (int64_t i = 0; i < blocks; i++)
    emitBlock(e, piece, random, index, i, words + i * WORDS);
  if (!isAligned)
    shiftWords(e, index, words, piece->vector);
  return joinIntoVectors(e, words, piece->vector);
}

MlirValue emitRandom(Emitter *e, const Piece *piece, const Node *random) {
  if (countsAlongVector(e, piece, random))
    return emitVectors(e, piece, random);
  MlirValue index = valueOf(e, piece, random->inputs[INPUT_INDEX]), words[WORDS];
  emitBlock(e, piece, random, index, 0, words);
  shiftWords(e, index, words, 1);
  return words[0];
}
