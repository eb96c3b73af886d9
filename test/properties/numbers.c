#include "test/properties/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const Type i1 = {"i1", 1, INTEGER, 0, 0};
const Type i8 = {"i8", 8, INTEGER, 0, 0};
const Type i16 = {"i16", 16, INTEGER, 0, 0};
const Type i32 = {"i32", 32, INTEGER, 0, 0};
const Type i64 = {"i64", 64, INTEGER, 0, 0};
const Type f64 = {"f64", 64, IEEE, 52, 1023};
const Type f32 = {"f32", 32, IEEE, 23, 127};
const Type f16 = {"f16", 16, IEEE, 10, 15};
const Type bf16 = {"bf16", 16, IEEE, 7, 127};
const Type e4m3fn = {"f8E4M3FN", 8, FINITE, 3, 7};
const Type e4m3fnuz = {"f8E4M3FNUZ", 8, FINITE_UNSIGNED_ZERO, 3, 8};
const Type e5m2 = {"f8E5M2", 8, IEEE, 2, 15};

size_t typeBytes(const Type *type) {
  return (size_t)(type->bits + 7) / 8;
}

uint64_t typeWrap(const Type *type, uint64_t bits) {
  return bits << (64 - type->bits) >> (64 - type->bits);
}

int64_t typeSigned(const Type *type, uint64_t bits) {
  return (int64_t)(bits << (64 - type->bits)) >> (64 - type->bits);
}

static uint64_t signBit(const Type *type) {
  return UINT64_C(1) << (type->bits - 1);
}

static uint64_t largestCode(const Type *type) {
  if (type->encoding == IEEE)
    return signBit(type) - (UINT64_C(1) << type->fractionBits) - 1;
  return signBit(type) - (type->encoding == FINITE ? 2 : 1);
}

long double typeDecode(const Type *type, uint64_t bits) {
  if (type->encoding == INTEGER)
    return (long double)typeSigned(type, bits);
  if (type->encoding == FINITE_UNSIGNED_ZERO && bits == signBit(type))
    return NAN;
  uint64_t code = bits & (signBit(type) - 1);
  long double sign = bits & signBit(type) ? -1 : 1;
  if (code > largestCode(type))
    return sign * (type->encoding == IEEE && code == largestCode(type) + 1 ? INFINITY : NAN);
  int exponent = (int)(code >> type->fractionBits);
  exponent += !exponent;
  uint64_t steps = code - ((uint64_t)(exponent - 1) << type->fractionBits);
  return sign * ldexpl((long double)steps, exponent - type->bias - type->fractionBits);
}

static int biasedExponent(const Type *type, long double value) {
  long double least = ldexpl(1, 1 - type->bias);
  return ilogbl(fminl(fmaxl(fabsl(value), least), typeDecode(type, largestCode(type)))) +
         type->bias;
}

long double typeSpacing(const Type *type, long double value) {
  return ldexpl(1, biasedExponent(type, value) - type->bias - type->fractionBits);
}

uint64_t typeEncode(const Type *type, long double value, bool saturate) {
  if (type->encoding == INTEGER) {
    long double limit = (long double)signBit(type);
    long double nearest = isnan(value) ? 0 : fminl(fmaxl(rintl(value), -limit), limit - 1);
    return typeWrap(type, (uint64_t)(int64_t)nearest);
  }
  if (isnan(value))
    return signBit(type) - (type->encoding != FINITE_UNSIGNED_ZERO);
  long double steps = fminl(rintl(fabsl(value) / typeSpacing(type, value)), 0x1p60L);
  uint64_t code =
      ((uint64_t)(biasedExponent(type, value) - 1) << type->fractionBits) + (uint64_t)steps;
  if (code > largestCode(type))
    code = largestCode(type) + !saturate;
  bool hasSign = signbit(value) && (code || type->encoding != FINITE_UNSIGNED_ZERO);
  return hasSign ? code | signBit(type) : code;
}

// Mappings

