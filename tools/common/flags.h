// Command-line flags, described by tables that also give the help text.
#ifndef NORM_TOOLS_COMMON_FLAGS_H
#define NORM_TOOLS_COMMON_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Words borrowed from the command line, in the order given.
typedef struct {
  const char **items;
  int count;
} WordList;

void wordListAppend(WordList *list, const char *word);
void wordListFree(WordList *list);

// One flag. Exactly one of the three destinations is set.
typedef struct {
  const char *name;      // without dashes; null ends a table
  const char *valueName; // null for a switch
  const char *help;
  bool *isSet;        // a switch
  const char **value; // may be given once
  WordList *values;   // may be repeated
} Flag;

// Reads `--name value`, `--name=value` and the same with one dash, for the flags of `tables`,
// which ends with null. Every other word is appended to `rest`, as is all that follows `--`.
void flagsParse(const Flag *const *tables, int argc, char **argv, WordList *rest);

// Removes a `--` from `rest`, and fails on a word before it that looks like a flag, listing the
// valid ones.
void flagsRefuseUnknown(const Flag *const *tables, WordList *rest);

// The flags' names, separated by commas. The caller frees the text.
char *flagsList(const Flag *const *tables);

void flagsPrintHelp(const Flag *const *tables);

// The value of `--flag text`, which must be an integer of at least `minimum`.
int64_t flagsParseInteger(const char *flag, const char *text, int64_t minimum);

// Reads a decimal integer at `*cursor` and moves past it. False if there is none, or it overflows.
bool flagsScanInteger(const char **cursor, int64_t *out_value);

#endif
