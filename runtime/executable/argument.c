#include "runtime/executable/argument.h"

#include "lib/abi/element.h"
#include "lib/support/integer.h"

#include <math.h>
#include <string.h>

bool argumentPack(NormArgument *tensor) {
  int64_t stride = 1;
  bool overflow = false;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    tensor->strides[d] = stride;
    overflow |= __builtin_mul_overflow(stride, maxInt(tensor->sizes[d], 1), &stride);
  }
  return !overflow;
}

// A rank that is out of range is kept, so that the launch can report it.
NormArgument normArgumentTensor(void *data, NormElementType element, int rank, const int64_t *sizes,
                                const int64_t *strides) {
  NormArgument tensor = {.element = element, .rank = rank, .data = data};
  if (rank <= 0 || rank > NORM_MAX_RANK)
    return tensor;
  memcpy(tensor.sizes, sizes, (size_t)rank * sizeof *sizes);
  if (strides)
    memcpy(tensor.strides, strides, (size_t)rank * sizeof *strides);
  else
    argumentPack(&tensor);
  return tensor;
}

NormArgument normArgumentReal(double value) {
  return (NormArgument){.element = NORM_F64, .rank = NORM_RANK_SCALAR, .real = value};
}

NormArgument normArgumentInteger(int64_t value) {
  return (NormArgument){.element = NORM_I64, .rank = NORM_RANK_SCALAR, .integer = value};
}

int64_t normArgumentGetElementCount(const NormArgument *tensor) {
  if (tensor->rank > NORM_MAX_RANK)
    return -1;
  int64_t count = 1;
  bool overflow = false;
  bool empty = false;
  for (int d = 0; d < tensor->rank; d++) {
    if (tensor->sizes[d] < 0)
      return -1;
    empty |= tensor->sizes[d] == 0;
    overflow |= __builtin_mul_overflow(count, tensor->sizes[d], &count);
  }
  return overflow && !empty ? -1 : count;
}

int64_t normArgumentGetSpanBytes(const NormArgument *tensor) {
  int64_t count = tensor->rank < 0 ? 0 : normArgumentGetElementCount(tensor);
  if (count <= 0)
    return count;
  int64_t span = 1;
  for (int d = 0; d < tensor->rank; d++) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(tensor->sizes[d] - 1, tensor->strides[d], &reach) || reach < 0 ||
        __builtin_add_overflow(span, reach, &span))
      return -1;
  }
  return bytesOfElements(elementSizeOf(tensor->element), span);
}

typedef struct FloatFormat {
  int mantissaBits;
  int bias;
  uint64_t sign;
  uint64_t largest; // infinity, where there is one
  uint64_t nan;
} FloatFormat;

static const FloatFormat narrowFormats[] = {
    [NORM_F16] = {10, 15, 0x8000, 0x7c00, 0x7e00}, [NORM_BF16] = {7, 127, 0x8000, 0x7f80, 0x7fc0},
    [NORM_F8E4M3FN] = {3, 7, 0x80, 0x7e, 0x7f},    [NORM_F8E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0x80},
    [NORM_F8E5M2] = {2, 15, 0x80, 0x7c, 0x7e},     [NORM_F4E2M1FN] = {1, 1, 0x8, 0x7, 0x7},
};

// A mantissa that rounds up to the next power of two carries into the exponent by itself.
static uint64_t encodeNarrow(const FloatFormat *format, double value) {
  if (isnan(value))
    return format->nan;
  double magnitude = fmin(fabs(value), 0x1p200);
  int exponent = (int)maxInt(magnitude > 0 ? ilogb(magnitude) : -format->bias, 1 - format->bias);
  uint64_t mantissa = (uint64_t)nearbyint(ldexp(magnitude, format->mantissaBits - exponent));
  uint64_t bits = ((uint64_t)(exponent + format->bias - 1) << format->mantissaBits) + mantissa;
  if (bits > format->largest)
    bits = format->largest;
  bool lacksNegativeZero = format->nan == format->sign;
  return signbit(value) && (bits || !lacksNegativeZero) ? bits | format->sign : bits;
}

// The exponent of the magnitude, as arith.truncf takes it.
static uint64_t encodeExponent(double value) {
  return isnan(value) ? 0xff : (uint64_t)(ilogb(fmin(fmax(fabs(value), 0x1p-127), 0x1p127)) + 127);
}

uint64_t argumentEncodeReal(NormElementType type, double value) {
  if (type == NORM_F8E8M0FNU)
    return encodeExponent(value);
  if (type == NORM_F32) {
    float single = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    return bits;
  }
  if (type != NORM_F64)
    return encodeNarrow(&narrowFormats[type], value);
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
