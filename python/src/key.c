// Sums up the arguments of a fused call, so that one look in a dict finds its plan.

#include "call.h"

#include <string.h>

/// Bytes of the type, the device, the sizes and the strides, and whether it requires a gradient.
/// None if the tensor is not plain memory.
static PyObject *describeTensor(const NativeState *state, PyObject *tensor) {
  int negated =
      nativeTakeTruth(PyObject_CallFunctionObjArgs(state->hooks[HOOK_IS_NEG], tensor, NULL));
  Call call; // Only what reading one tensor needs.
  call.state = state;
  call.firstTensor = NULL;
  NormArgument view;
  if (negated || !callReadTensor(&call, tensor, &view) ||
      (!view.data && normArgumentGetElementCount(&view))) {
    PyErr_Clear();
    Py_RETURN_NONE;
  }
  int wanted = nativeTakeTruth(PyObject_GetAttr(tensor, state->names[NAME_REQUIRES_GRAD]));
  // An element type stands for a signed and an unsigned dtype, which live as long as PyTorch.
  PyObject *dtype = wanted < 0 ? NULL : PyObject_GetAttr(tensor, state->names[NAME_DTYPE]);
  if (!dtype)
    return NULL;
  int64_t words[2 + 2 * NORM_MAX_RANK] = {(intptr_t)dtype | wanted, call.kind.device};
  Py_DECREF(dtype);
  size_t bytes = view.rank * sizeof *words;
  memcpy(words + 2, view.sizes, bytes);
  memcpy(words + 2 + view.rank, view.strides, bytes);
  return PyBytes_FromStringAndSize((const char *)words,
                                   (Py_ssize_t)(2 * sizeof *words + 2 * bytes));
}

/// None if Python must look at it. Every float is alike, and 1 differs from True.
static PyObject *describeValue(const NativeState *state, PyObject *value) {
  PyObject *type = (PyObject *)Py_TYPE(value);
  if (type == state->hooks[HOOK_TENSOR] || type == state->hooks[HOOK_PARAMETER])
    return describeTensor(state, value);
  if (PyFloat_CheckExact(value) || value == Py_None)
    return Py_NewRef(type);
  if (PyLong_CheckExact(value) || PyUnicode_CheckExact(value))
    return Py_NewRef(value);
  if (PyBool_Check(value) || type == state->hooks[HOOK_DTYPE])
    return PyTuple_Pack(1, value);
  Py_RETURN_NONE;
}

/// One bit for each function of `tests`; -1 on failure.
static long testAll(PyObject *tests) {
  long bits = 0;
  for (Py_ssize_t i = 0, count = PyTuple_Size(tests); i < count; ++i) {
    int truth = nativeTakeTruth(PyObject_CallNoArgs(PyTuple_GetItem(tests, i)));
    if (truth < 0)
      return -1;
    bits = bits << 1 | truth;
  }
  return bits;
}

PyObject *nativeKey(PyObject *module, PyObject *values) {
  const NativeState *state = PyModule_GetState(module);
  Py_ssize_t count = PyTuple_Size(values);
  long intercepted = count < 0 ? -1 : testAll(state->hooks[HOOK_INTERCEPTIONS]);
  if (intercepted)
    return intercepted < 0 ? NULL : Py_NewRef(Py_None);
  PyObject *key = PyTuple_New(count + 1);
  for (Py_ssize_t i = 0; key && i <= count; ++i) {
    PyObject *part = i < count ? describeValue(state, PyTuple_GetItem(values, i))
                               : PyObject_CallNoArgs(state->hooks[HOOK_GRAD_ENABLED]);
    if (!part || part == Py_None) {
      Py_DECREF(key);
      return part;
    }
    PyTuple_SetItem(key, i, part);
  }
  return key;
}
