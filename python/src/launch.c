// One call: read the operands, find the function for their device, types and ranks, allocate the
// results and the workspace through PyTorch, and launch on the current stream.

#include "native.h"

#include <string.h>

/// Every object but `device` and `copies` is borrowed from the operands.
typedef struct Call {
  const NativeState *state;
  size_t inputCount;
  size_t count;
  PyObject *device;
  PyObject *copies; ///< A list of the inputs that had to be copied, or NULL.
  NativeFunction *function;
  char types[NORM_MAX_PARAMETERS][2]; ///< The element type and rank of each operand.
  PyObject *inputs[NORM_MAX_PARAMETERS];
  NormArgument arguments[NORM_MAX_PARAMETERS];
} Call;

static PyObject *getAttribute(const Call *call, PyObject *tensor, NativeName name) {
  return PyObject_GetAttr(tensor, call->state->names[name]);
}

static PyObject *callMethod(const Call *call, PyObject *tensor, NativeName name) {
  return PyObject_CallMethodObjArgs(tensor, call->state->names[name], NULL);
}

/// Consumes `integer`, which may be NULL.
static bool takeAddress(PyObject *integer, void **out_address) {
  if (!integer)
    return false;
  *out_address = PyLong_AsVoidPtr(integer);
  Py_DECREF(integer);
  return *out_address || !PyErr_Occurred();
}

/// Consumes `tuple`, which may be NULL.
static bool takeSizes(PyObject *tuple, int64_t *out_sizes, int32_t *out_rank) {
  if (!tuple)
    return false;
  Py_ssize_t rank = PyTuple_Size(tuple);
  if (rank > NORM_MAX_RANK)
    PyErr_Format(PyExc_ValueError, "a tensor has %zd dimensions, and norm takes at most %d", rank,
                 NORM_MAX_RANK);
  else
    for (Py_ssize_t d = 0; d < rank; ++d)
      out_sizes[d] = PyLong_AsLongLong(PyTuple_GetItem(tuple, d));
  Py_DECREF(tuple);
  *out_rank = (int32_t)rank;
  return !PyErr_Occurred();
}

static bool readElement(const Call *call, PyObject *tensor, NormElementType *out_element) {
  PyObject *dtype = getAttribute(call, tensor, NAME_DTYPE);
  if (!dtype)
    return false;
  PyObject *element = PyDict_GetItem(call->state->hooks[HOOK_ELEMENTS], dtype);
  if (element)
    *out_element = (NormElementType)PyLong_AsLong(element);
  else
    PyErr_Format(PyExc_TypeError, "norm has no element type for %S", dtype);
  Py_DECREF(dtype);
  return element != NULL;
}

static bool readDevice(Call *call, PyObject *tensor) {
  PyObject *device = getAttribute(call, tensor, NAME_DEVICE);
  if (!device)
    return false;
  if (!call->device) {
    call->device = device;
    return true;
  }
  int same = PyObject_RichCompareBool(call->device, device, Py_EQ);
  if (same == 0)
    PyErr_Format(PyExc_ValueError, "the tensors must be on one device, but are on %S and %S",
                 call->device, device);
  Py_DECREF(device);
  return same > 0;
}

static bool readTensor(Call *call, PyObject *tensor, NormArgument *out) {
  return readDevice(call, tensor) && readElement(call, tensor, &out->element) &&
         takeSizes(getAttribute(call, tensor, NAME_SHAPE), out->sizes, &out->rank) &&
         takeSizes(callMethod(call, tensor, NAME_STRIDE), out->strides, &out->rank) &&
         takeAddress(callMethod(call, tensor, NAME_DATA_PTR), &out->data);
}

static bool readOperand(Call *call, PyObject *operand, NormArgument *out) {
  memset(out, 0, sizeof *out);
  if (PyObject_TypeCheck(operand, (PyTypeObject *)call->state->hooks[HOOK_TENSOR]))
    return readTensor(call, operand, out);
  if (PyFloat_Check(operand))
    *out = normArgumentReal(PyFloat_AsDouble(operand));
  else if (PyLong_Check(operand))
    *out = normArgumentInteger(PyLong_AsLongLong(operand));
  else
    PyErr_Format(PyExc_TypeError, "expected a tensor or a number, but got %S", Py_TYPE(operand));
  return !PyErr_Occurred();
}

