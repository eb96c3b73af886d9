// Every form of f32 division gives the host's IEEE result, bit for bit. A thread divides eight
// neighbours, since their short way is taken only if it is exact for all of them.
#include "test/properties/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 32, GROUP = 8, PER_BLOCK = THREADS * GROUP };

typedef enum Divisor { OWN, SHARED, CONSTANT } Divisor;

typedef struct Form {
  Divisor divisor;
  float constant;       // The divisor, if it is CONSTANT. Otherwise the dividend, unless it is 0.
  const Type *dividend; // What it is widened from.
  const Type *result;   // What the quotient is rounded to.
  float clamp;          // The quotient's limit before that, unless it is 0.
} Form;

static const Form forms[] = {
    {OWN, 0, &f32, &f32, 0},          {OWN, 1, &f32, &f32, 0},
    {OWN, -3, &f32, &f32, 0},         {OWN, 0, &f32, &f16, 0},
    {OWN, 1, &f32, &f16, 0},          {SHARED, 0, &f32, &f32, 0},
    {SHARED, 0, &f32, &f16, 0},       {SHARED, 0, &f32, &bf16, 0},
    {SHARED, 0, &f32, &e4m3fn, 448},  {SHARED, 0, &f32, &e4m3fn, 500},
    {SHARED, 0, &f32, &e5m2, 57344},  {CONSTANT, 30, &f32, &f32, 0},
    {CONSTANT, 30, &bf16, &f32, 0},   {CONSTANT, 24576, &bf16, &f32, 0},
    {CONSTANT, 448, &f16, &f32, 0},   {CONSTANT, 127, &f32, &f32, 0},
    {CONSTANT, 32767, &f32, &f32, 0}, {CONSTANT, -0.9F, &f32, &f32, 0},
    {CONSTANT, 0.25F, &f32, &f32, 0}, {CONSTANT, 3e38F, &f32, &f32, 0},
};

static float fromBits(uint64_t bits) {
  return (float)typeDecode(&f32, typeWrap(&f32, bits));
}

/// At an end of the range, at a limit of a short way, or anywhere, with few or many bits set.
static float edgeValue(Harness *harness) {
  static const int exponents[] = {0, 0, 0, 1, 2, 24, 27, 67, 87, 127, 167, 252, 253, 254, 255};
  static const uint64_t fractions[] = {0, 0, 1, 2, 15, 0x400000, 0x7ffffe, 0x7fffff};
  uint64_t bits = harnessRandom(harness);
  uint64_t exponent = (uint64_t)exponents[harnessBelow(harness, COUNT_OF(exponents))];
  uint64_t fraction = fractions[harnessBelow(harness, COUNT_OF(fractions))];
  if (harnessBelow(harness, 3))
    bits = (bits & ~UINT64_C(0x7f800000)) | exponent << 23;
  if (harnessBelow(harness, 2))
    bits = (bits & ~UINT64_C(0x7fffff)) | fraction;
  return fromBits(bits);
}

/// Of a moderate size. Any 2^23 samples in a row have every fraction.
static float plainValue(Harness *harness, size_t sample) {
  uint64_t exponent = 107 + (uint64_t)harnessBelow(harness, 40);
  return fromBits((harnessRandom(harness) & 0x80000000) | exponent << 23 |
                  (~sample * 0x2c9277b5 & 0x7fffff));
}

/// A dividend whose quotient is near a tie in the result's type.
static float nearTie(Harness *harness, const Form *form, float divisor) {
  long double low = typeDecode(form->result, typeWrap(form->result, harnessRandom(harness)));
  if (!harnessBelow(harness, 4))
    low = harnessBelow(harness, 64) * typeSpacing(form->result, 0);
  return isfinite(low) ? (float)((low + typeSpacing(form->result, low) / 2) * divisor) : 0;
}

/// The first half of the samples are plain. Each later group has one hard case, or eight.
static void fillOperands(Harness *harness, const Form *form, size_t count, float *x, float *y) {
  for (size_t i = 0; i < count; i++) {
    size_t group = i / GROUP;
    bool isHard = i >= count / 2 && (group % 3 == 0 || i % GROUP == group % GROUP);
    int kind = isHard ? harnessBelow(harness, 4) : -1;
    y[i] = kind > 1 ? edgeValue(harness) : plainValue(harness, i);
    if (form->divisor != OWN)
      y[i] = form->divisor == CONSTANT ? form->constant : y[group * GROUP];
    x[i] = kind < 0   ? plainValue(harness, harnessRandom(harness))
           : kind % 2 ? edgeValue(harness)
                      : nearTie(harness, form, y[i]);
    if (form->divisor == OWN && form->constant != 0)
      x[i] = form->constant;
    x[i] = (float)typeDecode(form->dividend, typeEncode(form->dividend, x[i], false));
  }
}

