#include "lib/support/map.h"

#include <stdint.h>

typedef struct MapEntry {
  const void *key;
  const void *value;
} MapEntry;

// The entry that holds `key`, or the free one where it belongs.
static MapEntry *mapFind(const Map *map, const void *key) {
  size_t slot = (size_t)(((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
  for (;; slot++) {
    MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
    if (!entry->key || entry->key == key)
      return entry;
  }
}

static void mapGrow(Arena *arena, Map *map) {
  Map old = *map;
  map->capacity = old.capacity ? 4 * old.capacity : 16;
  map->entries = ARENA_NEW(arena, MapEntry, map->capacity);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key)
      *mapFind(map, old.entries[i].key) = old.entries[i];
}

void *mapGet(const Map *map, const void *key) {
  return map->count ? (void *)mapFind(map, key)->value : NULL;
}

void mapSet(Arena *arena, Map *map, const void *key, const void *value) {
  if (2 * map->count >= map->capacity)
    mapGrow(arena, map);
  MapEntry *entry = mapFind(map, key);
  map->count += !entry->key;
  *entry = (MapEntry){key, value};
}
