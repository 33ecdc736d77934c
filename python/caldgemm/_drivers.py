"""The LAPACK calls behind each function of `caldgemm.linalg`, for one matrix that is not empty.

No operand is modified. The results may be in either memory order.
"""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from . import _native
from ._arrays import NUMPY, NumPyLibrary
from ._routines import Workspace


def _get_real_dtype(dtype: str) -> str:
    return np.finfo(np.dtype(dtype)).dtype.name


def _is_complex(dtype: str) -> bool:
    return dtype.startswith("complex")


def _check_info(info: int, message: str) -> None:
    if info != 0:
        raise LinAlgError(message)


def _copy_finite_matrix(library: NumPyLibrary, dtype: str, a: Any, message: str) -> Any:
    """LAPACK's SVD drivers may never return if an element is infinite or NaN."""
    if not np.isfinite(a).all():
        raise LinAlgError(message)
    return library.copy(a, dtype, "F")


def _try_solve_without_copy(library: NumPyLibrary, dtype: str, a: Any, b: Any) -> list[Any]:
    """Returns [x], or [] if the operands or the devices do not allow it. `b` is None for the identity."""
    if library is not NUMPY or dtype != "float64" or NUMPY.find_operand(a, dtype) is None:
        return []
    if b is not None and NUMPY.find_operand(b, dtype) is None:
        b = NUMPY.copy(b, dtype, "F")
    x = np.empty(a.shape if b is None else b.shape, order="F" if a.flags.f_contiguous else "C")
    info = _native.try_solve(a, b, x)
    _check_info(info or 0, "Singular matrix")
    return [] if info is None else [x]


def solve_system(library: NumPyLibrary, dtype: str, a: Any, b: Any) -> list[Any]:
    if results := _try_solve_without_copy(library, dtype, a, b):
        return results
    n, rhs_count = b.shape
    factors, x = library.copy(a, dtype, "F"), library.copy(b, dtype, "F")
    _check_info(
        library.call("gesv", dtype, n, rhs_count, factors, np.empty(n, np.int64), x), "Singular matrix"
    )
    return [x]


def invert_matrix(library: NumPyLibrary, dtype: str, a: Any) -> list[Any]:
    if results := _try_solve_without_copy(library, dtype, a, None):
        return results
    n = a.shape[0]
    inverse, pivots = library.copy(a, dtype, "F"), np.empty(n, np.int64)
    _check_info(library.call("getrf", dtype, n, n, inverse, pivots), "Singular matrix")
    _check_info(library.call("getri", dtype, n, inverse, pivots, Workspace(dtype)), "Singular matrix")
    return [inverse]


def factor_cholesky(library: NumPyLibrary, dtype: str, a: Any, *, upper: bool) -> list[Any]:
    # LAPACK sees the transpose of a row-major matrix, and so the other triangle.
    factor = library.copy(a, dtype, "C", "upper" if upper else "lower")
    info = library.call("potrf", dtype, "L" if upper else "U", a.shape[0], factor.T)
    _check_info(info, "Matrix is not positive definite")
    return [factor]


def factor_qr(library: NumPyLibrary, dtype: str, a: Any, *, mode: str) -> list[Any]:
    (m, n), k = a.shape, min(a.shape)
    q_col_count = m if mode == "complete" else k
    storage, tau = library.allocate_matrix(m, max(n, q_col_count), dtype), np.empty(k, dtype)
    reflectors, q = storage[:, :n], storage[:, :q_col_count]
    library.assign(reflectors, a)
    message = "Incorrect argument found while performing QR factorization"
    _check_info(library.call("geqrf", dtype, m, n, reflectors, tau, Workspace(dtype)), message)
    if mode == "raw":
        return [reflectors.T, tau]
    r = library.copy(reflectors[:q_col_count], dtype, "C", "upper")
    if mode == "r":
        return [r]
    stem = "ungqr" if _is_complex(dtype) else "orgqr"
    _check_info(library.call(stem, dtype, m, q_col_count, k, q, tau, Workspace(dtype)), message)
    return [q, r]


def compute_eigenpairs(library: NumPyLibrary, dtype: str, a: Any, *, uplo: str) -> list[Any]:
    n, real_dtype = a.shape[0], _get_real_dtype(dtype)
    vectors, values = library.copy(a, dtype, "F"), np.empty(n, real_dtype)
    stem, work_types = ("heevd", [dtype, real_dtype]) if _is_complex(dtype) else ("syevd", [dtype])
    info = library.call(stem, dtype, "V", uplo, n, vectors, values, *map(Workspace, [*work_types, "int64"]))
    _check_info(info, "Eigenvalues did not converge")
    return [values, vectors]


def compute_svd(library: NumPyLibrary, dtype: str, a: Any, *, job: str) -> list[Any]:
    (m, n), k, real_dtype = a.shape, min(a.shape), _get_real_dtype(dtype)
    u_shape, vh_shape = {"A": ((m, m), (n, n)), "S": ((m, k), (k, n)), "N": ((1, 1), (1, 1))}[job]
    u, vh = library.allocate_matrix(*u_shape, dtype), library.allocate_matrix(*vh_shape, dtype)
    values = np.empty(k, real_dtype)
    work: list[Any] = [Workspace(dtype), np.empty(8 * k, np.int64)]
    if _is_complex(dtype):
        work.insert(1, np.empty(7 * k if job == "N" else k * max(5 * k + 7, 2 * (m + n) + 1), real_dtype))
    message = "SVD did not converge"
    a = _copy_finite_matrix(library, dtype, a, message)
    _check_info(library.call("gesdd", dtype, job, m, n, a, values, u, vh, *work), message)
    return [values] if job == "N" else [u, values, vh]


def solve_least_squares(
    library: NumPyLibrary, dtype: str, a: Any, b: Any, *, rcond: float | None
) -> list[Any]:
    (m, n), rhs_count, real_dtype = a.shape, b.shape[1], _get_real_dtype(dtype)
    x = library.allocate_matrix(max(m, n), rhs_count, dtype)
    library.assign(x[:m], b)
    x[m:] = 0
    values, rank = np.empty(min(m, n), real_dtype), np.zeros(1, np.int64)
    threshold = np.array([np.finfo(values.dtype).eps * max(m, n) if rcond is None else rcond], real_dtype)
    unsized_types = [real_dtype, "int64"] if _is_complex(dtype) else ["int64"]
    work = [Workspace(dtype), *(Workspace(name, has_length_argument=False) for name in unsized_types)]
    message = "SVD did not converge in Linear Least Squares"
    a = _copy_finite_matrix(library, dtype, a, message)
    _check_info(library.call("gelsd", dtype, m, n, rhs_count, a, x, values, threshold, rank, *work), message)
    # The rows below the solution hold each residual vector in an orthogonal basis.
    residuals = np.linalg.norm(x[n:], axis=0) ** 2 if rank[0] == n < m else np.empty(0, real_dtype)
    return [library.copy(x[:n], dtype, "C"), residuals, np.int32(rank[0]), values]
