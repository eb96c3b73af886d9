// What --input, --expect and --output say about each parameter. Failures end the process.
#ifndef NORM_TOOLS_NORM_RUN_VALUES_H
#define NORM_TOOLS_NORM_RUN_VALUES_H

#include "tools/common/files.h"
#include "tools/common/views.h"
#include "tools/norm-run/array.h"

typedef enum ValueKind {
  VALUE_OPEN, // An input is random; a result may be anything.
  VALUE_IOTA,
  VALUE_LITERAL, // It may be of a lower rank, and is then repeated.
  VALUE_FILE,
} ValueKind;

typedef struct Value {
  ValueKind kind;
  const char *text;
  Array array;
  OutputFile *output;
} Value;

typedef struct Values {
  const NormSignature *signature;
  Value items[NORM_MAX_PARAMETERS];
  bool hasExpected;
  bool writesStandardOutput;
} Values;

// Only the first `givenCount` inputs may be given.
Values *valuesCreate(const NormSignature *signature, size_t givenCount, const WordList *inputs,
                     const WordList *expected, const WordList *outputs);
void valuesDestroy(Values *values);

// Works out every parameter's view, as viewsResolve does, and sets the scalars that were given.
NORM_MUST_USE NormStatus valuesResolve(const Values *values, const Views *views,
                                       NormArgument *out_arguments);

// The literal or file of parameter `index`, seen with the sizes of `like`.
NORM_MUST_USE NormStatus valuesGetView(const Values *values, size_t index, const NormArgument *like,
                                       NormArgument *out_view);

// Writes the inputs that were given, and flags those that are still to be made up.
NORM_MUST_USE NormStatus valuesFillGiven(const Values *values, NormArgument *arguments,
                                         bool *out_isRandom);

// Writes the inputs, whose memory is the host's.
NORM_MUST_USE NormStatus valuesFill(const Values *values, const NormProgram *program,
                                    const NormCheckOptions *options, NormArgument *arguments);

#endif
