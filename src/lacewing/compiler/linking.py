"""Finding outside functions by name, so that cached code holds no addresses."""

import ctypes
import functools
from importlib import import_module

import numpy as np

from lacewing.compiler.operations import Symbol, log_gamma

LOG_GAMMAS, TABULATED = Symbol("table", "lgamma"), 2**13  # of the whole numbers below that

# Of every compiled function: the workspace and two pointers. ctypes releases the GIL for the call.
Signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)

_CYTHON_MODULES = {
    "special": "scipy.special.cython_special",
    "blas": "scipy.linalg.cython_blas",
    "lapack": "scipy.linalg.cython_lapack",
}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def find(symbol: Symbol) -> int:
    """The address of a function. The C library's are left to the linker, which finds them in the process."""
    if symbol == LOG_GAMMAS:
        return int(_log_gammas().ctypes.data)
    if symbol.library in _CYTHON_MODULES:
        for name, capsule in import_module(_CYTHON_MODULES[symbol.library]).__pyx_capi__.items():
            signature = _capsule_name(capsule)
            # A function of several types has one entry for each, with a prefix.
            is_real = name.removeprefix("__pyx_fuse_").lstrip("0123456789_") == symbol.name and _all_double(signature)
            if is_real or (name == symbol.name and symbol.library != "special"):
                return int(_capsule_pointer(capsule, signature))
        raise LookupError(f"SciPy has no C function {symbol} of doubles")
    library = ctypes.pythonapi if symbol.library == "python" else ctypes.CDLL(np.random._generator.__file__)  # type: ignore[attr-defined]
    return int(ctypes.cast(library[symbol.name], ctypes.c_void_p).value or 0)


@functools.cache
def _log_gammas() -> np.ndarray:
    return np.asarray(log_gamma(np.arange(float(TABULATED))))


def _all_double(signature: bytes) -> bool:
    words = signature.decode().replace("int __pyx_skip_dispatch", "").translate(str.maketrans("(),", "   ")).split()
    return set(words) == {"double"}
