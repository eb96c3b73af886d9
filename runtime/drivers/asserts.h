// How an assert that fails in a kernel reaches the caller. A launch is given a NormFailureRecord in
// host memory and a ticket. Its kernels write the ticket there, and later calls look for it.
#ifndef NORM_RUNTIME_DRIVERS_ASSERTS_H
#define NORM_RUNTIME_DRIVERS_ASSERTS_H

#include "lib/support/digest.h"
#include "runtime/drivers/device.h"

/// The messages of a variant's asserts, by number. Equal lists have equal digests.
typedef struct AssertMessages {
  Digest digest;
  const char *const *items;
  size_t count;
} AssertMessages;

/// What a launch passes to kernels that have asserts.
typedef struct AssertTicket {
  NormFailureRecord *record;
  uint64_t number;
} AssertTicket;

/// Gives the device a log. Devices with the same `driver` and ordinal are one GPU and share a log;
/// with NULL it is the device's alone.
NORM_MUST_USE NormStatus assertsOpen(NormDevice *device, const void *driver);
void assertsClose(NormDevice *device);

/// Call it just before the variant's kernels are queued on the stream.
NORM_MUST_USE NormStatus assertsIssueTicket(NormDevice *device, NormStream stream, uint64_t capture,
                                            const AssertMessages *messages,
                                            AssertTicket *out_ticket);

/// For the runtime's own runs: a record that the host never reads. It lies in the device's memory,
/// so that failing costs the kernels little time.
NORM_MUST_USE NormStatus assertsIssueIgnoredTicket(NormDevice *device, NormStream stream,
                                                   AssertTicket *out_ticket);

/// The earliest failure since the last one that was taken, or success. It never waits.
NORM_MUST_USE NormStatus assertsTakeFailure(NormDevice *device);

/// While the runtime times or tunes, the calls that it makes must leave the caller's failure alone.
typedef struct AssertPause {
  struct AssertPause *next;
  pthread_t thread;
} AssertPause;

/// Between these two, the calling thread takes no failure. Resuming without a pause does nothing.
void assertsPause(NormDevice *device, AssertPause *pause);
void assertsResume(NormDevice *device, const AssertPause *pause);

#endif
