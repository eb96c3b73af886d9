// What decides a random case, and the random numbers that follow from it.
#ifndef NORM_TEST_RANDOM_RECIPE_H
#define NORM_TEST_RANDOM_RECIPE_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MAX_STEPS = 12, MAX_DOMAIN_RANK = 4, MAX_RESULTS = 6, MAX_INPUTS = 24 };

/// A case is made of parts, each with random numbers of its own, so that leaving one out to shrink
/// a failure changes little else.
typedef enum Part {
  PART_STEP,
  PART_SIZE = PART_STEP + MAX_STEPS,
  PART_RESULT = PART_SIZE + MAX_DOMAIN_RANK,
  PART_DYNAMIC_SIZES = PART_RESULT + MAX_RESULTS,
  PART_INPUT_VIEWS,
  PART_RESULT_VIEWS,
  PART_IN_PLACE,
  PART_INPUT_LAYOUTS,
  PART_RESULT_LAYOUTS,
  PART_FACTS,
  PART_OPTIONS,
  PART_SECOND_CALL,
  PART_PIN,
  PART_COUNT,
  PART_OUTLINE = PART_COUNT, // Never left out.
} Part;

typedef struct Recipe {
  uint64_t seed;
  uint64_t omitted; ///< One bit for each part.
  int64_t maxElements;
  bool differentiates; ///< The case runs the program's backward.
} Recipe;

typedef struct Random {
  uint64_t state;
} Random;

static inline uint64_t randomWord(Random *random) {
  uint64_t word = random->state += UINT64_C(0x9e3779b97f4a7c15);
  word = (word ^ word >> 32) * UINT64_C(0xd6e8feb86659fd93);
  word = (word ^ word >> 32) * UINT64_C(0xd6e8feb86659fd93);
  return word ^ word >> 32;
}

/// From `low` to `high`, both included.
static inline int randomIn(Random *random, int low, int high) {
  return low + (int)(randomWord(random) % (uint64_t)(high - low + 1));
}

static inline bool randomChance(Random *random, int percent) {
  return randomIn(random, 0, 99) < percent;
}

#define RANDOM_OF(random, array) (array)[randomIn(random, 0, COUNT_OF(array) - 1)]

static inline bool recipeHas(const Recipe *recipe, int part) {
  return !(recipe->omitted >> part & 1);
}

static inline Random recipeRandom(const Recipe *recipe, int part) {
  Random random = {recipe->seed * 64 + (uint64_t)part};
  return (Random){randomWord(&random)};
}

#endif
