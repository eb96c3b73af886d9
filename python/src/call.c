// The two ways to make a call, and the search for its dispatch.

#include "call.h"

#include <stddef.h>
#include <string.h>

/// The fields of a Kernel's `table`.
enum { TABLE_DISPATCHES, TABLE_DISPATCH, TABLE_SIZE };

static size_t getKeySize(const Call *call) {
  return offsetof(CallKind, operands) + call->operandCount * sizeof(OperandKind);
}

static bool begin(Call *call, PyObject *module, PyObject *operands) {
  call->state = PyModule_GetState(module);
  call->operands = operands;
  call->operandCount = PyTuple_Size(operands);
  call->wantedCount = 0;
  call->firstTensor = call->given = call->copies = NULL;
  call->inputCount = 0;
  if (call->operandCount > NORM_MAX_PARAMETERS) {
    PyErr_Format(PyExc_TypeError, "a call takes at most %d arguments", NORM_MAX_PARAMETERS);
    return false;
  }
  memset(&call->kind, 0, getKeySize(call));
  return true;
}

static bool isTupleOf(PyObject *object, Py_ssize_t size) {
  return PyTuple_Check(object) && PyTuple_Size(object) == size;
}

static PyObject *makeDispatch(const Call *call, PyObject *maker) {
  PyObject *needs = PyTuple_New(call->operandCount);
  if (!needs)
    return NULL;
  for (Py_ssize_t i = 0; i < call->operandCount; ++i)
    PyTuple_SetItem(needs, i, PyBool_FromLong(call->kind.operands[i].wanted));
  PyObject *dispatch = PyObject_CallFunctionObjArgs(maker, call->firstTensor, call->operands, needs,
                                                    call->kind.large ? Py_True : Py_False, NULL);
  Py_DECREF(needs);
  if (!dispatch || dispatch == Py_None || isTupleOf(dispatch, DISPATCH_SIZE))
    return dispatch;
  Py_DECREF(dispatch);
  return PyErr_Format(PyExc_TypeError, "a dispatch must be None or a tuple of %d", DISPATCH_SIZE);
}

/// A new reference to the dispatch, or to None if no kernel serves the call.
static PyObject *findDispatch(const Call *call, PyObject *table) {
  PyObject *dispatches = PyTuple_GetItem(table, TABLE_DISPATCHES);
  PyObject *key =
      PyBytes_FromStringAndSize((const char *)&call->kind, (Py_ssize_t)getKeySize(call));
  if (!key)
    return NULL;
  PyObject *dispatch = Py_XNewRef(PyDict_GetItem(dispatches, key));
  if (!dispatch) {
    dispatch = makeDispatch(call, PyTuple_GetItem(table, TABLE_DISPATCH));
    if (dispatch && PyDict_SetItem(dispatches, key, dispatch) < 0)
      Py_CLEAR(dispatch);
  }
  Py_DECREF(key);
  return dispatch;
}

static PyObject *follow(Call *call, PyObject *dispatch) {
  NativeFunction *function =
      PyCapsule_GetPointer(PyTuple_GetItem(dispatch, DISPATCH_FUNCTION), NATIVE_FUNCTION);
  PyObject *results = function ? callLaunch(call, function) : NULL;
  if (results && call->wantedCount && !callRecord(call, dispatch, results))
    Py_CLEAR(results);
  Py_XDECREF(call->copies);
  return results;
}

/// As PyTorch means it.
static bool isContiguous(const NormArgument *tensor) {
  int64_t packed = 1;
  for (int32_t d = tensor->rank - 1; d >= 0; packed *= tensor->sizes[d--])
    if (tensor->sizes[d] != 1 && tensor->strides[d] != packed)
      return normArgumentGetElementCount(tensor) == 0;
  return true;
}

static PyObject *run(Call *call, PyObject *table) {
  if (!isTupleOf(table, TABLE_SIZE) || !PyDict_Check(PyTuple_GetItem(table, TABLE_DISPATCHES)))
    return PyErr_Format(PyExc_TypeError, "a table must be a dict and a function");
  const NormArgument *first = &call->arguments[0];
  call->kind.large = call->wantedCount && normArgumentGetElementCount(first) > SMALL_ELEMENTS;
  call->kind.strided = call->wantedCount && !isContiguous(first);
  PyObject *dispatch = findDispatch(call, table);
  if (!dispatch || dispatch == Py_None)
    return dispatch;
  PyObject *results = follow(call, dispatch);
  Py_DECREF(dispatch);
  return results;
}

PyObject *nativeLaunch(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
  if (count < 2 || count > 3 || !PyTuple_Check(arguments[1]))
    return PyErr_Format(PyExc_TypeError, "launch takes a table, a tuple and perhaps a list");
  Call call; // Its arrays are too large to clear on every call.
  if (!begin(&call, module, arguments[1]) || !callRead(&call))
    return NULL;
  call.given = count == 3 ? arguments[2] : NULL;
  return run(&call, arguments[0]);
}

PyObject *nativePlan(PyObject *module, PyObject *arguments) {
  PyObject *capsule, *operands, *fresh;
  if (!PyArg_ParseTuple(arguments, "OO!O", &capsule, &PyTuple_Type, &operands, &fresh))
    return NULL;
  NativeFunction *function = PyCapsule_GetPointer(capsule, NATIVE_FUNCTION);
  Call call;
  if (!function || !begin(&call, module, operands) || !callRead(&call))
    return NULL;
  call.given = fresh;
  PyObject *plan = callPlan(&call, function);
  Py_XDECREF(call.copies);
  return plan;
}

/// PyTorch's tensors of lazy zeros have no memory until the dispatcher gives them some.
static bool lacksMemory(const Call *call) {
  for (size_t i = 0; i < call->inputCount; ++i) {
    const NormArgument *input = &call->arguments[i];
    if (!input->data && input->rank != NORM_RANK_SCALAR && normArgumentGetElementCount(input))
      return true;
  }
  return false;
}

/// Like callRoute, but for operands that cannot be read. The long way says what is wrong with them.
static int routeByReading(Call *call) {
  if (callRead(call))
    return lacksMemory(call);
  if (!PyErr_ExceptionMatches(PyExc_Exception))
    return -1;
  PyErr_Clear();
  return 1;
}

PyObject *nativeShortcut(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
  if (count != 3 || !PyTuple_Check(arguments[2]))
    return PyErr_Format(PyExc_TypeError, "shortcut takes tables, a key and a tuple");
  Call call;
  int detours = begin(&call, module, arguments[2]) ? callRoute(&call) : -1;
  if (!detours)
    detours = routeByReading(&call);
  if (detours)
    return detours < 0 ? NULL : Py_NewRef(Py_None);
  // Only now is the key known to hold no symbolic size, which could not be hashed.
  PyObject *table = PyObject_GetItem(arguments[0], arguments[1]);
  PyObject *results = table ? run(&call, table) : NULL;
  Py_XDECREF(table);
  return results;
}
