// norm_torch._native: the calls that are too hot for Python. It uses CPython's stable ABI and
// norm's C API, and knows PyTorch only through Python objects, so one build serves every version.
//
// A function here that returns NULL or false has set a Python exception.

#ifndef NORM_PYTHON_NATIVE_H
#define NORM_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030A0000
#endif
#include <Python.h>

#include "norm/Compiler.h"

#define NATIVE_PROGRAM "norm_torch.Program"
#define NATIVE_DEVICE "norm_torch.Device"
#define NATIVE_FUNCTION "norm_torch.Function"

/// The attributes of a tensor that are read.
typedef enum NativeName {
  NAME_CLONE,
  NAME_DATA_PTR,
  NAME_DEVICE,
  NAME_DTYPE,
  NAME_IS_META,
  NAME_IS_NEG,
  NAME_REQUIRES_GRAD,
  NAME_SHAPE,
  NAME_STRIDE,
  NAME_COUNT,
} NativeName;

/// What `connect` is given, in order.
typedef enum NativeHook {
  HOOK_ERROR,         ///< (code, message) -> exception
  HOOK_TENSOR,        ///< torch.Tensor
  HOOK_PARAMETER,     ///< torch.nn.Parameter
  HOOK_ELEMENTS,      ///< {dtype: NormElementType}
  HOOK_DTYPES,        ///< A tuple of them, indexed by NormElementType.
  HOOK_GRAD_ENABLED,  ///< () -> bool
  HOOK_INTERCEPTIONS, ///< A tuple of () -> bool: whether something wants to see each op.
  HOOK_COUNT,
} NativeHook;

/// The module's state. It owns every object.
typedef struct NativeState {
  PyObject *names[NAME_COUNT];
  PyObject *hooks[HOOK_COUNT];
} NativeState;

/// What a NATIVE_FUNCTION capsule owns.
typedef struct NativeFunction {
  NormFunction *function;
  PyObject *allocate;    ///< (sizes, strides, dtype) -> tensor, on the function's device.
  PyObject *getStream;   ///< () -> int, or None on a device without streams.
  PyObject *isCapturing; ///< () -> bool, or None if the function does not tune.
  bool usesWorkspace;    ///< Some call has needed one.
} NativeFunction;

/// Consumes `status`, and raises it if it is a failure.
bool nativeCheck(const NativeState *state, NormStatus status);

/// The truth of `value`, which is consumed; -1 if it is NULL.
int nativeTakeTruth(PyObject *value);

PyObject *nativeRoute(PyObject *module, PyObject *operands);
PyObject *nativeLaunch(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

#endif
