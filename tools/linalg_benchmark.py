#!/usr/bin/env python3
"""Times the Python package beside CuPy, from NumPy arrays to NumPy arrays. Prints one JSON result per case.

    tools/linalg_benchmark.py PREFIX [FUNCTION:ORDER ...]

PREFIX is a build directory with the package, or any other if the package is installed.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

DEFAULT_CASES = [
    *(f"{name}:8191" for name in ("matmul", "solve", "inv", "cholesky", "qr")),
    *(f"{name}:16384" for name in ("matmul", "solve")),
    "eigh:4095",
    *(f"{name}:2049" for name in ("svd", "lstsq")),
]
# The operation count of each function, over the order cubed.
FLOP_FACTORS = {
    "matmul": 2,
    "solve": 2 / 3,
    "inv": 2,
    "cholesky": 1 / 3,
    "qr": 8 / 3,
    "eigh": 14 / 3,
    "svd": 8,
    "lstsq": 8 / 3,
}


def make_matrix(order: int) -> Any:
    """Returns a random matrix whose lower triangle is that of a positive definite one."""
    a = np.empty((order, order))
    blocks = np.array_split(a, 64)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda i: np.random.default_rng(i).standard_normal(out=blocks[i]), range(len(blocks))))
    a.flat[:: order + 1] += 3 * order**0.5
    return a


def is_correct(name: str, a: Any, x: Any, result: list[Any]) -> bool:
    """Checks the product of the result with the vector `x`."""
    first, last = result[0], result[-1]
    if name in ("cholesky", "eigh"):
        # The last row of the symmetric matrix that the lower triangle defines.
        actual = first @ first[-1] if name == "cholesky" else last @ (first * last[-1])
        return bool(np.allclose(actual, a[-1], rtol=0, atol=1e-9))
    if name == "matmul":
        return bool(np.allclose(first @ x, a @ (a @ x), rtol=0, atol=1e-6))
    if name in ("qr", "svd"):
        return bool(
            np.allclose(first @ ((result[1] if name == "svd" else 1) * (last @ x)), a @ x, rtol=0, atol=1e-7)
        )
    return bool(np.allclose(a @ (first @ x if name == "inv" else first), x, rtol=0, atol=1e-9))


def call_function(library: Any, name: str, a: Any, x: Any) -> list[Any]:
    """CuPy's time includes its transfers."""
    upload, download = getattr(library, "asarray", np.asarray), getattr(library, "asnumpy", np.asarray)
    operands = {"matmul": [a, a], "solve": [a, x], "lstsq": [a, x]}.get(name, [a])
    result = getattr(library if name == "matmul" else library.linalg, name)(*map(upload, operands))
    return [download(array) for array in (result if isinstance(result, tuple) else [result])]


def time_call(function: Callable[[], list[Any]], check: Callable[[list[Any]], bool]) -> tuple[float, bool]:
    """Returns the shorter time of two calls, or that of one long call."""
    durations: list[float] = []
    while len(durations) < 2 and sum(durations) < 3:
        result = None
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return min(durations), result is not None and check(result)


def main(arguments: list[str]) -> int:
    cases = [case.partition(":")[::2] for case in arguments[1:] or DEFAULT_CASES]
    if not arguments or not all(name in FLOP_FACTORS and order.isdigit() for name, order in cases):
        print(f"{__doc__}\nFUNCTION is one of {', '.join(FLOP_FACTORS)}.", file=sys.stderr)
        return 2
    sys.path.insert(0, str(Path(arguments[0], "python")))
    libraries = [importlib.import_module(name) for name in ("caldgemm", "cupy")]
    a = make_matrix(6000)
    # Starts the GPU for both.
    for library in 2 * libraries:
        call_function(library, "matmul", a, None)
        time.sleep(0.3)
    for name, order in cases:
        a = a if len(a) == int(order) else make_matrix(int(order))
        x = np.cos(np.arange(len(a)))
        results = []
        for library in libraries:
            seconds, is_verified = time_call(
                partial(call_function, library, name, a, x), partial(is_correct, name, a, x)
            )
            gflops = 1e-9 * FLOP_FACTORS[name] * len(a) ** 3 / seconds
            results.append({"seconds": seconds, "gflops": gflops, "verified": is_verified})
        peers = [{"name": "CuPy", **results[1]}]
        print(
            json.dumps({"case": f"`{name}`, {order}", "memory": "ordinary", **results[0], "peers": peers}),
            flush=True,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
