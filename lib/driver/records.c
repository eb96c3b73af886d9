// Tuning records are the user's data, so they outlive the build that made them. A record is found
// by its function's name, signature and target and by its guard. The last line of its reason, which
// exports carry too, narrows that:
//
//   record 1: source DIGEST, function DIGEST, options DIGEST, 132 processors
//
// Those of version 0.1.0 have no such line. What the digests cover must never change.
#include "lib/driver/jit.h"

#include "lib/abi/schedule.h"
#include "lib/driver/options.h"
#include "lib/driver/search.h"
#include "lib/frontend/source/function.h"
#include "runtime/cache/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_START "\nrecord 1: "

typedef struct Label {
  Digest source;   // Of its bytes.
  Digest function; // Of its text as MLIR prints it, with no comment and no path.
  Digest options;
  int64_t processors;
} Label;

static Digest takeDigest(Text *text) {
  Digest digest = digestSha256(text->data, text->length);
  textDestroy(text);
  return digest;
}

// The printed text has only one choice of a template's parameters, so it cannot stand for that.
static Digest digestFunction(const NormProgram *program) {
  Unit unit;
  MlirOperation function = noOp;
  NormStatus status = programOpen(program, &unit, &function);
  Digest digest = programDigestSource(&program->source);
  if (normStatusIsOk(status) && !program->source.template) {
    Text text = {0};
    functionIsolate(function);
    mlirOperationPrint(unit.module, irAppendToText, &text);
    digest = takeDigest(&text);
  }
  normStatusDestroy(status);
  unitDestroy(&unit);
  return digest;
}

// Those that narrow a search.
static Digest digestOptions(const Jit *jit) {
  const NormCompileOptions *options = &jit->options;
  Text text = {0};
  textAppend(&text, "%s\n%" PRId64 " %d %d\n", options->schedule ? options->schedule : "",
             options->maxLocalMemory, options->batchInvariant, options->dependentLaunch);
  for (size_t i = 0; i < jit->tune.candidateCount; i++)
    textAppend(&text, "%s\n", jit->tune.candidates[i]);
  return takeDigest(&text);
}

static bool readLabel(const NormVariantInfo *record, Label *out_label) {
  const char *start = strstr(record->reason, LABEL_START);
  int length = 0;
  if (start)
    (void)sscanf(start, LABEL_START "source %32[^,], function %32[^,], options %32[^,], %n",
                 out_label->source.digits, out_label->function.digits, out_label->options.digits,
                 &length);
  out_label->processors = length ? strtoll(start + length, NULL, 10) : 0;
  return length > 0;
}

// Replaces `executable`. Of `reason`, it takes the first line.
static NormStatus label(const Jit *jit, const NormCompileOptions *options, NormVariantInfo info,
                        NormExecutable **executable) {
  Text reason = {0};
  textAppend(&reason,
             "%.*s" LABEL_START "source %s, function %s, options %s, %" PRId64 " processors",
             (int)strcspn(info.reason, "\n"), info.reason,
             programDigestSource(&jit->program->source).digits, digestFunction(jit->program).digits,
             digestOptions(jit).digits, options->processors);
  info.reason = textString(&reason);
  info.tuned = true;
  NormExecutable *old = *executable;
  *executable = NULL;
  NormStatus status =
      reason.failed ? statusOutOfMemory() : executableRelabel(old, &info, executable);
  normExecutableRelease(old);
  textDestroy(&reason);
  return status;
}

NormStatus recordLabel(const Jit *jit, const NormCompileOptions *options, NormExecutable **winner) {
  return label(jit, options, *normExecutableGetVariant(*winner, 0), winner);
}

//===-- Which records apply --------------------------------------------------------------------===

typedef struct Shelf {
  const Jit *jit;
  const NormCompileOptions *options;
  NormBundle *records;
  Digest function; // Empty until it is needed, since it takes a parse.
} Shelf;

static bool isSame(Digest a, Digest b) {
  return !strcmp(a.digits, b.digits);
}

static bool isOurs(Shelf *shelf, const Label *theirs) {
  const NormProgram *program = shelf->jit->program;
  int64_t processors = shelf->options->processors;
  if (!isSame(theirs->options, digestOptions(shelf->jit)) ||
      (processors && theirs->processors != processors))
    return false;
  if (isSame(theirs->source, programDigestSource(&program->source)))
    return true;
  if (!*shelf->function.digits)
    shelf->function = digestFunction(program);
  return isSame(theirs->function, shelf->function);
}

static bool parse(const char *text, ScheduleList *out_list) {
  return statusSucceeds(scheduleParse(text ? text : "", text ? strlen(text) : 0, out_list));
}

