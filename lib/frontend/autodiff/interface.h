// The arguments and results of a func.func, with their names.
#ifndef NORM_FRONTEND_AUTODIFF_INTERFACE_H
#define NORM_FRONTEND_AUTODIFF_INTERFACE_H

#include "lib/ir/builder.h"

typedef struct Parameter {
  const char *name;
  MlirType type;
  MlirAttribute attributes; ///< A dictionary, or null.
  bool isResult, isOverwritten, hasNoGradient;
} Parameter;

/// The arguments, then the results.
typedef ARRAY(Parameter) Interface;

Interface interfaceRead(Arena *arena, MlirOperation function);
size_t interfaceArgumentCount(const Interface *interface);

/// The name gets a number if it is taken.
void interfaceAdd(Arena *arena, Interface *interface, const char *name, MlirType type,
                  bool isResult);

/// Sets the function's type, and the attributes of its arguments and results.
void interfaceWrite(Builder *b, const Interface *interface, MlirOperation function);

/// Drops the facts of `function` that speak of more than the sizes of the interface's arguments.
void interfaceKeepSizeFacts(Builder *b, const Interface *interface, MlirOperation function);

#endif
