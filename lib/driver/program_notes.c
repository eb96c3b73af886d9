// What a program learns from parsing, kept in the cache so that the next process need not parse.
// The note has one item a line: three numbers, the name, the signature, the pins, the requirements.
#include "lib/driver/program.h"

#include "runtime/cache/cache.h"

#include <stdlib.h>
#include <string.h>

extern const char buildId[];

Digest programDigestSource(const Source *source) {
  const char *text = source->template ? source->template->text : source->bytes;
  return digestSha256(text, source->template ? strlen(text) : source->size);
}

Digest programIdentify(const Source *source) {
  Text both = {0};
  textAppend(&both, "%s %s", buildId, programDigestSource(source).digits);
  Digest digest = digestSha256(both.data, both.length);
  textDestroy(&both);
  return digest;
}

static Digest noteName(const char *function) {
  return digestSha256(function ? function : "", function ? strlen(function) + 1 : 0);
}

static bool appendLine(Text *note, const char *line) {
  textAppend(note, "\n%s", line);
  return !strchr(line, '\n');
}

void programWriteNote(const NormProgram *program, NormCache *cache, const char *function) {
  const NormExecutable *interface = program->interface;
  Text note = {0};
  textAppend(&note, "%d\n%d\n%d", program->isRowProgram, program->hasReference,
             program->source.choice);
  bool isWhole = appendLine(&note, normExecutableGetName(interface)) &&
                 appendLine(&note, normSignatureGetText(normProgramGetSignature(program))) &&
                 appendLine(&note, program->pins);
  for (size_t i = 0; isWhole && normExecutableGetRequirement(interface, i); i++)
    isWhole = appendLine(&note, normExecutableGetRequirement(interface, i));
  if (isWhole && !note.failed)
    cacheWriteNote(cache, program->identity.digits, DIGEST_DIGITS, noteName(function), note.data);
  textDestroy(&note);
}

enum { IS_ROW_PROGRAM, HAS_REFERENCE, CHOICE, NAME, SIGNATURE, PINS, FIXED_LINES };

static NormStatus parseNote(NormProgram *program, char *rest) {
  const char *lines[FIXED_LINES];
  for (int i = 0; i < FIXED_LINES; i++)
    if (!(lines[i] = strsep(&rest, "\n")))
      return normStatusCreate(NORM_DAMAGED_DATA, "the note is cut short");
  program->isRowProgram = *lines[IS_ROW_PROGRAM] == '1';
  program->hasReference = *lines[HAS_REFERENCE] == '1';
  RETURN_IF_FAILED(normExecutableCreate(lines[NAME], lines[SIGNATURE], &program->interface));
  while (rest)
    RETURN_IF_FAILED(normExecutableAddRequirement(program->interface, strsep(&rest, "\n")));
  if (program->source.template)
    RETURN_IF_FAILED(sourceExpand(&program->source, (int)strtol(lines[CHOICE], NULL, 10)));
  program->pins = strdup(lines[PINS]);
  return program->pins ? normStatusOk() : statusOutOfMemory();
}

bool programReadNote(NormProgram *program, NormCache *cache, const char *function) {
  char *note = cacheReadNote(cache, program->identity.digits, DIGEST_DIGITS, noteName(function));
  if (note)
    normStatusDestroy(parseNote(program, note));
  free(note);
  if (program->pins)
    return true;
  normExecutableRelease(program->interface);
  program->interface = NULL;
  return false;
}