static bool followsPins(const NormProgram *program, const char *schedule, const char *pins) {
  if (programHasParameters(program)) {
    const Template *template = program->source.template;
    TemplatePins places;
    int choice = 0;
    return statusSucceeds(templateChoose(template, schedule, &choice)) &&
           statusSucceeds(templateParsePins(template, pins, &places)) &&
           templateNextChoice(template, &places, choice) == choice;
  }
  ScheduleList full, partial;
  return parse(schedule, &full) && parse(pins && *pins ? pins : program->pins, &partial) &&
         scheduleListFollows(&full, &partial);
}

// A record with no label may come from a search with other pins or candidates.
static bool couldBeChosen(const Jit *jit, const char *schedule) {
  for (size_t i = 0; i < jit->tune.candidateCount; i++)
    if (followsPins(jit->program, schedule, jit->tune.candidates[i]))
      return true;
  return !jit->tune.candidateCount && followsPins(jit->program, schedule, jit->options.schedule);
}

// Only a kernel with no reduction is `split` with no count.
static bool reduces(const Schedule *schedule) {
  return schedule->kind != SCHEDULE_SPLIT || schedule->split;
}

// Appends the schedule to compile, or returns false if the record does not apply. In
// batch-invariant mode nothing that reduces was ever searched for, and this build's rule holds.
static bool readSchedule(Shelf *shelf, const NormVariantInfo *record, Text *out_schedule) {
  const Jit *jit = shelf->jit;
  Label theirs;
  bool hasLabel = readLabel(record, &theirs);
  if (hasLabel ? !isOurs(shelf, &theirs) : !couldBeChosen(jit, record->schedule))
    return false;
  ScheduleList list;
  if (!jit->options.batchInvariant || !jit->program->isRowProgram ||
      programIsPinned(jit->program, &jit->options) || !parse(record->schedule, &list)) {
    textAppend(out_schedule, "%s", record->schedule);
    return true;
  }
  bool anyReduces = false;
  for (size_t i = 0; i < list.count; i++)
    anyReduces |= reduces(&list.items[i]);
  textAppend(out_schedule, "%s", anyReduces ? "" : record->schedule);
  return hasLabel || !anyReduces;
}

static int hasNoLabel(const NormExecutable *record) {
  Label unused;
  return !readLabel(normExecutableGetVariant(record, 0), &unused);
}

// Gives `use` each record that applies until it sets `done`: first those that name the program.
static NormStatus visitRecords(Shelf *shelf,
                               NormStatus (*use)(Shelf *, const NormVariantInfo *,
                                                 const char *schedule, void *userData),
                               void *userData, NormExecutable *const *done) {
  size_t count = shelf->records->count;
  NormStatus status = normStatusOk();
  for (size_t i = 0; i < 2 * count && normStatusIsOk(status) && !(done && *done); i++) {
    const NormExecutable *entry = shelf->records->executables[i % count];
    const NormVariantInfo *record = normExecutableGetVariant(entry, 0);
    Text schedule = {0};
    if (hasNoLabel(entry) == (i >= count) && readSchedule(shelf, record, &schedule))
      status = use(shelf, record, textString(&schedule), userData);
    textDestroy(&schedule);
  }
  return status;
}

static NormStatus openShelf(Shelf *shelf, const NormCompileRequest *request) {
  const NormCompileOptions *options = shelf->options;
  RecordQuery query = {.interface = shelf->jit->program->interface,
                       .target = options->target ? options->target
                                                 : optionsDefaultChip(NORM_EMIT_NONE)->name,
                       .simulated = options->simulate,
                       .call = request};
  RETURN_IF_FAILED(normBundleCreate(&shelf->records));
  return cacheListRecords(options->cache, &query, shelf->records);
}

//===-- For one call ---------------------------------------------------------------------------===

typedef struct Recall {
  const NormCompileRequest *request;
  NormExecutable *found;
} Recall;

static Digest misfitNoteName(const NormVariantInfo *record) {
  Text text = {0};
  textAppend(&text, "misfit %s %s", record->target, record->schedule);
  for (size_t i = 0; i < record->guardCount; i++)
    textAppend(&text, "\n%s", record->guards[i]);
  return takeDigest(&text);
}

// The record itself stays, since it may be that of another program with this name.
static NormStatus drop(const Jit *jit, const NormVariantInfo *record, NormStatus cause) {
  NormStatusCode code = normStatusGetCode(cause);
  if (code == NORM_DEVICE_ERROR || code == NORM_ASSERT_FAILED)
    return cause;
  if (code == NORM_DOES_NOT_FIT || (code == NORM_CHECK_FAILED && !jit->tune.check))
    cacheWriteNote(jit->options.cache, jit->key.digits, DIGEST_DIGITS, misfitNoteName(record),
                   normStatusGetMessage(cause));
  normStatusDestroy(cause);
  return normStatusOk();
}