enum { THREADS = 32, PER_THREAD = 2, PER_BLOCK = THREADS * PER_THREAD, SPECIALS = 24 };

static uint64_t specialValue(const Type *type, int which) {
  static const long double ordinary[] = {0, 1, 2, 3, 0.5L, 2.5L, INFINITY, NAN};
  uint64_t leastNormal = UINT64_C(1) << type->fractionBits;
  uint64_t edges[] = {1, leastNormal - 1, leastNormal, largestCode(type)};
  size_t index = (size_t)which / 2;
  long double value = index < COUNT_OF(ordinary)
                          ? ordinary[index]
                          : typeDecode(type, edges[index - COUNT_OF(ordinary)]);
  return typeEncode(type, which % 2 ? -value : value, false);
}

static size_t sampleCount(const Trial *trial) {
  return (size_t)trial->blocks * PER_BLOCK;
}

/// Operand k of every sample starts 8 k bytes for each sample into the input.
static unsigned char *operandAt(const Trial *trial, const Mapping *mapping, int k, size_t sample) {
  return trial->input + 8 * sampleCount(trial) * (size_t)k +
         sample * typeBytes(mapping->operands[k]);
}

static int operandCount(const Mapping *mapping) {
  return mapping->operands[1] ? 2 : 1;
}

static void fillOperands(Harness *harness, Trial *trial, const Mapping *mapping) {
  size_t specials = mapping->operands[1] ? SPECIALS * SPECIALS : SPECIALS;
  for (size_t i = 0; i < sampleCount(trial); i++) {
    uint64_t operands[2] = {0};
    for (int k = 0; k < operandCount(mapping); k++)
      operands[k] = i < specials
                        ? specialValue(mapping->operands[k], (int)(k ? i / SPECIALS : i % SPECIALS))
                        : typeWrap(mapping->operands[k], harnessRandom(harness));
    if (i >= specials && i % 4 && mapping->sample)
      mapping->sample(harness, mapping, operands);
    for (int k = 0; k < operandCount(mapping); k++)
      memcpy(operandAt(trial, mapping, k, i), &operands[k], typeBytes(mapping->operands[k]));
  }
}

/// In ulps; infinite if the result is of the wrong kind, or is not the exact one that was asked
/// for.
static double errorOf(const Mapping *mapping, long double exact, uint64_t bits) {
  const Type *type = mapping->result;
  uint64_t nearest = typeEncode(type, exact, mapping->saturates);
  long double found = typeDecode(type, bits);
  if (bits == nearest || (isnan(found) && isnan(typeDecode(type, nearest))))
    return mapping->ulps > 0 && isfinite(found)
               ? (double)(fabsl(found - exact) / typeSpacing(type, exact))
               : 0;
  if (mapping->ulps == 0 || isnan(found) || !isfinite(exact) || exact == 0 ||
      !signbit(found) != !signbit(exact))
    return INFINITY;
  if (isinf(found))
    found = copysignl(ldexpl(1, type->bias + 1), found);
  return (double)(fabsl(found - exact) / typeSpacing(type, exact));
}

static bool checkMapping(const Harness *harness, const Trial *trial) {
  const Mapping *mapping = trial->context;
  double worst = 0;
  for (size_t i = 0; i < sampleCount(trial); i++) {
    uint64_t operands[2] = {0};
    uint64_t bits = 0;
    for (int k = 0; k < operandCount(mapping); k++)
      memcpy(&operands[k], operandAt(trial, mapping, k, i), typeBytes(mapping->operands[k]));
    memcpy(&bits, trial->output + i * typeBytes(mapping->result), typeBytes(mapping->result));
    long double exact = 0;
    if (mapping->define(mapping, operands, &exact))
      worst = fmax(worst, errorOf(mapping, exact, bits));
    if (worst > mapping->ulps) {
      const Type *second = mapping->operands[mapping->operands[1] != NULL];
      toolError("%s of %.17Lg, %.17Lg is %.17Lg, not %.17Lg (%g ulp)", trial->name,
                typeDecode(mapping->operands[0], operands[0]), typeDecode(second, operands[1]),
                typeDecode(mapping->result, bits), exact, worst);
      return false;
    }
  }
  if (harness->isVerbose && mapping->ulps > 0)
    printf("%s: %.2f ulp\n", trial->name, worst);
  return true;
}

