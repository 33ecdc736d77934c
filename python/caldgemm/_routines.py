"""Calls BLAS and LAPACK routines: the drop-in's for host matrices, and the C API's for device matrices.

Arguments are in the order of the Fortran routine, without `info`. A string is an option letter, and a float
is alpha or beta. A vector becomes its address, and a column-major matrix its address and leading dimension.
ctypes releases the GIL during each call.
"""

import ctypes
import functools
import importlib
import os
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._libraries import PREFIX, Error, load_dropin

TYPE_LETTERS = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}

# From caldgemm.h.
COL_MAJOR = 102
OPTION_VALUES = {"N": 111, "T": 112, "U": 121, "L": 122}
OUT_OF_MEMORY = 3


@dataclass(frozen=True)
class Workspace:
    """A LAPACK work array whose size a workspace query returns."""

    dtype: str
    has_length_argument: bool = True


@functools.cache
def find_fortran_function(routine: str) -> tuple[Any, int]:
    """Returns `routine` in NumPy's naming scheme, from the drop-in if possible, and its largest integer."""
    module = importlib.import_module("numpy.linalg._umath_linalg")
    lapack = ctypes.CDLL(module.__file__, os.RTLD_NOLOAD)
    for name in (f"scipy_{routine}_64_", f"{routine}_64_", f"scipy_{routine}_", f"{routine}_"):
        if hasattr(lapack, name):
            is_ilp64 = name.endswith("64_") or getattr(module, "_ilp64", False)
            return getattr(load_dropin(), name, lapack[name]), 2 ** (63 if is_ilp64 else 31) - 1
    raise Error(f"{routine}: {module.__file__} links no BLAS and LAPACK library with this routine")


def find_leading_dimension(matrix: Any) -> int | None:
    """Returns None unless `matrix` is column-major."""
    _, row_stride, col_stride = _native.get_layout(matrix)
    row_count, col_count = matrix.shape
    leading_dimension: int = col_stride if col_count > 1 else row_count
    return (
        leading_dimension if (row_stride == 1 or row_count == 1) and leading_dimension >= row_count else None
    )


def _expand_arrays(arguments: list[Any]) -> list[Any]:
    expanded: list[Any] = []
    for argument in arguments:
        if isinstance(argument, str | int | float):
            expanded.append(argument)
        elif argument.ndim == 1:
            expanded.append(ctypes.c_void_p(argument.ctypes.data))
        else:
            expanded += [ctypes.c_void_p(_native.get_layout(argument)[0]), find_leading_dimension(argument)]
    return expanded


def _call_fortran(routine: str, dtype: str, arguments: list[Any]) -> int:
    """Integers are stored in 64 bits, whose lower half serves a library with 32-bit integers."""
    function, max_integer = find_fortran_function(routine)
    values: list[Any] = []
    for argument in _expand_arrays(arguments):
        if isinstance(argument, int):
            if argument > max_integer:
                raise OverflowError(
                    f"{routine}: a size is {argument}; NumPy's LAPACK takes at most {max_integer}"
                )
            argument = ctypes.byref(ctypes.c_int64(argument))
        elif isinstance(argument, float):
            argument = np.array(argument, dtype).tobytes()
        values.append(argument.encode() if isinstance(argument, str) else argument)
    info = ctypes.c_int64()
    if not routine.endswith("gemm"):
        values.append(ctypes.byref(info))
    # The drop-in's symbols read four string lengths.
    function(*values, *[ctypes.c_size_t(1)] * 4)
    return ctypes.c_int32(info.value).value


def _expand_workspaces(arguments: tuple[Any, ...], arrays: dict[int, Any], is_query: bool) -> list[Any]:
    expanded = []
    for index, argument in enumerate(arguments):
        expanded.append(arrays.get(index, argument))
        if index in arrays and argument.has_length_argument:
            expanded.append(-1 if is_query else arrays[index].size)
    return expanded


def call_on_host(stem: str, dtype: str, *arguments: Any) -> int:
    """Calls the routine `stem`, such as "gesv", for `dtype`. Returns LAPACK's `info`."""
    routine = TYPE_LETTERS[dtype] + stem
    work = {
        i: np.zeros(1, argument.dtype)
        for i, argument in enumerate(arguments)
        if isinstance(argument, Workspace)
    }
    if work:
        _call_fortran(routine, dtype, _expand_workspaces(arguments, work, is_query=True))
    # A size in single precision may have been rounded down.
    work = {i: np.empty(int(float(size[0].real) * (1 + 2**-22)) + 1, size.dtype) for i, size in work.items()}
    return _call_fortran(routine, dtype, _expand_workspaces(arguments, work, is_query=False))


class _Context:
    """The process's one context of the C API, which the first call on device arrays creates."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.handle = ctypes.c_void_p()

    @functools.cached_property
    def library(self) -> ctypes.CDLL:
        library = ctypes.CDLL(str(PREFIX / "lib" / "libcaldgemm.so"))
        library.caldgemm_last_error.restype = ctypes.c_char_p
        return library

    def check_status(self, status: int) -> None:
        if status != 0:
            message = self.library.caldgemm_last_error().decode(errors="replace")
            raise MemoryError(message) if status == OUT_OF_MEMORY else Error(message)

    def call(self, routine: str, *values: Any) -> None:
        with self.lock:
            if not self.handle:
                self.check_status(self.library.caldgemm_create(None, ctypes.byref(self.handle)))
        self.check_status(getattr(self.library, f"caldgemm_{routine}")(self.handle, *values))


_CONTEXT = _Context()


def _convert_api_argument(argument: Any, dtype: str) -> Any:
    if isinstance(argument, str):
        return OPTION_VALUES[argument]
    if isinstance(argument, float):
        real_types = {"float32": ctypes.c_float, "float64": ctypes.c_double}
        return real_types[dtype](argument) if dtype in real_types else np.array(argument, dtype).tobytes()
    return ctypes.c_int64(argument) if isinstance(argument, int) else argument


def call_on_device(stem: str, dtype: str, *arguments: Any) -> int:
    """Like call_on_host(), for matrices in CUDA device memory. The C API needs no workspace."""
    expanded = _expand_arrays([argument for argument in arguments if not isinstance(argument, Workspace)])
    values = [_convert_api_argument(argument, dtype) for argument in expanded]
    info = ctypes.c_int64()
    _CONTEXT.call(
        TYPE_LETTERS[dtype] + stem,
        *([COL_MAJOR, *values] if stem == "gemm" else [*values, ctypes.byref(info)]),
    )
    return info.value
