// Hands a program's derived forward and backward to Python as plain data.

#include "native.h"

#include "norm/Gradient.h"

static PyObject *describeLinks(const NormGradient *gradient) {
  PyObject *links = PyList_New(0);
  const NormGradientLink *link;
  for (size_t i = 0; links && (link = normGradientGetLink(gradient, i)); ++i) {
    PyObject *pair = Py_BuildValue("ii", (int)link->kind, (int)link->parameter);
    if (!pair || PyList_Append(links, pair) < 0)
      Py_CLEAR(links);
    Py_XDECREF(pair);
  }
  return links;
}

PyObject *nativeDifferentiate(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  const char *given;
  Py_ssize_t count;
  int savesNothing;
  if (!PyArg_ParseTuple(arguments, "Oy#p", &capsule, &given, &count, &savesNothing))
    return NULL;
  NormProgram *program = PyCapsule_GetPointer(capsule, NATIVE_PROGRAM);
  if (!program)
    return NULL;
  const NormSignature *signature = normProgramGetSignature(program);
  bool flags[NORM_MAX_PARAMETERS] = {0};
  for (Py_ssize_t i = 0; i < count && i < NORM_MAX_PARAMETERS; ++i)
    flags[i] = given[i] != 0;
  NormGradientOptions options = {.structSize = sizeof options,
                                 .inputs = flags,
                                 .results = flags + normSignatureGetInputCount(signature),
                                 .savesNothing = savesNothing};
  NormGradient *gradient = NULL;
  PyThreadState *thread = PyEval_SaveThread();
  NormStatus status = normGradientCreate(program, &options, &gradient);
  PyEval_RestoreThread(thread);
  if (!nativeCheck(PyModule_GetState(module), status))
    return NULL;
  PyObject *links = describeLinks(gradient);
  PyObject *all = links ? Py_BuildValue("sN", normGradientGetSource(gradient), links) : NULL;
  normGradientDestroy(gradient);
  return all;
}
