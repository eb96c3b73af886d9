// A ticket names the launch and the variant's messages, and a kernel adds the assert's index:
//
//   bit 62 ...... 44   43 ...... 16   15 ...... 0
//       message list   launch         assert
//
// Threads that failed together may still be writing when their failure has been taken. Such a late
// write is known by `reported`, and dropped. Launches take the records in turn, so that it does not
// stand in the way of the next launch's failure meanwhile.

#include "runtime/drivers/asserts.h"

#include "lib/support/arena.h"
#include "lib/support/invariant.h"

#include <stdlib.h>
#include <string.h>

enum { RECORDS = 16, LAUNCH_SHIFT = 16, LIST_SHIFT = 44, MOST_LISTS = (1 << 19) - 1 };
enum { ASSERT_MASK = NORM_MAX_ASSERTS - 1, LAUNCH_MASK = (1 << (LIST_SHIFT - LAUNCH_SHIFT)) - 1 };

struct AssertLog {
  AssertLog *next; // these four belong to the list of logs
  const void *driver;
  int ordinal;
  int references;

  NormFailureRecord *_Atomic records; // NULL until a launch has asserts
  pthread_mutex_t lock;               // guards the rest, and the host's writes to the records
  void *ignoredRecord;
  uint64_t launches;
  Arena arena;
  ARRAY(AssertMessages) lists; // copies, since a graph outlives its function
  AssertPause *pauses;
  uint64_t capture; // the latest in which a launch had asserts, its stream, and their record
  NormStream capturedStream;
  NormFailureRecord *capturedRecord;
};

//===-- One log for each GPU -------------------------------------------------------------------===

// A GPU may be opened twice, and a function opens the GPU that holds its tensors. A wait through
// any of these devices must see the failure, so their log can belong only to the process.
static pthread_mutex_t logsLock = PTHREAD_MUTEX_INITIALIZER;
static AssertLog *logs;

static AssertLog *findOrAddLog(const void *driver, int ordinal) {
  for (AssertLog *log = logs; driver && log; log = log->next)
    if (log->driver == driver && log->ordinal == ordinal)
      return log;
  AssertLog *added = malloc(sizeof *added);
  if (!added)
    return NULL;
  *added = (AssertLog){logs, driver, .ordinal = ordinal};
  pthread_mutex_init(&added->lock, NULL);
  logs = added;
  return added;
}

NormStatus assertsOpen(NormDevice *device, const void *driver) {
  pthread_mutex_lock(&logsLock);
  device->asserts = findOrAddLog(driver, device->info.ordinal);
  if (device->asserts)
    device->asserts->references++;
  pthread_mutex_unlock(&logsLock);
  return device->asserts ? normStatusOk() : statusOutOfMemory();
}

static bool dropReference(AssertLog *log) {
  pthread_mutex_lock(&logsLock);
  INVARIANT(log->references > 0);
  bool wasLast = --log->references == 0;
  AssertLog **link = &logs;
  while (*link != log)
    link = &(*link)->next;
  if (wasLast)
    *link = log->next;
  pthread_mutex_unlock(&logsLock);
  return wasLast;
}

void assertsClose(NormDevice *device) {
  AssertLog *log = device->asserts;
  if (!dropReference(log))
    return;
  if (log->records)
    deviceFreeHost(device, log->records);
  normDeviceFree(device, log->ignoredRecord);
  arenaDestroy(&log->arena);
  pthread_mutex_destroy(&log->lock);
  free(log);
}

//===-- Tickets --------------------------------------------------------------------------------===

static NormStatus ensureRecords(NormDevice *device) {
  if (device->asserts->records)
    return normStatusOk();
  void *memory = NULL;
  size_t bytes = RECORDS * sizeof(NormFailureRecord);
  RETURN_IF_FAILED(
      normStatusPrefix(deviceAllocateHost(device, bytes, &memory), "for the program's asserts"));
  device->asserts->records = memset(memory, 0, bytes);
  return normStatusOk();
}

static bool addList(AssertLog *log, const AssertMessages *messages) {
  size_t count = messages->count;
  const char **copies = ARENA_NEW(&log->arena, const char *, count);
  AssertMessages list = {messages->digest, copies, count};
  for (size_t i = 0; copies && i < count; i++) {
    copies[i] = arenaFormat(&log->arena, "%s", messages->items[i]);
    if (!copies[i])
      return false;
  }
  AssertMessages *grown = arenaGrow(&log->arena, log->lists.items, log->lists.count, sizeof list);
  if (!copies || !grown || log->lists.count == MOST_LISTS)
    return false;
  log->lists.items = grown;
  log->lists.items[log->lists.count++] = list;
  return true;
}

// Lists count from 1. It gives 0 if there is no room for one more.
static uint64_t findOrAddList(AssertLog *log, const AssertMessages *messages) {
  for (size_t i = log->lists.count; i > 0; i--)
    if (!memcmp(&log->lists.items[i - 1].digest, &messages->digest, sizeof(Digest)))
      return i;
  return addList(log, messages) ? log->lists.count : 0;
}

// The launch's number wraps around, so it may come to one that was reported.
static NormStatus issueLocked(NormDevice *device, const AssertMessages *messages,
                              NormFailureRecord *record, AssertTicket *out_ticket) {
  INVARIANT(messages->count <= NORM_MAX_ASSERTS);
  AssertLog *log = device->asserts;
  RETURN_IF_FAILED(ensureRecords(device));
  uint64_t list = findOrAddList(log, messages);
  if (!list)
    return statusOutOfMemory();
  do {
    uint64_t launch = ++log->launches & LAUNCH_MASK;
    out_ticket->record = record ? record : &log->records[launch % RECORDS];
    out_ticket->number = list << LIST_SHIFT | launch << LAUNCH_SHIFT;
  } while (__atomic_load_n(&out_ticket->record->reported, __ATOMIC_RELAXED) == out_ticket->number);
  return normStatusOk();
}

