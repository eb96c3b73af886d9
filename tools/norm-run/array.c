#include "tools/norm-run/array.h"

#include "tools/common/tool.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static size_t countOf(const NormArgument *tensor) {
  return (size_t)normArgumentGetElementCount(tensor);
}

Array arrayAllocate(const NormArgument *like, NormElementType element) {
  void *storage = toolResize(NULL, countOf(like), normElementTypeGetSize(element));
  return (Array){.view = normArgumentTensor(storage, element, like->rank, like->sizes, NULL),
                 .storage = storage};
}

Array arrayConvert(const NormArgument *tensor, NormElementType element) {
  Array array = arrayAllocate(tensor, element);
  toolRequire(normArgumentConvert(&array.view, tensor));
  return array;
}

bool arrayBroadcast(const Array *array, const NormArgument *like, NormArgument *out_view) {
  const NormArgument *view = &array->view;
  int added = like->rank - view->rank;
  if (added < 0)
    return false;
  int64_t strides[NORM_MAX_RANK] = {0};
  for (int d = 0; d < view->rank; d++) {
    if (view->sizes[d] != like->sizes[added + d])
      return false;
    strides[added + d] = view->strides[d];
  }
  *out_view = normArgumentTensor(view->data, view->element, like->rank, like->sizes, strides);
  return true;
}

static void makeUnsignedReal(Array *array) {
  union {
    uint64_t integer;
    double real;
  } *items = array->storage;
  for (size_t i = 0, count = countOf(&array->view); i < count; i++)
    items[i].real = (double)items[i].integer;
  array->view.element = NORM_F64;
  array->isUnsigned = false;
}

// Replaces the elements by i64 ones, which then keep their low bits when they are narrowed.
static NormStatus makeIntegers(Array *array, NormElementType element) {
  int bits = element == NORM_I1 ? 1 : normElementTypeGetBits(element);
  double end = ldexp(1, bits < 63 ? bits : 63);
  double lowest = bits == 1 ? 0 : -ldexp(1, bits - 1);
  Array reals = arrayConvert(&array->view, NORM_F64);
  Array integers = arrayAllocate(&array->view, NORM_I64);
  NormStatus status = normStatusOk();
  for (size_t i = 0, count = countOf(&reals.view); i < count && normStatusIsOk(status); i++) {
    double value = ((const double *)reals.storage)[i];
    if (value >= lowest && value < end && value == floor(value))
      ((int64_t *)integers.storage)[i] = (int64_t)value;
    else
      status = normStatusCreate(NORM_INVALID_ARGUMENT, "element %zu is %.17g, which %s cannot hold",
                                i, value, normElementTypeGetName(element));
  }
  free(reals.storage);
  free(array->storage);
  *array = integers;
  return status;
}

NormStatus arrayPrepare(Array *array, NormElementType element) {
  if (array->view.element == element)
    return normStatusOk();
  if (array->isUnsigned && array->view.element == NORM_I64)
    makeUnsignedReal(array);
  return normElementTypeIsFloat(element) ? normStatusOk() : makeIntegers(array, element);
}

// Enough digits to tell any two values of the type apart.
static int digitsOf(NormElementType element) {
  return element == NORM_F64 ? 17 : element == NORM_F32 ? 9 : 5;
}

static void printFrom(const NormArgument *packed, int dimension, size_t *next, int digits) {
  if (dimension < packed->rank) {
    putchar('[');
    for (int64_t i = 0; i < packed->sizes[dimension]; i++) {
      fputs(i == 0 ? "" : dimension + 1 == packed->rank ? ", " : ",\n  ", stdout);
      printFrom(packed, dimension + 1, next, digits);
    }
    putchar(']');
  } else if (packed->element == NORM_I64) {
    printf("%" PRId64, ((const int64_t *)packed->data)[(*next)++]);
  } else {
    double value = ((const double *)packed->data)[(*next)++];
    printf("%.*g", digits, isnan(value) ? NAN : value);
  }
}

void arrayPrint(const NormArgument *tensor) {
  Array packed =
      arrayConvert(tensor, normElementTypeIsFloat(tensor->element) ? NORM_F64 : NORM_I64);
  size_t next = 0;
  printFrom(&packed.view, 0, &next, digitsOf(tensor->element));
  free(packed.storage);
}
