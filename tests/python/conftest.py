"""Offloads every call, and tests CuPy's and PyTorch's arrays where those are installed."""

import importlib.util
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

os.environ["CALDGEMM_MIN_SIZE"] = "0"


@pytest.fixture(params=["numpy", *(name for name in ("cupy", "torch") if importlib.util.find_spec(name))])
def convert(request: pytest.FixtureRequest) -> Callable[[Any], Any]:
    """Converts a NumPy array to each library's array, in the same memory order."""
    module = importlib.import_module(request.param)
    if module is np:
        return np.asarray
    if request.param == "cupy":
        return lambda array: module.asarray(array)
    return lambda array: module.from_numpy(array.copy("K")).to(
        "cuda" if module.cuda.is_available() else "cpu"
    )