// Every replay of a graph has the same tickets, and the host may replay it behind our back. So the
// graph itself forgets which one was reported. That takes as long as a small kernel, so the
// launches that one stream adds to a graph share a record.
NormStatus assertsIssueTicket(NormDevice *device, NormStream stream, uint64_t capture,
                              const AssertMessages *messages, AssertTicket *out_ticket) {
  AssertLog *log = device->asserts;
  pthread_mutex_lock(&log->lock);
  bool follows = capture && capture == log->capture && stream == log->capturedStream;
  NormStatus status =
      issueLocked(device, messages, follows ? log->capturedRecord : NULL, out_ticket);
  if (normStatusIsOk(status) && capture && !follows) {
    log->capturedStream = stream;
    log->capturedRecord = out_ticket->record;
    uint64_t *reported = &out_ticket->record->reported;
    status = device->table.fill(device->self, stream, reported, 0, sizeof *reported);
    log->capture = normStatusIsOk(status) ? capture : 0;
  }
  pthread_mutex_unlock(&log->lock);
  return status;
}

static NormStatus ensureIgnoredRecord(NormDevice *device, NormStream stream) {
  void **record = &device->asserts->ignoredRecord;
  if (*record)
    return normStatusOk();
  RETURN_IF_FAILED(normDeviceAllocate(device, sizeof(NormFailureRecord), record));
  return device->table.fill(device->self, stream, *record, 0, sizeof(NormFailureRecord));
}

NormStatus assertsIssueIgnoredTicket(NormDevice *device, NormStream stream,
                                     AssertTicket *out_ticket) {
  pthread_mutex_lock(&device->asserts->lock);
  NormStatus status = ensureIgnoredRecord(device, stream);
  *out_ticket = (AssertTicket){device->asserts->ignoredRecord, NORM_MAX_ASSERTS};
  pthread_mutex_unlock(&device->asserts->lock);
  return status;
}

//===-- Failures -------------------------------------------------------------------------------===

static bool anyHasFailed(const NormFailureRecord *records) {
  uint64_t any = 0;
  for (int i = 0; i < RECORDS; i++)
    any |= __atomic_load_n(&records[i].failed, __ATOMIC_RELAXED);
  return any != 0;
}

// What a kernel wrote to the record, or 0 if that is nothing new.
static uint64_t takeFrom(NormFailureRecord *record) {
  uint64_t failed = __atomic_load_n(&record->failed, __ATOMIC_ACQUIRE);
  if (!failed)
    return 0;
  uint64_t ticket = failed & ~(uint64_t)ASSERT_MASK;
  bool isNew = __atomic_load_n(&record->reported, __ATOMIC_RELAXED) != ticket;
  __atomic_store_n(&record->reported, ticket, __ATOMIC_SEQ_CST);
  __atomic_store_n(&record->failed, 0, __ATOMIC_SEQ_CST);
  return isNew ? failed : 0;
}

static uint64_t launchesSince(const AssertLog *log, uint64_t failed) {
  return (log->launches - (failed >> LAUNCH_SHIFT)) & LAUNCH_MASK;
}

static uint64_t takeEarliest(AssertLog *log) {
  uint64_t earliest = 0;
  for (int i = 0; i < RECORDS; i++) {
    uint64_t failed = takeFrom(&log->records[i]);
    if (failed && (!earliest || launchesSince(log, failed) > launchesSince(log, earliest)))
      earliest = failed;
  }
  return earliest;
}

static NormStatus describe(const NormDevice *device, uint64_t failed) {
  const AssertLog *log = device->asserts;
  size_t list = (failed >> LIST_SHIFT) - 1;
  size_t index = failed & ASSERT_MASK;
  if (list < log->lists.count && index < log->lists.items[list].count)
    return normStatusCreate(NORM_ASSERT_FAILED, "an assert failed on %s: %s", device->info.name,
                            log->lists.items[list].items[index]);
  return normStatusCreate(NORM_ASSERT_FAILED, "an assert failed on %s: number %zu has no message",
                          device->info.name, index);
}

static bool isPaused(const AssertLog *log) {
  const AssertPause *pause = log->pauses;
  while (pause && !pthread_equal(pause->thread, pthread_self()))
    pause = pause->next;
  return pause != NULL;
}

NormStatus assertsTakeFailure(NormDevice *device) {
  AssertLog *log = device->asserts;
  const NormFailureRecord *records = log->records;
  if (!records || !anyHasFailed(records))
    return normStatusOk();
  pthread_mutex_lock(&log->lock);
  uint64_t failed = isPaused(log) ? 0 : takeEarliest(log);
  NormStatus status = failed ? describe(device, failed) : normStatusOk();
  pthread_mutex_unlock(&log->lock);
  return status;
}

void assertsPause(NormDevice *device, AssertPause *pause) {
  AssertLog *log = device->asserts;
  pthread_mutex_lock(&log->lock);
  *pause = (AssertPause){log->pauses, pthread_self()};
  log->pauses = pause;
  pthread_mutex_unlock(&log->lock);
}

void assertsResume(NormDevice *device, const AssertPause *pause) {
  AssertLog *log = device->asserts;
  pthread_mutex_lock(&log->lock);
  AssertPause **link = &log->pauses;
  while (*link && *link != pause)
    link = &(*link)->next;
  if (*link)
    *link = pause->next;
  pthread_mutex_unlock(&log->lock);
}
