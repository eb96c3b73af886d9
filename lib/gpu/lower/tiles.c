// The map from a kernel's values to registers, and the forms that a register takes.
#include "lib/gpu/lower/lowering.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

#include <math.h>
#include <string.h>

/// A longer chain of deferred ops is emitted at once, to bound the recursion.
enum { MAX_DEFERRED_DEPTH = 160 };

Tile *tileCreate(Lowering *l, MlirType type) {
  Tile *tile = ARENA_NEW(l->arena, Tile, 1);
  tile->type = typeElement(type);
  tile->count = tileRegisterCount(type);
  tile->elements = ARENA_NEW(l->arena, Element, (size_t)tile->count);
  tile->isEmitted = ARENA_NEW(l->arena, bool, (size_t)tile->count);
  return tile;
}

void tileSet(Tile *tile, int64_t reg, Element element) {
  INVARIANT(reg >= 0 && reg < tile->count);
  tile->elements[reg] = element;
  tile->isEmitted[reg] = true;
}

void tileBind(Lowering *l, MlirValue value, Tile *tile) {
  mapSet(l->arena, &l->tiles, value.ptr, tile);
}

void tileBindUniform(Lowering *l, MlirValue value, Element element) {
  Tile *tile = tileCreate(l, mlirValueGetType(value));
  for (int64_t reg = 0; reg < tile->count; reg++)
    tileSet(tile, reg, element);
  tileBind(l, value, tile);
}

void tileDefer(Lowering *l, MlirValue result, Evaluator evaluate, void *state) {
  Tile *tile = tileCreate(l, mlirValueGetType(result));
  tile->evaluate = evaluate;
  tile->op = valueDefinition(result);
  tile->scope = l->c->scope;
  tile->threadId = l->threadId;
  tile->state = state;
  intptr_t operandCount = mlirOperationGetNumOperands(tile->op);
  tile->operands = ARENA_NEW(l->arena, Tile *, (size_t)operandCount);
  for (intptr_t i = 0; i < operandCount; i++) {
    tile->operands[i] = tileOf(l, mlirOperationGetOperand(tile->op, i));
    tile->depth = (int)maxInt(tile->depth, tile->operands[i]->depth + 1);
  }
  if (tile->depth > MAX_DEFERRED_DEPTH) {
    for (int64_t reg = 0; reg < tile->count; reg++)
      tileElement(l, tile, reg);
    tile->depth = 0;
  }
  tileBind(l, result, tile);
}

Tile *tileOf(Lowering *l, MlirValue value) {
  return value.ptr ? mapGet(&l->tiles, value.ptr) : NULL;
}

Element tileElement(Lowering *l, Tile *tile, int64_t reg) {
  INVARIANT(reg >= 0 && reg < tile->count);
  INVARIANT(tile->isEmitted[reg] || tile->evaluate);
  if (!tile->isEmitted[reg]) {
    Scope *scope = l->c->scope;
    MlirLocation location = l->b->location;
    MlirValue threadId = l->threadId;
    l->c->scope = tile->scope;
    l->threadId = tile->threadId;
    l->b->location = mlirOperationGetLocation(tile->op);
    tileSet(tile, reg, tile->evaluate(l, tile, reg));
    l->c->scope = scope;
    l->threadId = threadId;
    l->b->location = location;
  }
  return tile->elements[reg];
}

MlirValue tileValue(Lowering *l, Tile *tile, int64_t reg) {
  return elementValue(l, tile->type, tileElement(l, tile, reg));
}

MlirValue scalarValue(Lowering *l, MlirValue value) {
  return tileValue(l, tileOf(l, value), 0);
}

MlirValue maskValue(Lowering *l, Tile *mask, int64_t reg) {
  if (!mask)
    return noValue;
  MlirValue value = tileValue(l, mask, reg);
  int64_t constant = 0;
  return codeMatchInt(value, &constant) && constant ? noValue : value;
}

// Elements

bool typeIsPacked(MlirType type) {
  return typeBits(type) == 4 || typeBits(type) == 8 || typeBits(type) == 16;
}

bool typeIsAffine(MlirType type) {
  return (typeBits(type) == 32 || typeBits(type) == 64) && !mlirTypeIsAFloat(type);
}

MlirType scalarType(Lowering *l, MlirType type) {
  if (pointerTypeElement(type).ptr)
    return codePointerType(l->c, GLOBAL_ADDRESS_SPACE);
  if (mlirTypeIsAIndex(type))
    return l->b->i64;
  if (typeIsPacked(type))
    return codeIntegerType(l->c, typeBits(type));
  return type;
}

Element elementOfValue(Lowering *l, MlirType type, MlirValue value) {
  return (Element){.value = typeIsPacked(type) ? codeResize(l->c, value, l->b->i32, false) : value};
}

