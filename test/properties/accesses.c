// Masked global loads and stores move the right bytes and no others, at every element size,
// contiguity and alignment. The last run ends with its operand, where the simulator sees an
// overrun.
#include "test/properties/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { THREADS = 32, REPEATS = 2, OTHER = 7 };

typedef struct Access {
  const Type *type;
  int elements, contiguity;
  int alignment; // In elements.
  int skip;      // Elements before the first, in both operands.
} Access;

static void emitAccess(Trial *trial, const Access *access, int loaded, int stored) {
  const char *element = access->type->name;
  char *layout = toolFormat("#norm.layout<elements = [%d], threads = [%d], order = [0]>",
                            access->elements, THREADS);
  int extent = access->elements * THREADS * REPEATS;
  char *indices = toolFormat("tensor<%dxi32, %s>", extent, layout);
  char *values = toolFormat("tensor<%dx%s, %s>", extent, element, layout);
  char *declared = toolFormat("contiguity %d alignment %zu", access->contiguity,
                              (size_t)access->alignment * typeBytes(access->type));
  trialEmit(trial, "%%x = norm.pointer_cast %%in : !norm.ptr<i8> -> !norm.ptr<%s>", element);
  trialEmit(trial, "%%y = norm.pointer_cast %%out : !norm.ptr<i8> -> !norm.ptr<%s>", element);
  trialEmit(trial, "%%i = norm.iota 0 : %s", indices);
  // A run-time part that is too large, so that the constant part is negative.
  trialEmit(trial, "%%far = arith.constant %d : i32", access->skip + 1000);
  trialEmit(trial, "%%hidden = arith.ori %%far, %%zero : i32");
  trialEmit(trial, "%%starts = norm.broadcast %%hidden : i32 -> %s", indices);
  trialEmit(trial, "%%back = arith.constant dense<1000> : %s", indices);
  trialEmit(trial, "%%past = arith.addi %%starts, %%i : %s", indices);
  trialEmit(trial, "%%offsets = arith.subi %%past, %%back : %s", indices);
  trialEmit(trial, "%%loaded = arith.constant dense<%d> : %s", loaded, indices);
  trialEmit(trial, "%%stored = arith.constant dense<%d> : %s", stored, indices);
  trialEmit(trial, "%%loads = arith.cmpi slt, %%i, %%loaded : %s", indices);
  trialEmit(trial, "%%stores = arith.cmpi slt, %%i, %%stored : %s", indices);
  trialEmit(trial, "%%other = arith.constant %d : %s", OTHER, element);
  trialEmit(trial, "%%v = norm.load %%x[%%offsets] mask %%loads other %%other %s : %s -> %s",
            declared, indices, values);
  trialEmit(trial, "%%w = norm.opaque %%v mix %%zero : %s", values);
  trialEmit(trial, "norm.store %%w, %%y[%%offsets] mask %%stores %s : %s, %s", declared, values,
            indices);
  free(layout);
  free(indices);
  free(values);
  free(declared);
}

static void tryAccess(Harness *harness, Access access) {
  int runs = access.elements * THREADS * REPEATS / access.contiguity;
  int loaded = (1 + harnessBelow(harness, runs - 2)) * access.contiguity;
  int stored = loaded + access.contiguity;
  size_t bytes = typeBytes(access.type);
  char *name = toolFormat("%d %s a thread, in runs of %d aligned to %d, from %d", access.elements,
                          access.type->name, access.contiguity, access.alignment, access.skip);
  Trial *trial = harnessBegin(harness, name, (size_t)(access.skip + loaded) * bytes,
                              (size_t)(access.skip + stored + 1) * bytes);
  trial->threads = THREADS;
  for (size_t i = (size_t)access.skip; i < (size_t)access.skip + (size_t)stored; i++) {
    const void *source =
        i * bytes < trial->inputBytes ? trial->input + i * bytes : (const void *)&(uint64_t){OTHER};
    memcpy(trial->expected + i * bytes, source, bytes);
  }
  emitAccess(trial, &access, loaded, stored);
}

void tryAccesses(Harness *harness) {
  static const Type *const types[] = {&i8, &i16, &i32, &i64};
  static const Access shapes[] = {
      {NULL, 8, 8, 8, 0}, {NULL, 8, 8, 1, 0}, {NULL, 8, 8, 1, 1},  {NULL, 4, 4, 1, 3},
      {NULL, 8, 8, 2, 2}, {NULL, 6, 6, 2, 0}, {NULL, 6, 6, 1, 1},  {NULL, 3, 3, 1, 5},
      {NULL, 4, 1, 1, 1}, {NULL, 2, 8, 8, 8}, {NULL, 12, 8, 8, 0}, {NULL, 16, 16, 16, 0},
  };
  for (size_t t = 0; t < COUNT_OF(types); t++)
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
      Access access = shapes[i];
      access.type = types[t];
      if ((size_t)access.alignment * typeBytes(access.type) > 16)
        access.alignment = 16 / (int)typeBytes(access.type);
      tryAccess(harness, access);
    }
}
