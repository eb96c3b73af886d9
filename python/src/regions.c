// normFindRegions, for a graph and a test that Python gives.

#include "native.h"

#include "norm/Regions.h"

/// After an exception it refuses everything, without calling Python again.
static bool ask(const int32_t *nodes, size_t count, void *test) {
  PyObject *list = PyErr_Occurred() ? NULL : PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; ++i)
    PyTuple_SetItem(list, (Py_ssize_t)i, PyLong_FromLong(nodes[i]));
  int accepted = list ? nativeTakeTruth(PyObject_CallFunctionObjArgs(test, list, NULL)) : -1;
  Py_XDECREF(list);
  return accepted > 0;
}

/// The operands stay in the tuple's bytes.
static bool readNode(PyObject *fields, NormNode *out) {
  const char *operands;
  Py_ssize_t bytes;
  int role;
  long long elements;
  if (!PyArg_ParseTuple(fields, "iiLy#", &role, &out->cost, &elements, &operands, &bytes))
    return false;
  out->role = (NormNodeRole)role;
  out->elements = elements;
  out->operands = (const int32_t *)operands;
  out->operandCount = (size_t)bytes / sizeof *out->operands;
  return true;
}

PyObject *nativeFindRegions(PyObject *module, PyObject *arguments) {
  PyObject *list, *test, *result = NULL;
  if (!PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &list, &test))
    return NULL;
  Py_ssize_t count = PyTuple_Size(list);
  NormNode *nodes = PyMem_Calloc((size_t)count + 1, sizeof *nodes);
  int32_t *regions = PyMem_Calloc((size_t)count + 1, sizeof *regions);
  bool read = (nodes && regions) || PyErr_NoMemory();
  for (Py_ssize_t i = 0; read && i < count; ++i)
    read = readNode(PyTuple_GetItem(list, i), &nodes[i]);
  if (read &&
      nativeCheck(PyModule_GetState(module),
                  normFindRegions(nodes, (size_t)count, ask, test, regions)) &&
      !PyErr_Occurred())
    result = PyBytes_FromStringAndSize((const char *)regions, count * (Py_ssize_t)sizeof *regions);
  PyMem_Free(regions);
  PyMem_Free(nodes);
  return result;
}
