// Joins the results of a kernel that is already launched to autograd's graph.
//
// The dispatch's `apply` is that of an autograd.Function whose `forward` is nativeForward. It is
// given the operands whose gradients are wanted and then a note, which only passes through to
// there.

#include "call.h"

enum { NOTE_OUTPUTS, NOTE_SAVED, NOTE_SCALAR, NOTE_SIZE };

/// Borrows the operand or result at `position`, where results follow operands. None gives None.
static PyObject *pick(const Call *call, PyObject *results, PyObject *position) {
  if (position == Py_None)
    return Py_None;
  Py_ssize_t index = PyLong_AsSsize_t(position);
  return index < call->operandCount ? PyTuple_GetItem(call->operands, index)
                                    : PyList_GetItem(results, index - call->operandCount);
}

static PyObject *pickAll(const Call *call, PyObject *results, PyObject *positions) {
  Py_ssize_t count = PyTuple_Size(positions);
  PyObject *picked = count < 0 ? NULL : PyTuple_New(count);
  for (Py_ssize_t i = 0; picked && i < count; ++i) {
    PyObject *item = pick(call, results, PyTuple_GetItem(positions, i));
    if (!item || PyTuple_SetItem(picked, i, Py_NewRef(item)) < 0)
      Py_CLEAR(picked);
  }
  return picked;
}

/// A single output stands for itself, which autograd handles faster than a tuple.
static PyObject *pickOutputs(PyObject *results, PyObject *dispatch) {
  Py_ssize_t count = PyLong_AsSsize_t(PyTuple_GetItem(dispatch, DISPATCH_OUTPUTS));
  if (count == 1)
    return Py_XNewRef(PyList_GetItem(results, 0));
  PyObject *first = count < 0 ? NULL : PyList_GetSlice(results, 0, count);
  PyObject *outputs = first ? PyList_AsTuple(first) : NULL;
  Py_XDECREF(first);
  return outputs;
}

static PyObject *makeNote(const Call *call, PyObject *dispatch, PyObject *results) {
  PyObject *scalar = pick(call, results, PyTuple_GetItem(dispatch, DISPATCH_SCALAR));
  PyObject *outputs = scalar ? pickOutputs(results, dispatch) : NULL;
  PyObject *saved =
      outputs ? pickAll(call, results, PyTuple_GetItem(dispatch, DISPATCH_SAVED)) : NULL;
  PyObject *note = saved ? PyTuple_Pack(NOTE_SIZE, outputs, saved, scalar) : NULL;
  Py_XDECREF(saved);
  Py_XDECREF(outputs);
  return note;
}

static PyObject *makeArguments(const Call *call, PyObject *note) {
  PyObject *arguments = PyTuple_New(call->wantedCount + 1);
  if (!arguments)
    return NULL;
  Py_ssize_t count = 0;
  for (Py_ssize_t i = 0; i < call->operandCount; ++i)
    if (call->kind.operands[i].wanted)
      PyTuple_SetItem(arguments, count++, Py_NewRef(PyTuple_GetItem(call->operands, i)));
  PyTuple_SetItem(arguments, count, Py_NewRef(note));
  return arguments;
}

static bool replaceFirst(PyObject *results, PyObject *outputs) {
  if (!PyTuple_CheckExact(outputs))
    return PyList_SetItem(results, 0, Py_NewRef(outputs)) == 0;
  Py_ssize_t count = PyTuple_Size(outputs);
  for (Py_ssize_t i = 0; i < count; ++i)
    if (PyList_SetItem(results, i, Py_NewRef(PyTuple_GetItem(outputs, i))) < 0)
      return false;
  return true;
}

bool callRecord(const Call *call, PyObject *dispatch, PyObject *results) {
  PyObject *note = makeNote(call, dispatch, results);
  PyObject *arguments = note ? makeArguments(call, note) : NULL;
  PyObject *outputs =
      arguments ? PyObject_Call(PyTuple_GetItem(dispatch, DISPATCH_APPLY), arguments, NULL) : NULL;
  bool recorded = outputs && replaceFirst(results, outputs);
  Py_XDECREF(outputs);
  Py_XDECREF(arguments);
  Py_XDECREF(note);
  return recorded;
}

PyObject *nativeForward(PyObject *module, PyObject *arguments) {
  Py_ssize_t count = PyTuple_Size(arguments);
  PyObject *note = count > 1 ? PyTuple_GetItem(arguments, count - 1) : Py_None;
  if (!PyTuple_Check(note) || PyTuple_Size(note) != NOTE_SIZE)
    return PyErr_Format(PyExc_TypeError, "forward takes a context, tensors and a note");
  PyObject *const *names = ((NativeState *)PyModule_GetState(module))->names;
  PyObject *context = PyTuple_GetItem(arguments, 0);
  PyObject *outputs = PyTuple_GetItem(note, NOTE_OUTPUTS);
  PyObject *scalar = PyTuple_GetItem(note, NOTE_SCALAR);
  // The first two do what save_for_backward and set_materialize_grads do.
  bool failed = PyObject_SetAttr(context, names[NAME_TO_SAVE], PyTuple_GetItem(note, NOTE_SAVED)) ||
                (PyTuple_CheckExact(outputs) &&
                 PyObject_SetAttr(context, names[NAME_MATERIALIZE_GRADS], Py_False)) ||
                (scalar != Py_None && PyObject_SetAttr(context, names[NAME_SCALAR], scalar));
  return failed ? NULL : Py_NewRef(outputs);
}
