// The operations that each lane does on its own. A lane's value is 64 bits: an integer is zero
// extended, and a float is its bits.
#ifndef NORM_CHECK_SIM_LANEWISE_H
#define NORM_CHECK_SIM_LANEWISE_H

#include <stdint.h>

/// What stands for poison and for a result that the hardware leaves undefined. It is a NaN in
/// every float type of 16 bits or more, and a wild index.
#define SIM_GARBAGE UINT64_C(0x7ff97ff97ff97ff9)

/// Lanes in one call of a LaneFunction.
enum { LANE_GROUP = 32 };

/// Operands past the operation's own are read and ignored.
typedef void LaneFunction(uint64_t *restrict out, const uint64_t *first, const uint64_t *second,
                          const uint64_t *third, uint64_t detail);

typedef enum LaneOp {
#define LANE_OP(name, arity, expression) LANE_##name,
#include "lib/check/sim/lanewise.def"
  LANE_OP_COUNT
} LaneOp;

typedef struct LaneOpInfo {
  LaneFunction *function;
  LaneFunction *single; ///< The f32 form of an operation on f64, or NULL.
  int arity;
} LaneOpInfo;

const LaneOpInfo *laneOpInfo(LaneOp op);

/// Runs a function for a single lane.
uint64_t laneApply(LaneFunction *function, uint64_t a, uint64_t b, uint64_t c, uint64_t detail);

/// The float types of 16 bits or fewer. One is the `detail` of LANE_WIDEN and the two narrowings.
typedef enum SmallFloat {
  SMALL_F16,
  SMALL_BF16,
  SMALL_E4M3FN,
  SMALL_E5M2,
  SMALL_E4M3FNUZ,
  SMALL_E5M2FNUZ,
  SMALL_E2M1,
} SmallFloat;

static inline uint64_t lowBits(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline int64_t signExtend(uint64_t value, uint64_t bits) {
  return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

#endif
