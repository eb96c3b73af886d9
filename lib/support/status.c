#include "lib/support/status.h"

#include "lib/support/text.h"

#include <stdlib.h>

struct NormError {
  NormStatusCode code;
  char *message;
};

static const struct NormError outOfMemory = {NORM_OUT_OF_MEMORY, "out of host memory"};

NormStatus statusOutOfMemory(void) {
  return (NormStatus){(struct NormError *)&outOfMemory};
}

static NormStatus statusFromText(NormStatusCode code, Text *text) {
  struct NormError *error = malloc(sizeof *error);
  char *message = textTake(text);
  if (!error || !message) {
    free(error);
    free(message);
    return statusOutOfMemory();
  }
  *error = (struct NormError){code, message};
  return (NormStatus){error};
}

NormStatus normStatusCreate(NormStatusCode code, const char *format, ...) {
  Text text = {0};
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&text, format, arguments);
  va_end(arguments);
  return statusFromText(code, &text);
}

NormStatus normStatusPrefix(NormStatus status, const char *format, ...) {
  if (normStatusIsOk(status))
    return status;
  Text text = {0};
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&text, format, arguments);
  va_end(arguments);
  textAppend(&text, ": %s", status.error->message);
  NormStatus prefixed = statusFromText(status.error->code, &text);
  normStatusDestroy(status);
  return prefixed;
}

NormStatusCode normStatusGetCode(NormStatus status) {
  return status.error ? status.error->code : NORM_OK;
}

const char *normStatusGetMessage(NormStatus status) {
  return status.error ? status.error->message : "";
}

void normStatusDestroy(NormStatus status) {
  if (!status.error || status.error == &outOfMemory)
    return;
  free(status.error->message);
  free(status.error);
}