static char *tileOf(const Type *type) {
  return toolFormat("tensor<%dx%s, #norm.layout<elements = [%d], threads = [%d], order = [0]>>",
                    PER_BLOCK, type->name, PER_THREAD, THREADS);
}

/// Defines %`name`_at, the block's part of the array that starts `offset` bytes into `base`.
static void emitPointer(Trial *trial, char name, const char *base, size_t offset,
                        const Type *type) {
  trialEmit(trial, "%%%c_offset = arith.constant %zu : i64", name, offset);
  trialEmit(trial, "%%%c_bytes = norm.advance %s, %%%c_offset : !norm.ptr<i8>, i64", name, base,
            name);
  trialEmit(trial, "%%%c_all = norm.pointer_cast %%%c_bytes : !norm.ptr<i8> -> !norm.ptr<%s>", name,
            name, type->name);
  trialEmit(trial, "%%%c_at = norm.advance %%%c_all, %%start : !norm.ptr<%s>, i64", name, name,
            type->name);
}

static void emitCode(Trial *trial, const Mapping *mapping) {
  static const char names[] = "ABRM";
  const Type *types[] = {mapping->operands[0], mapping->operands[1], mapping->result, &i1};
  fputs("  ", trial->body);
  for (const char *letter = mapping->code; *letter; letter++) {
    const char *found = strchr(names, *letter);
    char *tile = found ? tileOf(types[found - names]) : toolFormat("%c", *letter);
    fputs(tile, trial->body);
    free(tile);
  }
  fputs("\n", trial->body);
}

static void emitMapping(Trial *trial, const Mapping *mapping) {
  char *indices = tileOf(&i32);
  trialEmit(trial, "%%block = norm.block_id 0 : i64");
  trialEmit(trial, "%%each = arith.constant %d : i64", PER_BLOCK);
  trialEmit(trial, "%%start = arith.muli %%block, %%each : i64");
  trialEmit(trial, "%%i = norm.iota 0 : %s", indices);
  for (int k = 0; k < operandCount(mapping); k++) {
    char name = (char)('a' + k);
    char *tile = tileOf(mapping->operands[k]);
    emitPointer(trial, name, "%in", 8 * sampleCount(trial) * (size_t)k, mapping->operands[k]);
    trialEmit(trial, "%%%c = norm.load %%%c_at[%%i] contiguity %d alignment %zu : %s -> %s", name,
              name, PER_THREAD, PER_THREAD * typeBytes(mapping->operands[k]), indices, tile);
    free(tile);
  }
  emitCode(trial, mapping);
  char *tile = tileOf(mapping->result);
  emitPointer(trial, 'r', "%out", 0, mapping->result);
  trialEmit(trial, "norm.store %%r, %%r_at[%%i] contiguity %d alignment %zu : %s, %s", PER_THREAD,
            PER_THREAD * typeBytes(mapping->result), tile, indices);
  free(tile);
  free(indices);
}

void tryMapping(Harness *harness, char *name, Mapping mapping) {
  int blocks = (harness->samples + PER_BLOCK - 1) / PER_BLOCK;
  size_t count = (size_t)blocks * PER_BLOCK;
  Trial *trial = harnessBegin(harness, name, 8 * count * (size_t)operandCount(&mapping),
                              count * typeBytes(mapping.result));
  trial->threads = THREADS;
  trial->blocks = blocks;
  trial->check = checkMapping;
  trial->context = memcpy(toolAllocateZeroed(1, sizeof mapping), &mapping, sizeof mapping);
  fillOperands(harness, trial, &mapping);
  emitMapping(trial, &mapping);
}
