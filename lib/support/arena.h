// Zeroed memory that is freed all at once. `Arena arena = {0};` is empty.
#ifndef NORM_SUPPORT_ARENA_H
#define NORM_SUPPORT_ARENA_H

#include <setjmp.h>
#include <stddef.h>

typedef struct Arena {
  struct ArenaChunk *chunks;
  /// Where to jump when memory runs out. If NULL, allocations return NULL instead.
  jmp_buf *onExhausted;
} Arena;

void *arenaAllocate(Arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, Type, count) ((Type *)arenaAllocate(arena, count, sizeof(Type)))

/// A NUL-terminated copy of `length` bytes.
char *arenaCopyString(Arena *arena, const char *bytes, size_t length);
__attribute__((format(printf, 2, 3))) char *arenaFormat(Arena *arena, const char *format, ...);

void arenaDestroy(Arena *arena);

/// A growing array in an arena that has `onExhausted`; zero-initialized it is empty.
#define ARRAY(Type)                                                                                \
  struct {                                                                                         \
    Type *items;                                                                                   \
    size_t count;                                                                                  \
  }

/// Appends a value. The array may move, so pointers into it do not survive this.
#define ARRAY_PUSH(arena, array, ...)                                                              \
  do {                                                                                             \
    __typeof__(*(array).items) item_ = __VA_ARGS__;                                                \
    (array).items = (__typeof__((array).items))arenaGrow(                                          \
        arena, (void *)(array).items, (array).count, sizeof(__typeof__(item_)));                   \
    (array).items[(array).count++] = item_;                                                        \
  } while (0)

/// Returns `items`, moved if it has no room for one more; only ARRAY_PUSH may have filled it.
void *arenaGrow(Arena *arena, void *items, size_t count, size_t size);

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
