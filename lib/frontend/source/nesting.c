#include "lib/frontend/source/nesting.h"

#include "lib/support/arena.h"
#include "lib/support/integer.h"
#include "lib/support/map.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define INVALID(...) normStatusCreate(NORM_INVALID_PROGRAM, __VA_ARGS__)

enum {
  MAX_NESTING = 128,
  MAX_ALIAS_NESTING = 1024, // A location has two brackets for each frame of its call stack.
  MAX_ALIAS_BYTES = 16 << 20,
  MAX_AFFINE_BYTES = 2048,
  MAX_RESULT_NUMBER = 65535, // The parser makes room for that many before it looks at the op.
};

// What an alias stands for, with the aliases in it written out.
typedef struct Alias {
  int64_t depth;
  int64_t ownBytes;
  int64_t borrowedBytes;
} Alias;

typedef struct Scanner {
  Arena arena;
  Map aliases;     // by a hash of the name
  Alias *defining; // while within a definition
  const char *at;
  char open[MAX_NESTING];
  int depth;
  const char *affine; // where the affine map or set that is open starts
  int affineDepth;
} Scanner;

// Returns the last character of the string or comment that starts at `c`, or else `c`.
static const char *skipStringOrComment(const char *c) {
  if (c[0] == '/' && c[1] == '/')
    return c + strcspn(c, "\n\r") - 1;
  if (*c != '"')
    return c;
  while (c[1] && c[1] != '"' && c[1] != '\n')
    c += c[1] == '\\' && c[2] ? 2 : 1;
  return c[1] ? c + 1 : c;
}

static bool isInName(char c) {
  return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '.';
}

// At the # or ! of an alias, or of anything else that starts so.
static NormStatus scanAlias(Scanner *s) {
  uintptr_t hash = (unsigned char)*s->at;
  const char *end = s->at + 1;
  for (; isInName(*end); end++)
    hash = (hash ^ (unsigned char)*end) * UINT64_C(0x100000001b3);
  const void *key = (const void *)(hash << 1 | 1); // NOLINT(performance-no-int-to-ptr)
  if (s->depth == 0 && end[strspn(end, " \t\r\n")] == '=') {
    s->defining = ARENA_NEW(&s->arena, Alias, 1);
    mapSet(&s->arena, &s->aliases, key, s->defining);
    return normStatusOk();
  }
  const Alias *used = s->defining ? mapGet(&s->aliases, key) : NULL;
  if (!used)
    return normStatusOk();
  s->defining->depth = maxInt(s->defining->depth, s->depth + used->depth);
  s->defining->borrowedBytes += used->ownBytes + used->borrowedBytes;
  if (s->defining->depth > MAX_ALIAS_NESTING)
    return INVALID("through its aliases, this is nested more than %d deep", MAX_ALIAS_NESTING);
  if (s->defining->borrowedBytes > MAX_ALIAS_BYTES)
    return INVALID("the aliases in this one stand for more than %d bytes", MAX_ALIAS_BYTES);
  return normStatusOk();
}

static NormStatus openBracket(Scanner *s) {
  if (s->depth == MAX_NESTING)
    return INVALID("brackets are nested more than %d deep", MAX_NESTING);
  s->open[s->depth++] = *s->at;
  if (s->defining)
    s->defining->depth = maxInt(s->defining->depth, s->depth);
  return normStatusOk();
}

// Angle brackets are counted within the other kinds, since affine sets use them to compare.
static void closeBracket(Scanner *s) {
  if (*s->at == '>') {
    s->depth -= s->depth > 0 && s->open[s->depth - 1] == '<' && s->at[-1] != '-';
  } else {
    while (s->depth > 0 && s->open[s->depth - 1] == '<')
      s->depth--;
    s->depth -= s->depth > 0;
  }
  if (s->depth <= s->affineDepth)
    s->affine = NULL;
}

static bool startsAffine(const char *c) {
  size_t length = strlen("affine_map");
  return (!strncmp(c, "affine_map", length) || !strncmp(c, "affine_set", length)) &&
         c[length + strspn(c + length, " \t\r\n")] == '<';
}

static NormStatus scanCharacter(Scanner *s) {
  char c = *s->at;
  if (s->affine && s->at - s->affine > MAX_AFFINE_BYTES)
    return INVALID("an affine map or set may have at most %d characters", MAX_AFFINE_BYTES);
  if (c == '#' && isdigit((unsigned char)s->at[1]) &&
      strtoull(s->at + 1, NULL, 10) > MAX_RESULT_NUMBER)
    return INVALID("a result's number may be at most %d", MAX_RESULT_NUMBER);
  if (c == '#' || c == '!')
    return scanAlias(s);
  if (strchr("([{<", c))
    return openBracket(s);
  if (strchr(")]}>", c)) {
    closeBracket(s);
  } else if (s->depth == 0 &&
             (c == '@' || c == '%' || (c == '\n' && s->defining && s->defining->depth))) {
    s->defining = NULL;
  } else if (c == 'a' && !s->affine && startsAffine(s->at)) {
    s->affine = s->at;
    s->affineDepth = s->depth;
  }
  return normStatusOk();
}

static NormStatus scan(Scanner *s) {
  jmp_buf onExhausted;
  s->arena.onExhausted = &onExhausted;
  if (setjmp(onExhausted))
    return statusOutOfMemory();
  while (*s->at) {
    RETURN_IF_FAILED(scanCharacter(s));
    const char *next = skipStringOrComment(s->at) + 1;
    if (s->defining)
      s->defining->ownBytes += next - s->at;
    s->at = next;
  }
  return normStatusOk();
}

NormStatus nestingCheck(const char *text, const char **out_place) {
  Scanner scanner = {.at = text};
  NormStatus status = scan(&scanner);
  *out_place = scanner.at;
  scanner.arena.onExhausted = NULL;
  arenaDestroy(&scanner.arena);
  return status;
}