/// An operand that is None is left out of the arguments, but not out of the types.
static bool readOperands(Call *call, PyObject *operands, Py_ssize_t count) {
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject *operand = PyTuple_GetItem(operands, i);
    call->types[i][0] = call->types[i][1] = 0;
    if (operand == Py_None)
      continue;
    NormArgument *argument = &call->arguments[call->inputCount];
    call->inputs[call->inputCount++] = operand;
    if (!readOperand(call, operand, argument))
      return false;
    call->types[i][0] = (char)argument->element;
    call->types[i][1] = (char)argument->rank;
  }
  if (!call->device)
    PyErr_SetString(PyExc_TypeError, "no operand is a tensor, so the device is not known");
  return call->device != NULL;
}

/// A new reference to the function's capsule, which `bind` makes if `functions` lacks it.
static PyObject *findFunction(const Call *call, PyObject *functions, PyObject *bind,
                              PyObject *operands) {
  PyObject *types = PyBytes_FromStringAndSize((const char *)call->types,
                                              PyTuple_Size(operands) * sizeof call->types[0]);
  PyObject *key = types ? PyTuple_Pack(2, call->device, types) : NULL;
  Py_XDECREF(types);
  if (!key)
    return NULL;
  PyObject *capsule = Py_XNewRef(PyDict_GetItem(functions, key));
  if (!capsule) {
    capsule = PyObject_CallFunctionObjArgs(bind, call->device, operands, NULL);
    if (capsule && PyDict_SetItem(functions, key, capsule) < 0)
      Py_CLEAR(capsule);
  }
  Py_DECREF(key);
  return capsule;
}

