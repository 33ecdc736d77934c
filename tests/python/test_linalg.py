import inspect
import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from caldgemm._arrays import NUMPY
from matrices import DTYPES, assert_close, list_layouts, make_array, to_numpy
from numpy.testing import assert_array_equal

import caldgemm
from caldgemm import linalg

Convert = Callable[[Any], Any]
FUNCTION_NAMES = ["solve", "inv", "cholesky", "qr", "eigh", "svd", "lstsq"]
SHAPES = [(9, 9), (12, 5), (5, 12), (1, 3), (3, 1)]
for_each_dtype = pytest.mark.parametrize("dtype", DTYPES)


def make_definite_matrix(order: int, dtype: str) -> Any:
    a = make_array((order, order), dtype)
    return a @ a.conj().T + 100 * np.eye(order, dtype=dtype)


def make_regular_matrix(order: int, dtype: str) -> Any:
    """Is well conditioned, but needs pivoting."""
    return make_array((order, order), dtype) + 300 * np.eye(order, dtype=dtype)[::-1]


def assert_orthonormal_columns(q: Any) -> None:
    assert_close(q.conj().T @ q, np.eye(q.shape[1], dtype=q.dtype))


@for_each_dtype
def test_solve_and_inv_take_each_layout(convert: Convert, dtype: str) -> None:
    a, b = make_regular_matrix(70, dtype), make_array((70, 3), dtype)
    for left, right in zip(map(convert, list_layouts(a)), map(convert, list_layouts(b)), strict=True):
        for x, expected in [
            (linalg.solve(left, right), np.linalg.solve(a, b)),
            (linalg.solve(left, right[:, 0]), np.linalg.solve(a, b[:, 0])),
            (linalg.inv(left), np.linalg.inv(a)),
        ]:
            assert type(x) is type(left)
            assert to_numpy(x).flags.c_contiguous
            assert_close(x, expected)
        assert_array_equal(to_numpy(left), a)
        assert_array_equal(to_numpy(right), b)


@pytest.mark.parametrize(("order", "rhs_count"), [(1, 1), (1, 3), (5, 40), (90, 90)])
def test_solve_takes_any_shape_in_either_order(order: int, rhs_count: int) -> None:
    a, b = make_regular_matrix(order, "float64"), make_array((order, rhs_count))
    for left, right in itertools.product(list_layouts(a)[:3], list_layouts(b)[:3]):
        assert_close(linalg.solve(left, right), np.linalg.solve(a, b))


def test_solve_runs_on_the_device(convert: Convert) -> None:
    before = caldgemm.report().device_flops
    linalg.solve(convert(make_regular_matrix(30, "float64")), make_array((30,)))
    assert caldgemm.report().device_flops > before


@for_each_dtype
def test_cholesky_reads_one_triangle(convert: Convert, dtype: str) -> None:
    a = make_definite_matrix(70, dtype)
    expected = np.linalg.cholesky(a)
    lower = np.where(np.tri(70, dtype=bool), a, np.nan)
    for matrix in list_layouts(lower):
        assert_close(linalg.cholesky(convert(matrix)), expected)
        assert_close(linalg.cholesky(convert(matrix.conj().T), upper=True), expected.conj().T)


@for_each_dtype
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", ["reduced", "complete", "r", "raw"])
def test_qr_matches_numpy(convert: Convert, dtype: str, shape: tuple[int, int], mode: Any) -> None:
    a = make_array(shape, dtype)
    actual, expected = linalg.qr(convert(a), mode), np.linalg.qr(a, mode)
    for pair in [(actual, expected)] if mode == "r" else zip(actual, expected, strict=True):
        assert_close(*pair)


@for_each_dtype
@pytest.mark.parametrize("uplo", ["L", "u"])
def test_eigh_reads_one_triangle(convert: Convert, dtype: str, uplo: str) -> None:
    a = make_definite_matrix(20, dtype)
    result = linalg.eigh(convert(np.tril(a) if uplo == "L" else np.triu(a)), uplo)
    values, vectors = to_numpy(result.eigenvalues), to_numpy(result.eigenvectors)
    assert_close(values, np.linalg.eigvalsh(a))
    assert_close(vectors * values @ vectors.conj().T, a)
    assert_orthonormal_columns(vectors)


