#include "tools/common/flags.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/tool.h"

void wordListAppend(WordList *list, const char *word) {
  list->items = toolResize(list->items, (size_t)list->count + 1, sizeof *list->items);
  list->items[list->count++] = word;
}

void wordListFree(WordList *list) {
  free(list->items);
  *list = (WordList){0};
}

static bool looksLikeFlag(const char *word) {
  return word[0] == '-' && word[1] != '\0';
}

static const Flag *findFlag(const Flag *const *tables, const char *word) {
  if (!looksLikeFlag(word))
    return NULL;
  const char *name = word + (word[1] == '-' ? 2 : 1);
  size_t length = strcspn(name, "=");
  for (; *tables; tables++)
    for (const Flag *flag = *tables; flag->name; flag++)
      if (strlen(flag->name) == length && memcmp(flag->name, name, length) == 0)
        return flag;
  return NULL;
}

static void storeValue(const Flag *flag, const char *value) {
  if (flag->values)
    wordListAppend(flag->values, value);
  else if (*flag->value)
    toolFail("--%s is given twice: '%s' and '%s'", flag->name, *flag->value, value);
  else
    *flag->value = value;
}

// Returns the number of words that the flag takes up.
static int readFlag(const Flag *flag, int wordCount, char **words) {
  const char *equals = strchr(words[0], '=');
  if (flag->isSet) {
    if (equals)
      toolFail("--%s takes no value", flag->name);
    *flag->isSet = true;
    return 1;
  }
  if (!equals && (wordCount < 2 || strncmp(words[1], "--", 2) == 0))
    toolFail("--%s needs a value: %s", flag->name, flag->valueName);
  storeValue(flag, equals ? equals + 1 : words[1]);
  return equals ? 1 : 2;
}

void flagsParse(const Flag *const *tables, int argc, char **argv, WordList *rest) {
  bool flagsEnded = false;
  for (int i = 1; i < argc;) {
    flagsEnded = flagsEnded || strcmp(argv[i], "--") == 0;
    const Flag *flag = flagsEnded ? NULL : findFlag(tables, argv[i]);
    if (flag)
      i += readFlag(flag, argc - i, argv + i);
    else
      wordListAppend(rest, argv[i++]);
  }
}

char *flagsList(const Flag *const *tables) {
  char *names = NULL;
  for (; *tables; tables++) {
    for (const Flag *flag = *tables; flag->name; flag++) {
      char spelling[64];
      snprintf(spelling, sizeof spelling, "--%s", flag->name);
      toolAppendToList(&names, spelling);
    }
  }
  return names;
}

void flagsRefuseUnknown(const Flag *const *tables, WordList *rest) {
  for (int i = 0; i < rest->count; i++) {
    if (strcmp(rest->items[i], "--") == 0) {
      rest->count--;
      memmove(rest->items + i, rest->items + i + 1, (size_t)(rest->count - i) * sizeof(char *));
      return;
    }
    if (looksLikeFlag(rest->items[i]))
      toolFail("unknown flag '%s'; the flags are %s", rest->items[i], flagsList(tables));
  }
}

void flagsPrintHelp(const Flag *const *tables) {
  for (; *tables; tables++) {
    for (const Flag *flag = *tables; flag->name; flag++) {
      char spelling[64];
      snprintf(spelling, sizeof spelling, "--%s %s", flag->name,
               flag->valueName ? flag->valueName : "");
      printf("  %-28s %s\n", spelling, flag->help);
    }
  }
}

bool flagsScanInteger(const char **cursor, int64_t *out_value) {
  const char *digits = *cursor + (**cursor == '-');
  if (!isdigit((unsigned char)*digits))
    return false;
  char *end = NULL;
  errno = 0;
  *out_value = strtoll(*cursor, &end, 10);
  *cursor = end;
  return errno == 0;
}

int64_t flagsParseInteger(const char *flag, const char *text, int64_t minimum) {
  const char *cursor = text;
  int64_t value = 0;
  if (!flagsScanInteger(&cursor, &value) || *cursor || value < minimum)
    toolFail("--%s takes an integer of at least %" PRId64 ", not '%s'", flag, minimum, text);
  return value;
}
