"""Replacing the C functions that one of CuPy's Cython modules exports to the others.

Those read the function pointers from `__pyx_capi__` when they are imported. Each is replaced by a
C function that calls a Python one. A ctypes callback would not do: an exception cannot leave it,
and CuPy's destructors would still call it after Python has freed it.
"""

import ctypes

from . import build

_PREAMBLE = """
typedef struct _object PyObject;
extern "C" {
extern PyObject _Py_NoneStruct;
int Py_IsInitialized(void);
void Py_IncRef(PyObject *), Py_DecRef(PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
long long PyLong_AsLongLong(PyObject *);
}
static PyObject *none() { Py_IncRef(&_Py_NoneStruct); return &_Py_NoneStruct; }
static long long number(PyObject *result, long long failure) {
    if (!result) return failure;
    long long value = PyLong_AsLongLong(result);
    Py_DecRef(result);
    return value;
}
"""
_FUNCTION = """
extern "C" {{ PyObject *python_{name}; }}
extern "C" {result} c_{name}({parameters}) {{
    if (!Py_IsInitialized()) return {idle};
    PyObject *result = PyObject_CallFunction(python_{name}, "({codes})"{arguments});
    return {returned};
}}
"""
# For each type, its code in a format for PyObject_CallFunction.
_CODES = {"PyObject *": "O", "int": "i", "unsigned int": "I", "long long": "L"}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def replace(module, functions):
    """Have these functions called in place of the module's, from Cython and from Python."""
    # A capsule is named after its function's C signature.
    signatures = {name: _capsule_name(module.__pyx_capi__[name]) for name in functions}
    source = "".join(
        _definition(name, ctypes.string_at(signature).decode())
        for name, signature in signatures.items()
    )
    library = build.host_library(_PREAMBLE + source)
    for name, function in functions.items():
        ctypes.py_object.in_dll(library, f"python_{name}").value = function
        address = ctypes.cast(library[f"c_{name}"], ctypes.c_void_p)
        module.__pyx_capi__[name] = _new_capsule(address, signatures[name], None)
        setattr(module, name, function)


def _definition(name, signature):
    result, _, rest = signature.removesuffix(")").partition("(")
    # Cython's own parameters come last: a flag, and then any optional arguments.
    declared = [] if rest == "void" else rest.partition("int __pyx_skip_dispatch")[0].split(",")
    types = [_plain_type(text) for text in declared if text.strip()]
    result = _plain_type(result)
    is_object = result == "PyObject *"
    return _FUNCTION.format(
        name=name,
        result=result,
        parameters=", ".join(f"{kind} a{n}" for n, kind in enumerate(types)),
        codes="".join(_CODES[kind] for kind in types),
        arguments="".join(f", a{n}" for n in range(len(types))),
        idle="none()" if is_object else "0",
        # These are the values after which Cython looks for an exception.
        returned="result" if is_object else f"number(result, {-1 if result == 'int' else 0})",
    )


def _plain_type(text):
    text = text.strip()
    if text.endswith("*"):
        return "PyObject *"
    return text if text in _CODES else "long long"