// The compiler completes a schedule that was made for kernels of another sort, but that is no use.
static NormStatus checkSameSort(const NormVariantInfo *record, NormExecutable **compiled) {
  ScheduleList theirs, ours;
  if (!parse(record->schedule, &theirs) ||
      !parse(normExecutableGetVariant(*compiled, 0)->schedule, &ours))
    return normStatusOk();
  bool isSameSort = theirs.count == ours.count;
  for (size_t i = 0; isSameSort && i < ours.count; i++)
    isSameSort = reduces(&theirs.items[i]) == reduces(&ours.items[i]) &&
                 !theirs.items[i].blocks == !ours.items[i].blocks;
  if (isSameSort)
    return normStatusOk();
  normExecutableRelease(*compiled);
  *compiled = NULL;
  return normStatusCreate(NORM_DOES_NOT_FIT, "the record is of other kernels");
}

static NormStatus tryRecord(Shelf *shelf, const NormVariantInfo *record, const char *schedule,
                            void *data) {
  const Jit *jit = shelf->jit;
  Recall *recall = data;
  char *misfit =
      cacheReadNote(jit->options.cache, jit->key.digits, DIGEST_DIGITS, misfitNoteName(record));
  bool wasDropped = misfit != NULL;
  free(misfit);
  if (wasDropped)
    return normStatusOk();
  if (recall->request->capturing)
    return normStatusCreate(NORM_UNAVAILABLE, "a record cannot be checked during a capture");
  NormStatus status = searchConfirm(jit->program, shelf->options, recall->request, jit->key.digits,
                                    schedule, &recall->found);
  if (normStatusIsOk(status))
    status = checkSameSort(record, &recall->found);
  if (!normStatusIsOk(status))
    return drop(jit, record, status);
  NormVariantInfo info = *normExecutableGetVariant(recall->found, 0);
  info.reason = record->reason;
  return label(jit, shelf->options, info, &recall->found);
}

NormStatus recordsRecall(const Jit *jit, const NormCompileOptions *options,
                         const NormCompileRequest *request, NormExecutable **out_executable) {
  Shelf shelf = {.jit = jit, .options = options};
  Recall recall = {.request = request};
  NormStatus status = normStatusOk();
  // A cache that cannot be read must not fail the call.
  if (statusSucceeds(openShelf(&shelf, request)))
    status = visitRecords(&shelf, tryRecord, &recall, &recall.found);
  normBundleDestroy(shelf.records);
  *out_executable = recall.found;
  return status;
}

//===-- For a bundle ---------------------------------------------------------------------------===

static bool hasGuard(const NormVariantInfo *variant, const char *guard) {
  for (size_t i = 0; i < variant->guardCount; i++)
    if (!strcmp(variant->guards[i], guard))
      return true;
  return false;
}

static bool hasAllGuards(const NormVariantInfo *variant, const NormVariantInfo *of) {
  for (size_t i = 0; i < of->guardCount; i++)
    if (!hasGuard(variant, of->guards[i]))
      return false;
  return true;
}

static bool isServed(const NormExecutable *executable, const NormVariantInfo *record) {
  for (size_t i = 0; i < normExecutableGetVariantCount(executable); i++)
    if (hasAllGuards(record, normExecutableGetVariant(executable, i)))
      return true;
  return false;
}

// A tile kernel whose own guard is not in the record is another kernel than the one that was tuned.
static NormStatus appendCompiled(Shelf *shelf, const NormVariantInfo *record,
                                 NormExecutable **compiled, NormExecutable *executable) {
  NormVariantInfo info = *normExecutableGetVariant(*compiled, 0);
  if (!hasAllGuards(record, &info))
    return normStatusOk();
  info.guards = record->guards;
  info.guardCount = record->guardCount;
  info.reason = record->reason;
  RETURN_IF_FAILED(label(shelf->jit, shelf->options, info, compiled));
  return normExecutableAppend(executable, *compiled);
}

static NormStatus appendRecord(Shelf *shelf, const NormVariantInfo *record, const char *schedule,
                               void *executable) {
  // A kernel whose order of sums holds for only some rows would break batch invariance.
  bool fixesOrder = !*schedule && *record->schedule;
  if (fixesOrder || isServed(executable, record))
    return normStatusOk();
  NormCompileOptions options = *shelf->options;
  options.schedule = *schedule ? schedule : options.schedule;
  Subject subject = {.guards = record->guards, .guardCount = record->guardCount};
  NormExecutable *compiled = NULL;
  NormStatus status = programCompile(shelf->jit->program, &options, &subject, &compiled);
  if (normStatusIsOk(status))
    status = checkSameSort(record, &compiled);
  if (statusCatch(status, NORM_DOES_NOT_FIT))
    return normStatusOk();
  if (normStatusIsOk(status))
    status = appendCompiled(shelf, record, &compiled, executable);
  normExecutableRelease(compiled);
  return status;
}

NormStatus recordsAppendAll(const Jit *jit, NormExecutable *executable) {
  Shelf shelf = {.jit = jit, .options = &jit->options};
  NormStatus status = openShelf(&shelf, NULL);
  if (normStatusIsOk(status))
    status = visitRecords(&shelf, appendRecord, executable, NULL);
  normBundleDestroy(shelf.records);
  return status;
}
