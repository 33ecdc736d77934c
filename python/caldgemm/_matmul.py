"""The matrix product."""

from typing import Any

import numpy as np

from ._arrays import (
    NUMPY,
    NumPyLibrary,
    choose_libraries,
    find_stack_shape,
    get_dtype_name,
    is_plain_matrix,
    iterate_stack,
)
from ._routines import TYPE_LETTERS


def _multiply(library: NumPyLibrary, dtype: str, a: Any, b: Any, c: Any) -> None:
    output = library.find_operand(c, dtype)
    if output is None:
        temporary = library.allocate(c.shape, dtype)
        _multiply(library, dtype, a, b, temporary)
        return library.assign(c, temporary)
    if output[0] == "T":
        a, b, c = b.T, a.T, c.T
    (m, k), n = a.shape, b.shape[1]
    (transa, a), (transb, b) = (
        library.find_operand(x, dtype) or ("N", library.copy(x, dtype, "F")) for x in (a, b)
    )
    library.call("gemm", dtype, transa, transb, m, n, k, 1.0, a, b, 0.0, c)
    return None


def _find_product(a: Any, b: Any) -> tuple[tuple[int, ...], str] | None:
    """Returns the result's shape and type, or None if the product is not one for GEMM."""
    if not is_plain_matrix(a) or not is_plain_matrix(b) or a.shape[-1] != b.shape[-2]:
        return None
    names = [get_dtype_name(a), get_dtype_name(b)]
    if not any(name in TYPE_LETTERS for name in names) or not all(name in np.sctypeDict for name in names):
        return None
    (m, k), n = a.shape[-2:], b.shape[-1]
    shape, dtype = find_stack_shape([a, b], m * n * k), np.result_type(*names).name
    return ((*shape, m, n), dtype) if shape is not None and dtype in TYPE_LETTERS else None


def _compute_product(library: NumPyLibrary, a: Any, b: Any, out: Any) -> Any:
    """`out` is None unless the library is NumPy."""
    product = _find_product(a, b)
    if product is None or (out is not None and not _is_valid_output(out, *product)):
        return library.module.matmul(a, b, out=out)
    shape, dtype = product
    is_direct = out is not None and not any(np.may_share_memory(out, x) for x in (a, b))
    c = out if is_direct else library.allocate(shape, dtype)
    for index, matrices in iterate_stack(library, shape[:-2], [a, b]):
        _multiply(library, dtype, matrices[0], matrices[1], c[index])
    if out is None or is_direct:
        return c
    library.assign(out, c)
    return out


def _is_valid_output(out: Any, shape: tuple[int, ...], dtype: str) -> bool:
    if not isinstance(out, np.ndarray) or not is_plain_matrix(out):
        return False
    return out.shape == shape and out.flags.writeable and NUMPY.is_accessible(out, dtype)


def _describe_array(array: Any) -> str:
    name = f"{type(array).__module__}.{type(array).__name__}"
    return f"{name} of shape {tuple(array.shape)} and {array.dtype}" if hasattr(array, "dtype") else name


def matmul(a: Any, b: Any, /, out: Any = None) -> Any:
    """Returns the matrix product, as `numpy.matmul` does, computed on the GPUs where that is faster.

    The result belongs to the operands' library and device. `out`, if given, receives it.
    """
    library, result_library = choose_libraries(a, b, out)
    with library.select_device():
        is_host_call = library is result_library is NUMPY
        c = _compute_product(library, library.convert(a), library.convert(b), out if is_host_call else None)
        if is_host_call:
            return c
        c = result_library.convert(c)
        if out is None:
            return c
        if type(out) is not type(c) or out.shape != c.shape or out.dtype != c.dtype:
            raise ValueError(f"matmul: out is {_describe_array(out)}; expected {_describe_array(c)}")
        out[...] = c
        return out