MlirValue elementWordAt(Lowering *l, Element element, int shift) {
  if (element.repeats)
    return element.value;
  return shift > element.shift
             ? codeBinaryWith(l->c, "llvm.shl", element.value, shift - element.shift)
             : codeBinaryWith(l->c, "llvm.lshr", element.value, element.shift - shift);
}

MlirValue elementValue(Lowering *l, MlirType type, Element element) {
  if (!element.value.ptr)
    return codeInt(l->c, scalarType(l, type), element.addend);
  if (element.addend)
    return codeBinaryWith(l->c, "llvm.add", element.value, element.addend);
  if (typeIsPacked(type))
    return codeResize(l->c, elementWordAt(l, element, 0), scalarType(l, type), false);
  return element.value;
}

Element elementOfBits(Lowering *l, MlirType type, uint64_t bits) {
  if (typeIsAffine(type))
    return affineConstant(type, (int64_t)bits);
  if (typeIsPacked(type)) {
    uint64_t ones = (UINT64_C(1) << typeBits(type)) - 1, word = (bits & ones) * (UINT32_MAX / ones);
    return (Element){.value = codeI32(l->c, (int64_t)word), .repeats = true};
  }
  float single = 0;
  memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
  if (mlirTypeIsAF32(type) && !isnan(single)) // Only its bits keep a NaN's payload.
    return (Element){.value = codeFloat(l->c, type, single)};
  MlirValue integer = codeInt(l->c, codeIntegerType(l->c, typeBits(type)), (int64_t)bits);
  return (Element){.value = codeBitcast(l->c, integer, type)};
}

// Words

int64_t wordCount(MlirType type, int64_t count) {
  return ceilDiv(bytesOfElements(tileElementSize(type), count), 4);
}

/// Up to a word of packed elements. Neighbours that come from one word move together.
static MlirValue packWord(Lowering *l, int bits, const Element *elements, int count) {
  INVARIANT(count >= 1 && bits * count <= 32);
  MlirValue word = noValue;
  for (int first = 0, end = 1; first < count; first = end++) {
    const Element *lead = &elements[first];
    while (end < count && mlirValueEqual(elements[end].value, lead->value) &&
           (lead->repeats || elements[end].shift == lead->shift + (end - first) * bits))
      end++;
    MlirValue part = elementWordAt(l, *lead, first * bits);
    int64_t below = (INT64_C(1) << (first * bits)) - 1;
    int64_t above = end == count ? 0 : -(INT64_C(1) << (end * bits));
    part = codeBinaryWith(l->c, "llvm.and", part, ~(below | above));
    word = word.ptr ? codeBinary(l->c, "llvm.or", word, part) : part;
  }
  return word;
}

static void packWords(Lowering *l, MlirType type, const Element *elements, int64_t count,
                      MlirValue *out_words) {
  int bits = tileElementSize(type).bits;
  for (int64_t first = 0; first < count; first += 32 / bits) {
    Element group[MOST_IN_WORD];
    int size = (int)minInt(32 / bits, count - first);
    memcpy(group, elements + first, (size_t)size * sizeof *group);
    for (int i = 0; i < size && typeBits(type) == 1; i++)
      group[i].value = codeResize(l->c, group[i].value, l->b->i32, false);
    *out_words++ = packWord(l, bits, group, size);
  }
}

void wordsFromElements(Lowering *l, MlirType type, const Element *elements, int64_t count,
                       MlirValue *out_words) {
  int bits = tileElementSize(type).bits;
  if (bits < 32) {
    packWords(l, type, elements, count, out_words);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    MlirValue value = elementValue(l, type, elements[i]);
    if (bits == 32) {
      *out_words++ = codeBitcast(l->c, value, l->b->i32);
      continue;
    }
    MlirValue halves = codeBitcast(l->c, value, codeVectorType(l->b->i32, 2));
    *out_words++ = codeExtract(l->c, halves, 0);
    *out_words++ = codeExtract(l->c, halves, 1);
  }
}

Element elementFromWords(Lowering *l, MlirType type, const MlirValue *words, int64_t index) {
  int64_t bit = index * tileElementSize(type).bits;
  const MlirValue *word = &words[bit / 32];
  int shift = (int)(bit % 32);
  if (typeIsPacked(type))
    return (Element){.value = *word, .shift = shift};
  if (typeBits(type) == 1) {
    MlirValue bits = codeBinaryWith(l->c, "llvm.and", *word, INT64_C(0xff) << shift);
    return (Element){.value = codeCompareWith(l->c, INT_NE, bits, 0)};
  }
  MlirValue whole = typeBits(type) == 64 ? codeVector(l->c, (ValueList){word, 2}) : *word;
  return (Element){.value = codeBitcast(l->c, whole, scalarType(l, type))};
}