static bool checkQuotients(const Harness *harness, const Trial *trial) {
  (void)harness;
  const Form *form = trial->context;
  size_t count = (size_t)trial->blocks * PER_BLOCK;
  const float *x = (const float *)trial->input, *y = x + count;
  const float *found = (const float *)trial->output;
  for (size_t i = 0; i < count; i++) {
    float quotient = x[i] / y[i];
    if (form->clamp != 0 && fabsf(quotient) > form->clamp)
      quotient = copysignf(form->clamp, quotient);
    float wanted = (float)typeDecode(form->result, typeEncode(form->result, quotient, false));
    if (isnan(wanted) ? isnan(found[i])
                      : found[i] == wanted && !signbit(found[i]) == !signbit(wanted))
      continue;
    toolError("%s: %a / %a is %a, not %a", trial->name, x[i], y[i], found[i], wanted);
    return false;
  }
  return true;
}

static char *tileOf(const Type *type) {
  return toolFormat("tensor<%dx%s, #norm.layout<elements = [%d], threads = [%d], order = [0]>>",
                    PER_BLOCK, type->name, GROUP, THREADS);
}

/// Defines %`to` as %`from` rounded to `type` and widened again, and returns the name to use.
static char emitRounding(Trial *trial, char from, char to, const Type *type, const char *floats) {
  if (type == &f32)
    return from;
  char *narrow = tileOf(type);
  trialEmit(trial, "%%%c_narrow = arith.truncf %%%c : %s to %s", to, from, floats, narrow);
  trialEmit(trial, "%%%c = arith.extf %%%c_narrow : %s to %s", to, to, narrow, floats);
  free(narrow);
  return to;
}

static void emitOperands(Trial *trial, const Form *form, const char *floats, const char *indices) {
  if (form->divisor == OWN && form->constant != 0)
    trialEmit(trial, "%%a = arith.constant dense<%.9e> : %s", form->constant, floats);
  else
    trialEmit(trial, "%%a = norm.load %%x[%%i] : %s -> %s", indices, floats);
  if (form->divisor == CONSTANT)
    trialEmit(trial, "%%b = arith.constant dense<%.9e> : %s", form->constant, floats);
  else if (form->divisor == OWN)
    trialEmit(trial, "%%b = norm.load %%y[%%i] : %s -> %s", indices, floats);
  else
    trialEmit(trial,
              "%%thread = norm.thread_id : i32\n"
              "%%group = arith.constant %d : i32\n"
              "%%first = arith.muli %%thread, %%group : i32\n"
              "%%divisor = norm.load %%y[%%first] : i32 -> f32\n"
              "%%b = norm.broadcast %%divisor : f32 -> %s",
              GROUP, floats);
}

static void emitDivision(Trial *trial, const Form *form, size_t count) {
  char *floats = tileOf(&f32), *indices = tileOf(&i32);
  trialEmit(trial,
            "%%operands = norm.pointer_cast %%in : !norm.ptr<i8> -> !norm.ptr<f32>\n"
            "%%results = norm.pointer_cast %%out : !norm.ptr<i8> -> !norm.ptr<f32>\n"
            "%%block = norm.block_id 0 : i64\n"
            "%%each = arith.constant %d : i64\n"
            "%%count = arith.constant %zu : i64\n"
            "%%start = arith.muli %%block, %%each : i64\n"
            "%%x = norm.advance %%operands, %%start : !norm.ptr<f32>, i64\n"
            "%%y = norm.advance %%x, %%count : !norm.ptr<f32>, i64\n"
            "%%z = norm.advance %%results, %%start : !norm.ptr<f32>, i64\n"
            "%%i = norm.iota 0 : %s",
            PER_BLOCK, count, indices);
  emitOperands(trial, form, floats, indices);
  char dividend = emitRounding(trial, 'a', 'w', form->dividend, floats);
  trialEmit(trial, "%%q = arith.divf %%%c, %%b : %s", dividend, floats);
  if (form->clamp != 0) {
    trialEmit(trial, "%%low = arith.constant dense<%e> : %s", -form->clamp, floats);
    trialEmit(trial, "%%high = arith.constant dense<%e> : %s", form->clamp, floats);
    trialEmit(trial, "%%raised = arith.maximumf %%q, %%low : %s", floats);
    trialEmit(trial, "%%c = arith.minimumf %%raised, %%high : %s", floats);
  }
  char result = emitRounding(trial, form->clamp != 0 ? 'c' : 'q', 'r', form->result, floats);
  trialEmit(trial, "norm.store %%%c, %%z[%%i] : %s, %s", result, floats, indices);
  free(floats);
  free(indices);
}

static void tryForm(Harness *harness, const Form *form) {
  static const char *const divisors[] = {"its own", "a shared", "a constant"};
  int blocks = (2 * harness->samples + PER_BLOCK - 1) / PER_BLOCK;
  size_t count = (size_t)blocks * PER_BLOCK;
  char *name = toolFormat("%s by %s divisor to %s", form->dividend->name, divisors[form->divisor],
                          form->result->name);
  Trial *trial = harnessBegin(harness, name, 2 * count * sizeof(float), count * sizeof(float));
  trial->threads = THREADS;
  trial->blocks = blocks;
  trial->check = checkQuotients;
  trial->context = memcpy(toolAllocateZeroed(1, sizeof *form), form, sizeof *form);
  float *operands = (float *)trial->input;
  fillOperands(harness, form, count, operands, operands + count);
  emitDivision(trial, form, count);
}

void tryDivision(Harness *harness) {
  for (size_t i = 0; i < COUNT_OF(forms); i++)
    tryForm(harness, &forms[i]);
}
