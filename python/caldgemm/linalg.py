"""`numpy.linalg`'s functions, with its signatures and errors, computed on the GPUs where that is faster.

Results are in C order, and belong to the operands' library and device: NumPy, CuPy or PyTorch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from . import _drivers
from ._arrays import (
    NUMPY,
    NumPyLibrary,
    choose_libraries,
    find_stack_shape,
    get_dtype_name,
    is_plain_matrix,
    iterate_stack,
)
from ._routines import TYPE_LETTERS, find_leading_dimension

__all__ = [
    "EighResult",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "cholesky",
    "eigh",
    "inv",
    "lstsq",
    "qr",
    "solve",
    "svd",
]


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _find_common_dtype(arrays: Sequence[Any]) -> str | None:
    """As in NumPy, integers count as float64. None for the types that NumPy rejects."""
    names = [get_dtype_name(array) for array in arrays]
    names = ["float64" if name.startswith(("int", "uint", "bool")) else name for name in names]
    return np.result_type(*names).name if set(names) <= set(TYPE_LETTERS) else None


def _to_c_order(library: NumPyLibrary, array: Any) -> Any:
    if array.ndim < 2 or find_leading_dimension(array.T) == array.shape[1]:
        return array
    return library.copy(array, get_dtype_name(array), "C")


def _map_stack(
    library: NumPyLibrary, driver: Callable[..., list[Any]], shape: tuple[int, ...], matrices: Sequence[Any]
) -> list[Any]:
    if not shape:
        return [_to_c_order(library, result) for result in driver(*matrices)]
    stacks: list[Any] = []
    for index, operands in iterate_stack(library, shape, matrices):
        results = driver(*operands)
        stacks = stacks or [library.allocate((*shape, *x.shape), get_dtype_name(x)) for x in results]
        for stack, result in zip(stacks, results, strict=True):
            library.assign(stack[index], result)
    return stacks


def _run(
    numpy_function: Callable[..., Any],
    driver: Callable[..., list[Any]],
    operands: Sequence[Any],
    *,
    accepts: Callable[..., bool] = lambda *_: True,
    runs_on_device_memory: bool = False,
) -> list[Any]:
    """Runs `driver` on each matrix. `numpy_function` gets all other input, and so raises NumPy's errors.

    A second operand is the right-hand side, and may be a vector.
    """
    library, result_library = choose_libraries(*operands)
    library = library if runs_on_device_memory else NUMPY
    with library.select_device():
        arrays = [library.convert(operand) for operand in operands]
        has_vector = len(arrays) == 2 and arrays[1].ndim == 1
        matrices = [arrays[0], arrays[1][:, None]] if has_vector else arrays
        dtype, shape = _find_common_dtype(arrays), None
        if dtype is not None and all(map(is_plain_matrix, matrices)) and accepts(*matrices):
            m, n = matrices[0].shape[-2:]
            shape = find_stack_shape(matrices, m * n * min(m, n))
        if shape is None:
            result = numpy_function(*map(NUMPY.convert, arrays))
            results = list(result) if isinstance(result, tuple) else [result]
        else:
            results = _map_stack(library, partial(driver, library, dtype), shape, matrices)
            results[0] = results[0][..., 0] if has_vector else results[0]
    return [x if isinstance(x, int | np.integer) else result_library.convert(x) for x in results]


def _is_square(a: Any) -> bool:
    return bool(a.shape[-2] == a.shape[-1])


def solve(a: Any, b: Any) -> Any:
    """Returns the x of a @ x = b. Raises LinAlgError if `a` is singular. See `numpy.linalg.solve`."""
    return _run(
        np.linalg.solve,
        _drivers.solve_system,
        [a, b],
        accepts=lambda a, b: _is_square(a) and b.shape[-2] == a.shape[-2],
        runs_on_device_memory=True,
    )[0]


def inv(a: Any) -> Any:
    """Returns the inverse. Raises LinAlgError if `a` is singular. See `numpy.linalg.inv`."""
    return _run(np.linalg.inv, _drivers.invert_matrix, [a], accepts=_is_square, runs_on_device_memory=True)[0]


def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    """Returns the triangular factor of a positive definite matrix. See `numpy.linalg.cholesky`."""
    # NumPy 1 has no parameter `upper`.
    numpy_function = partial(np.linalg.cholesky, upper=True) if upper else np.linalg.cholesky
    driver = partial(_drivers.factor_cholesky, upper=upper)
    return _run(numpy_function, driver, [a], accepts=_is_square, runs_on_device_memory=True)[0]


def qr(a: Any, mode: str = "reduced") -> Any:
    """Returns Q and R, or R for the mode "r", or (h, tau) for "raw". See `numpy.linalg.qr`."""
    numpy_function: Any = np.linalg.qr
    results = _run(
        partial(numpy_function, mode=mode),
        partial(_drivers.factor_qr, mode=mode),
        [a],
        accepts=lambda _: mode in ("reduced", "complete", "r", "raw"),
    )
    if len(results) == 1:
        return results[0]
    return tuple(results) if mode == "raw" else QRResult(*results)


def eigh(a: Any, UPLO: str = "L") -> EighResult:  # noqa: N803
    """Returns the eigenvalues, ascending, and eigenvectors of a Hermitian matrix. See `numpy.linalg.eigh`."""
    numpy_function: Any = np.linalg.eigh
    uplo = UPLO.upper()
    results = _run(
        partial(numpy_function, UPLO=uplo),
        partial(_drivers.compute_eigenpairs, uplo=uplo),
        [a],
        accepts=lambda a: _is_square(a) and uplo in ("L", "U"),
    )
    return EighResult(*results)


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """Returns U, S and Vh, or S alone without `compute_uv`. See `numpy.linalg.svd`."""
    numpy_function: Any = np.linalg.svd
    results = _run(
        partial(numpy_function, full_matrices=full_matrices, compute_uv=compute_uv, hermitian=hermitian),
        partial(_drivers.compute_svd, job=("A" if full_matrices else "S") if compute_uv else "N"),
        [a],
        accepts=lambda _: not hermitian,
    )
    return SVDResult(*results) if compute_uv else results[0]


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """Returns the solution, residuals, rank and singular values. See `numpy.linalg.lstsq`."""
    x, residuals, rank, singular_values = _run(
        partial(np.linalg.lstsq, rcond=rcond),
        partial(_drivers.solve_least_squares, rcond=rcond),
        [a, b],
        accepts=lambda a, b: a.ndim == b.ndim == 2 and a.shape[0] == b.shape[0],
    )
    return x, residuals, rank, singular_values
