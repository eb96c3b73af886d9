// Hands a program's signature to Python as plain data, for tracing with symbolic sizes.

#include "native.h"

/// Gives the step's place in the dict `steps`, which holds each once. A failure sticks.
static int64_t addStep(void *steps, NormSizeOp op, int64_t left, int64_t right) {
  if (PyErr_Occurred())
    return -1;
  PyObject *step = Py_BuildValue("iLL", (int)op, (long long)left, (long long)right);
  PyObject *known = step ? PyDict_GetItem(steps, step) : NULL;
  int64_t place = known ? PyLong_AsLongLong(known) : PyDict_Size(steps);
  if (step && !known) {
    PyObject *number = PyLong_FromLongLong(place);
    if (number)
      PyDict_SetItem(steps, step, number);
    Py_XDECREF(number);
  }
  Py_XDECREF(step);
  return place;
}

static PyObject *describeSizes(const NativeState *state, const NormSignature *signature,
                               size_t index, PyObject *steps) {
  int32_t rank = normSignatureGetParameter(signature, index)->rank;
  if (rank == NORM_RANK_SCALAR)
    Py_RETURN_NONE;
  int64_t places[NORM_MAX_RANK];
  for (int32_t d = 0; d < rank; ++d) {
    NormStatus status = normSignatureBuildSize(signature, index, d, addStep, steps, &places[d]);
    if (!nativeCheck(state, status) || PyErr_Occurred())
      return NULL;
  }
  return nativePackIntegers(places, rank);
}

static PyObject *describeParameters(const NativeState *state, const NormSignature *signature,
                                    PyObject *steps) {
  size_t count = normSignatureGetParameterCount(signature);
  PyObject *parameters = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; parameters && i < count; ++i) {
    const NormParameter *info = normSignatureGetParameter(signature, i);
    PyObject *dtype = PyTuple_GetItem(state->hooks[HOOK_DTYPES], info->element);
    PyObject *sizes = dtype ? describeSizes(state, signature, i, steps) : NULL;
    PyObject *one = sizes ? Py_BuildValue("sONiO", info->name, dtype, sizes, (int)info->overwrites,
                                          nativeIsPaired(info) ? Py_True : Py_False)
                          : NULL;
    if (!one || PyList_SetItem(parameters, (Py_ssize_t)i, one) < 0)
      Py_CLEAR(parameters);
  }
  return parameters;
}

PyObject *nativeDescribe(PyObject *module, PyObject *capsule) {
  const NormProgram *program = PyCapsule_GetPointer(capsule, NATIVE_PROGRAM);
  PyObject *steps = program ? PyDict_New() : NULL;
  if (!steps)
    return NULL;
  const NormSignature *signature = normProgramGetSignature(program);
  PyObject *parameters = describeParameters(PyModule_GetState(module), signature, steps);
  Py_ssize_t inputCount = (Py_ssize_t)normSignatureGetInputCount(signature);
  PyObject *all = parameters ? Py_BuildValue("NnO", parameters, inputCount, steps) : NULL;
  Py_DECREF(steps);
  return all;
}