@for_each_dtype
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("full_matrices", [True, False])
def test_svd_reconstructs_the_matrix(
    convert: Convert, dtype: str, shape: tuple[int, int], full_matrices: bool
) -> None:
    a = make_array(shape, dtype)
    u, values, vh = map(to_numpy, linalg.svd(convert(a), full_matrices))
    expected = np.linalg.svd(a, full_matrices)
    assert (u.shape, vh.shape) == (expected[0].shape, expected[2].shape)
    assert_close(linalg.svd(convert(a), compute_uv=False), expected[1])
    assert_close(u[:, : min(shape)] * values @ vh[: min(shape)], a)
    assert_orthonormal_columns(u)
    assert_orthonormal_columns(vh.T)


@for_each_dtype
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rcond", [None, 0.5])
def test_lstsq_matches_numpy(
    convert: Convert, dtype: str, shape: tuple[int, int], rcond: float | None
) -> None:
    a, b = make_array(shape, dtype), make_array((shape[0], 2), dtype, seed=2)
    for right in (b, b[:, 0]):
        actual, expected = linalg.lstsq(convert(a), convert(right), rcond), np.linalg.lstsq(a, right, rcond)
        assert actual[2] == expected[2]
        for index in (0, 1, 3):
            assert_close(actual[index], expected[index])


@pytest.mark.parametrize("min_volume", [0, 1000])
def test_takes_stacks(convert: Convert, min_volume: int, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("caldgemm._arrays.MIN_STACKED_VOLUME", min_volume)
    a = make_definite_matrix(5, "float64") * np.arange(1.0, 7).reshape(2, 3, 1, 1)
    b = make_array((1, 3, 5, 2))
    assert_close(linalg.solve(convert(a), convert(b)), np.linalg.solve(a, b))
    assert_close(linalg.cholesky(convert(a)), np.linalg.cholesky(a))
    assert_close(linalg.qr(convert(a)).R, np.linalg.qr(a)[1])
    assert_close(linalg.svd(convert(a)).S, np.linalg.svd(a)[1])


def call_function(module: Any, name: str, a: Any) -> Any:
    """Returns the result that does not depend on a choice of signs."""
    operands = [a, np.ones((3, 1), "float32")] if name in ("solve", "lstsq") else [a]
    result = getattr(module, name)(*operands, **({"rcond": None} if name == "lstsq" else {}))
    return result[0 if name in ("eigh", "lstsq") else 1] if isinstance(result, tuple) else result


MATRIX = make_definite_matrix(3, "float64")


@pytest.mark.parametrize("name", FUNCTION_NAMES)
@pytest.mark.parametrize(
    "a",
    [
        MATRIX.tolist(),
        MATRIX.astype("int16"),
        MATRIX.astype(">f8"),
        MATRIX.astype("float16"),
        MATRIX.astype(object),
        MATRIX[0],
        MATRIX[:2],
        MATRIX[:2, :2],
        MATRIX[:0, :0],
        np.diag([1.0, 0, -1]),
    ],
)
def test_has_numpys_conversions_and_errors(name: str, a: Any) -> None:
    try:
        expected = call_function(np.linalg, name, a)
    except (np.linalg.LinAlgError, TypeError, ValueError) as error:
        with pytest.raises(type(error), match=re.escape(str(error))):
            call_function(linalg, name, a)
    else:
        assert_close(call_function(linalg, name, a), expected)


@pytest.mark.parametrize("name", ["svd", "lstsq"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_svd_rejects_non_finite_input(name: str, value: float) -> None:
    with pytest.raises(linalg.LinAlgError, match="SVD did not converge"):
        call_function(linalg, name, np.diag([1, value, 1]))


def test_reports_singular_and_indefinite_matrices(convert: Convert) -> None:
    a = convert(np.diag([1.0, 0, 1]))
    with pytest.raises(linalg.LinAlgError, match="Singular matrix"):
        linalg.solve(a, a)
    with pytest.raises(linalg.LinAlgError, match="Singular matrix"):
        linalg.inv(a)
    with pytest.raises(linalg.LinAlgError, match="not positive definite"):
        linalg.cholesky(a)


def test_rejects_invalid_options() -> None:
    with pytest.raises(ValueError, match="Unrecognized mode 'thin'"):
        linalg.qr(MATRIX, "thin")
    with pytest.raises(ValueError, match="UPLO argument"):
        linalg.eigh(MATRIX, "X")


@pytest.mark.skipif(np.__version__.startswith("1."), reason="NumPy 1 has other defaults")
@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_has_numpys_signature(name: str) -> None:
    def list_parameters(module: Any) -> list[Any]:
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(getattr(module, name)).parameters.values()
        ]

    assert list_parameters(linalg) == list_parameters(np.linalg)


def test_copies_a_matrix_in_several_tasks() -> None:
    a = make_array((1100, 1030))
    for order in ("C", "F"):
        assert_array_equal(NUMPY.copy(a, "float64", order, "upper"), np.triu(a))
