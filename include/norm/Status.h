// The one way in which every norm function reports failure.
#ifndef NORM_STATUS_H
#define NORM_STATUS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NORM_EXPORT __attribute__((visibility("default")))
#define NORM_MUST_USE __attribute__((warn_unused_result))

/// Values never change; later versions may add more.
typedef enum NormStatusCode {
  NORM_OK = 0,
  NORM_INVALID_ARGUMENT = 1, ///< The call's arguments or options are wrong.
  NORM_INVALID_PROGRAM = 2,  ///< The program does not parse, verify or compile.
  NORM_UNAVAILABLE = 3,      ///< No such driver, device, tool or feature here.
  NORM_OUT_OF_MEMORY = 4,    ///< On the host or on the device.
  NORM_DEVICE_ERROR = 5,     ///< The driver failed, or the simulator found a fault.
  NORM_IO_ERROR = 6,         ///< A file could not be read or written.
  NORM_DAMAGED_DATA = 7,     ///< Stored data is cut short, corrupt or from a newer version.
  NORM_CHECK_FAILED = 8,     ///< A result differs from the reference.
  NORM_INTERNAL = 9,         ///< A fault in norm itself.
  NORM_DOES_NOT_FIT = 10,    ///< The schedule or kernel needs more than the target has.
  NORM_ASSERT_FAILED = 11,   ///< The data of an earlier launch broke one of its program's asserts.
} NormStatusCode;

/// Success, or an owned error. Pass a failure on, or give it to normStatusDestroy.
typedef struct NormStatus {
  struct NormError *error;
} NormStatus;

static inline NormStatus normStatusOk(void) {
  NormStatus status = {0};
  return status;
}

static inline bool normStatusIsOk(NormStatus status) {
  return !status.error;
}

/// Makes a failure from a printf format.
NORM_EXPORT NORM_MUST_USE __attribute__((format(printf, 2, 3))) NormStatus
normStatusCreate(NormStatusCode code, const char *format, ...);

/// Consumes `status` and returns it with "<prefix>: " before its message. Success stays success.
NORM_EXPORT NORM_MUST_USE __attribute__((format(printf, 2, 3))) NormStatus
normStatusPrefix(NormStatus status, const char *format, ...);

NORM_EXPORT NormStatusCode normStatusGetCode(NormStatus status);

/// The message, which lives as long as `status`; empty for success.
NORM_EXPORT const char *normStatusGetMessage(NormStatus status);

/// Frees a failure; does nothing for success.
NORM_EXPORT void normStatusDestroy(NormStatus status);

#ifdef __cplusplus
}
#endif

#endif
