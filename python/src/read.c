// Turns operands into NormArguments. A tensor is read through DLPack if that can describe it, and
// else through its attributes, which is several times slower and gives the errors.

#include "call.h"

#include <string.h>

//===-- Through DLPack -------------------------------------------------------------------------===

static NormElementType findElement(const DLTensor *tensor) {
  static const struct {
    uint8_t code, bits;
    NormElementType element;
  } types[] = {{kDLBfloat, 16, NORM_BF16},
               {kDLFloat, 32, NORM_F32},
               {kDLFloat, 16, NORM_F16},
               {kDLFloat, 64, NORM_F64},
               {kDLFloat8_e4m3fn, 8, NORM_F8E4M3FN},
               {kDLFloat8_e4m3fnuz, 8, NORM_F8E4M3FNUZ},
               {kDLFloat8_e5m2, 8, NORM_F8E5M2},
               {kDLFloat8_e8m0fnu, 8, NORM_F8E8M0FNU},
               {kDLInt, 64, NORM_I64},
               {kDLInt, 32, NORM_I32},
               {kDLInt, 16, NORM_I16},
               {kDLInt, 8, NORM_I8},
               {kDLBool, 8, NORM_I1},
               {kDLUInt, 64, NORM_I64},
               {kDLUInt, 32, NORM_I32},
               {kDLUInt, 16, NORM_I16},
               {kDLUInt, 8, NORM_I8}};
  if (tensor->dtype.code == kDLFloat4_e2m1fn && tensor->dtype.lanes == 2)
    return NORM_F4E2M1FN;
  for (size_t i = 0; tensor->dtype.lanes == 1 && i < sizeof types / sizeof *types; ++i)
    if (types[i].code == tensor->dtype.code && types[i].bits == tensor->dtype.bits)
      return types[i].element;
  return NORM_ELEMENT_INVALID;
}

/// Never leaves an exception.
static bool describe(const NativeState *state, PyObject *tensor, DLTensor *out) {
  if (!state->describe)
    return false;
  if (state->describe(tensor, out) != 0) {
    PyErr_Clear();
    return false;
  }
  DLDeviceType type = out->device.device_type;
  return type == kDLCUDA || type == kDLROCM || type == kDLCPU;
}

static void *getAddress(const DLTensor *tensor) {
  return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}

/// The device's number is positive. Never leaves an exception.
static bool readQuickly(const Call *call, PyObject *tensor, NormArgument *out,
                        int64_t *out_device) {
  DLTensor view;
  if (!describe(call->state, tensor, &view) || view.ndim > NORM_MAX_RANK ||
      (view.ndim && !view.strides))
    return false;
  out->element = findElement(&view);
  out->rank = view.ndim;
  out->data = getAddress(&view);
  for (int32_t d = 0; d < view.ndim; ++d) {
    out->sizes[d] = view.shape[d];
    out->strides[d] = view.strides[d];
  }
  *out_device = (int64_t)view.device.device_type << 32 | (uint32_t)view.device.device_id;
  return out->element != NORM_ELEMENT_INVALID;
}

//===-- Through attributes ---------------------------------------------------------------------===

static PyObject *getAttribute(const Call *call, PyObject *tensor, NativeName name) {
  return PyObject_GetAttr(tensor, call->state->names[name]);
}

static PyObject *callMethod(const Call *call, PyObject *tensor, NativeName name) {
  return PyObject_CallMethodObjArgs(tensor, call->state->names[name], NULL);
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

/// The number that the mapping `hook` gives for an attribute. No number is 0.
static int64_t readNumber(const Call *call, PyObject *tensor, NativeName name, NativeHook hook) {
  PyObject *key = getAttribute(call, tensor, name);
  PyObject *value = key ? PyObject_GetItem(call->state->hooks[hook], key) : NULL;
  int64_t number = value ? PyLong_AsLongLong(value) : 0;
  Py_XDECREF(value);
  Py_XDECREF(key);
  return number;
}

/// The device's number is negative.
static bool readSlowly(const Call *call, PyObject *tensor, NormArgument *out, int64_t *out_device) {
  out->element = (NormElementType)readNumber(call, tensor, NAME_DTYPE, HOOK_ELEMENTS);
  *out_device = out->element ? -readNumber(call, tensor, NAME_DEVICE, HOOK_DEVICES) : 0;
  return *out_device && takeSizes(getAttribute(call, tensor, NAME_SHAPE), out->sizes, &out->rank) &&
         takeSizes(callMethod(call, tensor, NAME_STRIDE), out->strides, &out->rank) &&
         nativeTakeAddress(callMethod(call, tensor, NAME_DATA_PTR), &out->data);
}

//===-- Either way -----------------------------------------------------------------------------===

static bool requireFirstDevice(const Call *call, PyObject *tensor) {
  PyObject *first = getAttribute(call, call->firstTensor, NAME_DEVICE);
  PyObject *device = first ? getAttribute(call, tensor, NAME_DEVICE) : NULL;
  int same = device ? PyObject_RichCompareBool(first, device, Py_EQ) : -1;
  if (same == 0)
    PyErr_Format(PyExc_ValueError, "the tensors must be on one device, but are on %S and %S", first,
                 device);
  Py_XDECREF(device);
  Py_XDECREF(first);
  return same > 0;
}

bool callReadTensor(Call *call, PyObject *tensor, NormArgument *out) {
  int64_t device = 0;
  if (!readQuickly(call, tensor, out, &device) && !readSlowly(call, tensor, out, &device))
    return false;
  if (call->firstTensor)
    return device == call->kind.device || requireFirstDevice(call, tensor);
  call->firstTensor = tensor;
  call->kind.device = device;
  return true;
}

bool callReadAddress(const Call *call, PyObject *tensor, void **out_address) {
  DLTensor view;
  if (!describe(call->state, tensor, &view))
    return nativeTakeAddress(callMethod(call, tensor, NAME_DATA_PTR), out_address);
  *out_address = getAddress(&view);
  return true;
}

static bool readOperand(Call *call, PyObject *operand, NormArgument *out) {
  memset(out, 0, sizeof *out);
  if (PyObject_TypeCheck(operand, (PyTypeObject *)call->state->hooks[HOOK_TENSOR]))
    return callReadTensor(call, operand, out);
  if (!PyFloat_Check(operand) && !PyLong_Check(operand) &&
      PyObject_IsInstance(operand, call->state->hooks[HOOK_REAL]) <= 0)
    PyErr_Format(PyExc_TypeError, "expected a tensor or a number, but got %S", Py_TYPE(operand));
  else if (PyIndex_Check(operand))
    *out = normArgumentInteger(PyLong_AsLongLong(operand));
  else
    *out = normArgumentReal(PyFloat_AsDouble(operand));
  return !PyErr_Occurred();
}

bool callRead(Call *call) {
  for (Py_ssize_t i = 0; i < call->operandCount; ++i) {
    PyObject *operand = PyTuple_GetItem(call->operands, i);
    if (operand == Py_None)
      continue;
    NormArgument *argument = &call->arguments[call->inputCount];
    call->inputs[call->inputCount++] = operand;
    if (!readOperand(call, operand, argument))
      return false;
    call->kind.operands[i].element = (int8_t)argument->element;
    call->kind.operands[i].rank = (int8_t)argument->rank;
  }
  if (!call->firstTensor)
    PyErr_SetString(PyExc_TypeError, "no operand is a tensor, so the device is not known");
  return call->firstTensor != NULL;
}
