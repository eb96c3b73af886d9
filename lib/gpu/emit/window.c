// Weights under rows of an odd width. The body of each row starts at its own `head`, so a vector of
// 16-bit weights can lie at any even address. Loading it exactly takes six narrow loads; this takes
// the two aligned vectors that it lies across, and shifts it out of them in registers.
#include "lib/gpu/emit/emitter.h"

enum { HALVES = 8, WORDS = HALVES / 2 };

// A body is one vector shorter than the row has room for, so the second load stays inside the row.
// It does read other threads' elements, so nothing may be writing them.
bool windowApplies(Emitter *e, const Piece *piece, const Access *access) {
  const Access *anchor = e->geometry.anchor;
  return anchor && !access->operand->isWritten && piece->vector == HALVES &&
         operandElementSize(access->operand).bits == 16 &&
         sizeIs(e->sizes,
                accessStride(e->plan->program, access, planVectorDimension(e->plan)->innermost),
                1) &&
         planAlignment(e->plan, anchor, HALVES) ==
             elementAlignment(operandElementSize(anchor->operand)) &&
         planAlignment(e->plan, access, HALVES) == VECTOR_BYTES;
}

static MlirValue hasBit(Emitter *e, MlirValue x, int64_t bit) {
  return tileIsZero(e, tileBinaryInt(e, "arith.xori", tileBinaryInt(e, "arith.andi", x, bit), bit));
}

// Writes the halves from `head` on of the two vectors, moving them by 4, by 2 and by 1.
static void shiftOut(Emitter *e, const MlirValue *low, const MlirValue *high, MlirValue head,
                     MlirType element, MlirValue *out) {
  Builder *b = e->b;
  MlirValue words[2 * WORDS];
  for (size_t i = 0; i < WORDS; i++) {
    words[i] = low[i];
    words[WORDS + i] = high[i];
  }
  for (int64_t by = 2; by >= 1; by--) {
    MlirValue moves = hasBit(e, head, 2 * by);
    for (int64_t i = 0; i < WORDS + by; i++)
      words[i] = buildSelect(b, moves, words[i + by], words[i]);
  }
  MlirValue isOdd = hasBit(e, head, 1);

  for (size_t i = 0; i < WORDS; i++) {
    MlirValue upper = tileBinaryInt(e, "arith.shrui", words[i], 16);
    MlirValue across =
        buildBinary(b, "arith.ori", upper, tileBinaryInt(e, "arith.shli", words[i + 1], 16));
    MlirValue word = buildSelect(b, isOdd, across, words[i]);
    for (size_t half = 0; half < 2; half++) {
      MlirValue bits =
          buildIntCast(b, half ? tileBinaryInt(e, "arith.shrui", word, 16) : word, b->i16);
      out[2 * i + half] = buildCast(b, "arith.bitcast", bits, element);
    }
  }
}

MlirValue emitWindowLoad(Emitter *e, const Piece *piece, const Access *access,
                         GlobalAccess global) {
  Builder *b = e->b;
  MlirType type = typeWithElement(mlirValueGetType(global.offsets), access->operand->element);
  MlirValue row = tileBinaryInt(e, "arith.shrui", emitOffsets(e, &e->rows, access), 1);
  MlirValue column = tileBinaryInt(e, "arith.muli", piece->step, WORDS);
  column = tileAdd(e, column, tileIota(e, e->geometry.vectorDimension, WORDS, b->i64));
  global.base = buildPointerCast(b, global.base, b->i32);
  global.offsets = tileAdd(e, row, column);
  TileShape words = tileShapeOf(mlirValueGetType(global.offsets));
  global.mask = tileStretch(e, piece->masks[GROUP_COLUMNS], &words);
  global.contiguity = WORDS;
  global.alignment = VECTOR_BYTES;
  const MlirValue *low = buildUnpackNew(e->b, e->arena, buildLoad(b, &global));
  global.offsets = tileBinaryInt(e, "arith.addi", global.offsets, WORDS);
  const MlirValue *high = buildUnpackNew(e->b, e->arena, buildLoad(b, &global));
  MlirValue head = buildUnpackNew(
      e->b, e->arena, tileStretch(e, buildIntCast(b, e->head, b->i32), &e->rows.shape))[0];
  MlirValue *shifted = ARENA_NEW(e->arena, MlirValue, tileRegisterCount(type));
  for (int64_t i = 0; i < tileRegisterCount(type) / HALVES; i++)
    shiftOut(e, low + i * WORDS, high + i * WORDS, head, access->operand->element,
             shifted + i * HALVES);
  return buildPack(b, shifted, type);
}
