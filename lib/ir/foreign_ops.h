// Ops of front ends' own dialects that say what one of norm's ops does, or what norm leaves out.
#ifndef NORM_IR_FOREIGN_OPS_H
#define NORM_IR_FOREIGN_OPS_H

#include <stddef.h>

/// What to do about the op with this name of `length` bytes, or NULL if nothing is known of it.
const char *foreignOpAdvice(const char *name, size_t length);

#endif
