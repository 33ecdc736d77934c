import itertools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from matrices import DTYPES, list_layouts, make_array, to_numpy
from numpy.testing import assert_array_equal

import caldgemm


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(70, 9, 67), (1, 5, 3), (5, 1, 3), (4, 5, 1)])
def test_multiplies_in_each_layout(convert: Callable[[Any], Any], dtype: str, m: int, n: int, k: int) -> None:
    a, b = make_array((m, k), dtype), make_array((k, n), dtype, seed=2)
    for left, right in itertools.product(list_layouts(a), list_layouts(b)):
        c = caldgemm.matmul(convert(left), convert(right))
        assert type(c) is type(convert(a))
        assert_array_equal(to_numpy(c), a @ b, strict=True)


def test_runs_on_the_device(convert: Callable[[Any], Any]) -> None:
    before = caldgemm.report().device_flops
    caldgemm.matmul(convert(make_array((20, 30))), make_array((30, 10)))
    assert caldgemm.report().device_flops - before == 2 * 20 * 30 * 10


def test_writes_to_each_layout_of_out() -> None:
    a, b = make_array((7, 5)), make_array((5, 6), seed=2)
    for out in list_layouts(np.full((7, 6), np.nan)):
        assert caldgemm.matmul(a, b, out=out) is out
        assert_array_equal(out, a @ b)


def test_out_may_be_an_operand(convert: Callable[[Any], Any]) -> None:
    a = make_array((40, 40))
    operand = convert(a.copy())
    assert caldgemm.matmul(operand, operand, out=operand) is operand
    assert_array_equal(to_numpy(operand), a @ a)


def test_broadcasts_stacks(convert: Callable[[Any], Any], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("caldgemm._arrays.MIN_STACKED_VOLUME", 0)
    a, b = make_array((2, 1, 4, 5)), make_array((3, 5, 6), seed=2)
    before = caldgemm.report().device_flops
    assert_array_equal(to_numpy(caldgemm.matmul(convert(a), convert(b))), a @ b, strict=True)
    assert caldgemm.report().device_flops > before


MATRIX = make_array((4, 4))
UNALIGNED = np.frombuffer(b"\0" + MATRIX.tobytes(), offset=1).reshape(4, 4)


@pytest.mark.parametrize(
    "a",
    [
        MATRIX.tolist(),
        MATRIX[0],
        MATRIX[:0],
        MATRIX.astype("int16"),
        MATRIX.astype(">f8"),
        MATRIX.astype("complex64"),
        MATRIX.astype("float16"),
        MATRIX.astype(object),
        np.broadcast_to(MATRIX[0], (4, 4)),
        np.ma.masked_array(MATRIX),
        UNALIGNED,
    ],
)
@pytest.mark.parametrize("b", [MATRIX, MATRIX.astype("float32"), MATRIX.astype("int64")])
def test_converts_operands_as_numpy_does(a: Any, b: Any) -> None:
    c, expected = caldgemm.matmul(a, b), np.matmul(a, b)
    assert type(c) is type(expected)
    assert_array_equal(c, expected, strict=True)


def test_takes_a_host_array_through_dlpack() -> None:
    class Producer:
        def __dlpack__(self, **options: Any) -> Any:
            return MATRIX.__dlpack__(**options)

    assert_array_equal(caldgemm.matmul(Producer(), MATRIX), MATRIX @ MATRIX)


def test_rejects_invalid_operands() -> None:
    with pytest.raises(ValueError, match="size 3 is different from 4"):
        caldgemm.matmul(MATRIX, MATRIX[:3])
    with pytest.raises(ValueError, match="size 3 is different from 4"):
        caldgemm.matmul(MATRIX, MATRIX, out=np.empty((3, 4)))
    with pytest.raises(ValueError, match="read-only"):
        caldgemm.matmul(MATRIX, MATRIX, out=np.broadcast_to(MATRIX.copy(), (4, 4)))


def test_serves_several_threads() -> None:
    a = make_array((50, 50))
    results: dict[int, Any] = {}
    threads = [
        threading.Thread(target=lambda i=i: results.update({i: caldgemm.matmul(a, i * a)})) for i in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i in range(4):
        assert_array_equal(results[i], i * a @ a)