static PyObject *packSizes(const int64_t *sizes, int32_t rank) {
  PyObject *tuple = PyTuple_New(rank);
  for (int32_t d = 0; tuple && d < rank; ++d) {
    PyObject *size = PyLong_FromLongLong(sizes[d]);
    if (!size || PyTuple_SetItem(tuple, d, size) < 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

/// Allocates the tensor that is described, and sets its address.
static PyObject *allocate(const Call *call, NormArgument *tensor) {
  PyObject *dtype = PyTuple_GetItem(call->state->hooks[HOOK_DTYPES], tensor->element);
  PyObject *sizes = dtype ? packSizes(tensor->sizes, tensor->rank) : NULL;
  PyObject *strides = sizes ? packSizes(tensor->strides, tensor->rank) : NULL;
  PyObject *empty =
      strides ? PyObject_CallFunctionObjArgs(call->function->allocate, sizes, strides, dtype, NULL)
              : NULL;
  Py_XDECREF(strides);
  Py_XDECREF(sizes);
  if (empty && !takeAddress(callMethod(call, empty, NAME_DATA_PTR), &tensor->data))
    Py_CLEAR(empty);
  return empty;
}

/// Weights that are mapped from a file can start at any byte, where no kernel can load them.
static bool alignInputs(Call *call, const NormSignature *signature) {
  for (size_t i = 0; i < call->inputCount; ++i) {
    NormArgument *input = &call->arguments[i];
    if (input->rank == NORM_RANK_SCALAR ||
        (uintptr_t)input->data % normElementTypeGetSize(input->element) == 0 ||
        normSignatureGetParameter(signature, i)->overwrittenBy >= 0)
      continue;
    if (!call->copies)
      call->copies = PyList_New(0);
    PyObject *copy = call->copies ? callMethod(call, call->inputs[i], NAME_CLONE) : NULL;
    bool kept = copy && PyList_Append(call->copies, copy) == 0 && readTensor(call, copy, input);
    Py_XDECREF(copy);
    if (!kept)
      return false;
  }
  return true;
}

static PyObject *allocateResults(Call *call, const NormSignature *signature) {
  size_t expected = normSignatureGetInputCount(signature);
  if (call->inputCount != expected)
    return PyErr_Format(PyExc_TypeError, "expected %zu arguments, but got %zu, for %s", expected,
                        call->inputCount, normSignatureGetText(signature));
  call->count = normSignatureGetParameterCount(signature);
  if (!alignInputs(call, signature) ||
      !nativeCheck(call->state, normSignatureInferResults(signature, call->arguments, call->count)))
    return NULL;
  PyObject *results = PyList_New((Py_ssize_t)(call->count - expected));
  for (size_t i = expected; results && i < call->count; ++i) {
    int32_t input = normSignatureGetParameter(signature, i)->overwrites;
    PyObject *result =
        input < 0 ? allocate(call, &call->arguments[i]) : Py_NewRef(call->inputs[input]);
    if (!result || PyList_SetItem(results, (Py_ssize_t)(i - expected), result) < 0)
      Py_CLEAR(results);
  }
  return results;
}

// Any of the next three may compile, so other threads run meanwhile.

static NormStatus launchWith(const Call *call, NormFunction *function, NormStream stream,
                             void *workspace, size_t bytes) {
  PyThreadState *thread = PyEval_SaveThread();
  NormStatus status = normFunctionLaunchWithWorkspace(function, stream, call->arguments,
                                                      call->count, workspace, bytes);
  PyEval_RestoreThread(thread);
  return status;
}

static NormStatus launchWithOwnWorkspace(const Call *call, NormFunction *function,
                                         NormStream stream) {
  PyThreadState *thread = PyEval_SaveThread();
  NormStatus status = normFunctionLaunch(function, stream, call->arguments, call->count);
  PyEval_RestoreThread(thread);
  return status;
}

static NormStatus measureWorkspace(const Call *call, NormFunction *function, size_t *out_bytes) {
  PyThreadState *thread = PyEval_SaveThread();
  NormStatus status =
      normFunctionGetWorkspaceSize(function, call->arguments, call->count, out_bytes);
  PyEval_RestoreThread(thread);
  return status;
}

static bool launchWithWorkspace(const Call *call, NativeFunction *function, NormStream stream) {
  // Asking for the size could start a search, which would break the capture.
  int capturing = function->isCapturing == Py_None
                      ? 0
                      : nativeTakeTruth(PyObject_CallNoArgs(function->isCapturing));
  if (capturing)
    return capturing > 0 &&
           nativeCheck(call->state, launchWithOwnWorkspace(call, function->function, stream));
  size_t bytes = 0;
  if (!nativeCheck(call->state, measureWorkspace(call, function->function, &bytes)))
    return false;
  function->usesWorkspace |= bytes > 0;
  NormArgument workspace = normArgumentTensor(NULL, NORM_I8, 1, &(int64_t){(int64_t)bytes}, NULL);
  PyObject *owner = allocate(call, &workspace);
  // The allocator reuses the memory only for later work on this stream.
  bool launched = owner && nativeCheck(call->state, launchWith(call, function->function, stream,
                                                               workspace.data, bytes));
  Py_XDECREF(owner);
  return launched;
}

/// Most functions never need a workspace, so they are not asked until a launch refuses.
static bool launch(const Call *call, NativeFunction *function) {
  NormStream stream = NULL;
  if (function->getStream != Py_None &&
      !takeAddress(PyObject_CallNoArgs(function->getStream), &stream))
    return false;
  if (!function->usesWorkspace) {
    NormStatus status = launchWith(call, function->function, stream, NULL, 0);
    if (normStatusGetCode(status) != NORM_INVALID_ARGUMENT)
      return nativeCheck(call->state, status);
    normStatusDestroy(status);
  }
  return launchWithWorkspace(call, function, stream);
}

static PyObject *run(Call *call, PyObject *capsule) {
  NativeFunction *function = PyCapsule_GetPointer(capsule, NATIVE_FUNCTION);
  if (!function)
    return NULL;
  call->function = function;
  PyObject *results = allocateResults(call, normFunctionGetSignature(function->function));
  if (results && !launch(call, function))
    Py_CLEAR(results);
  return results;
}

PyObject *nativeLaunch(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
  if (count != 3 || !PyDict_Check(arguments[0]) || !PyTuple_Check(arguments[2]))
    return PyErr_Format(PyExc_TypeError, "launch takes a dict, a function and a tuple");
  PyObject *operands = arguments[2];
  Py_ssize_t operandCount = PyTuple_Size(operands);
  if (operandCount > NORM_MAX_PARAMETERS)
    return PyErr_Format(PyExc_TypeError, "a call takes at most %d arguments", NORM_MAX_PARAMETERS);
  Call call; // Its arrays are too large to clear on every call.
  call.state = PyModule_GetState(module);
  call.inputCount = 0;
  call.device = call.copies = NULL;
  PyObject *capsule = readOperands(&call, operands, operandCount)
                          ? findFunction(&call, arguments[0], arguments[1], operands)
                          : NULL;
  PyObject *results = capsule ? run(&call, capsule) : NULL;
  Py_XDECREF(capsule);
  Py_XDECREF(call.copies);
  Py_XDECREF(call.device);
  return results;
}
