#include "lib/support/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 2048, LARGEST_CHUNK_BYTES = 1 << 20, FIRST_ARRAY_ITEMS = 4 };

typedef struct ArenaChunk {
  struct ArenaChunk *next;
  size_t used;
  size_t capacity;
  alignas(max_align_t) char bytes[];
} ArenaChunk;

static void *arenaExhausted(Arena *arena) {
  if (arena->onExhausted)
    longjmp(*arena->onExhausted, 1);
  return NULL;
}

static ArenaChunk *arenaAddChunk(Arena *arena, size_t bytes) {
  size_t capacity = arena->chunks ? 2 * arena->chunks->capacity : FIRST_CHUNK_BYTES;
  if (capacity > LARGEST_CHUNK_BYTES)
    capacity = LARGEST_CHUNK_BYTES;
  if (capacity < bytes)
    capacity = bytes;
  ArenaChunk *chunk = calloc(1, sizeof *chunk + capacity);
  if (!chunk)
    return NULL;
  chunk->next = arena->chunks;
  chunk->capacity = capacity;
  arena->chunks = chunk;
  return chunk;
}

void *arenaAllocate(Arena *arena, size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
    return arenaExhausted(arena);
  bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  ArenaChunk *chunk = arena->chunks;
  if (!chunk || chunk->capacity - chunk->used < bytes)
    chunk = arenaAddChunk(arena, bytes);
  if (!chunk)
    return arenaExhausted(arena);
  chunk->used += bytes;
  return chunk->bytes + chunk->used - bytes;
}

char *arenaCopyString(Arena *arena, const char *bytes, size_t length) {
  char *copy = arenaAllocate(arena, length + 1, 1);
  if (copy && length)
    memcpy(copy, bytes, length);
  return copy;
}

char *arenaFormat(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *string = length < 0 ? arenaExhausted(arena) : arenaAllocate(arena, (size_t)length + 1, 1);
  if (!string)
    return NULL;
  va_start(arguments, format);
  (void)vsnprintf(string, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return string;
}

// An array's capacity is the power of two at or above its count, so it need not be stored.
void *arenaGrow(Arena *arena, void *items, size_t count, size_t size) {
  if (items && (count < FIRST_ARRAY_ITEMS || (count & (count - 1))))
    return items;
  void *grown = arenaAllocate(arena, count ? 2 * count : FIRST_ARRAY_ITEMS, size);
  if (grown && items)
    memcpy(grown, items, count * size);
  return grown;
}

void arenaDestroy(Arena *arena) {
  while (arena->chunks) {
    ArenaChunk *next = arena->chunks->next;
    free(arena->chunks);
    arena->chunks = next;
  }
}
