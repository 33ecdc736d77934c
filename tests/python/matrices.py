"""Seeded operands, and comparisons."""

from typing import Any

import numpy as np

DTYPES = ["float32", "float64", "complex64", "complex128"]


def make_array(shape: tuple[int, ...], dtype: str = "float64", seed: int = 1) -> Any:
    """Returns small integers, whose products are exact."""
    real, imaginary = np.random.default_rng(seed).integers(-9, 10, (2, *shape))
    return (real + 1j * imaginary if dtype.startswith("complex") else real).astype(dtype)


def list_layouts(matrix: Any) -> list[Any]:
    """Returns `matrix` in C order, in Fortran order, padded, with two non-unit strides, and reversed."""
    row_count, col_count = matrix.shape
    padded, spread = (np.zeros((2 * row_count, 3 * col_count), matrix.dtype) for _ in range(2))
    views = [padded[:row_count, :col_count], spread[::2, ::3], np.empty_like(matrix)[::-1, ::-1]]
    for view in views:
        view[...] = matrix
    return [matrix, np.asfortranarray(matrix), *views]


def to_numpy(array: Any) -> Any:
    return (
        array.get() if hasattr(array, "get") else np.asarray(array.cpu() if hasattr(array, "cpu") else array)
    )


def assert_close(actual: Any, expected: Any) -> None:
    actual = to_numpy(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    tolerance = 2000 * np.finfo(expected.dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
