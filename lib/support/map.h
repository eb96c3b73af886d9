// A hash map from pointers (MLIR handles too: pass their `.ptr`) to pointers, in an arena that has
// `onExhausted`. `Map map = {0};` is empty.
#ifndef NORM_SUPPORT_MAP_H
#define NORM_SUPPORT_MAP_H

#include "lib/support/arena.h"

typedef struct Map {
  struct MapEntry *entries;
  size_t count;
  size_t capacity;
} Map;

/// The value for `key`, or NULL.
void *mapGet(const Map *map, const void *key);

/// Adds or replaces the value for `key`, which is not NULL.
void mapSet(Arena *arena, Map *map, const void *key, const void *value);

#endif
