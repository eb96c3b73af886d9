// Decides whether a call can skip PyTorch's dispatcher, which costs more than a launch does.

#include "native.h"

/// The same values are in _ops.py.
typedef enum Route {
  ROUTE_FAILED = -1,
  ROUTE_DIRECT = 0,   ///< Nothing needs to know of the call.
  ROUTE_AUTOGRAD = 1, ///< Only autograd does.
  ROUTE_DISPATCH = 2,
} Route;

static Route routeIf(PyObject *condition, Route route) {
  int truth = nativeTakeTruth(condition);
  if (truth < 0)
    return ROUTE_FAILED;
  return truth ? route : ROUTE_DIRECT;
}

static Route routeOperand(const NativeState *state, PyObject *operand, bool *sawTensor) {
  PyObject *type = (PyObject *)Py_TYPE(operand);
  if (type != state->hooks[HOOK_TENSOR] && type != state->hooks[HOOK_PARAMETER]) {
    bool isSubclass = PyObject_TypeCheck(operand, (PyTypeObject *)state->hooks[HOOK_TENSOR]);
    return isSubclass ? ROUTE_DISPATCH : ROUTE_DIRECT;
  }
  PyObject *const *names = state->names;
  // Tensors on different devices are refused later, so one answers for all.
  Route route = *sawTensor
                    ? ROUTE_DIRECT
                    : routeIf(PyObject_GetAttr(operand, names[NAME_IS_META]), ROUTE_DISPATCH);
  *sawTensor = true;
  if (route == ROUTE_DIRECT)
    route = routeIf(PyObject_CallMethodObjArgs(operand, names[NAME_IS_NEG], NULL), ROUTE_DISPATCH);
  if (route == ROUTE_DIRECT)
    route = routeIf(PyObject_GetAttr(operand, names[NAME_REQUIRES_GRAD]), ROUTE_AUTOGRAD);
  return route;
}

static Route routeCall(const NativeState *state, PyObject *operands) {
  PyObject *interceptions = state->hooks[HOOK_INTERCEPTIONS];
  for (Py_ssize_t i = 0, count = PyTuple_Size(interceptions); i < count; ++i) {
    Route route = routeIf(PyObject_CallNoArgs(PyTuple_GetItem(interceptions, i)), ROUTE_DISPATCH);
    if (route != ROUTE_DIRECT)
      return route;
  }
  Py_ssize_t count = PyTuple_Size(operands);
  if (count < 0)
    return ROUTE_FAILED;
  bool requiresGrad = false, sawTensor = false;
  for (Py_ssize_t i = 0; i < count; ++i) {
    Route route = routeOperand(state, PyTuple_GetItem(operands, i), &sawTensor);
    if (route == ROUTE_FAILED || route == ROUTE_DISPATCH)
      return route;
    requiresGrad |= route == ROUTE_AUTOGRAD;
  }
  if (!requiresGrad)
    return ROUTE_DIRECT;
  return routeIf(PyObject_CallNoArgs(state->hooks[HOOK_GRAD_ENABLED]), ROUTE_AUTOGRAD);
}

PyObject *nativeRoute(PyObject *module, PyObject *operands) {
  Route route = routeCall(PyModule_GetState(module), operands);
  return route == ROUTE_FAILED ? NULL : PyLong_FromLong(route);
}
