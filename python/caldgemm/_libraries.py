"""The package's shared libraries."""

import ctypes
import functools
import os
from pathlib import Path

PREFIX = Path(__file__).parent


class Error(RuntimeError):
    """A call on device arrays failed, or NumPy has no LAPACK library."""


@functools.cache
def load_dropin() -> ctypes.CDLL:
    # A second copy beside a preloaded one would forward calls to it, and get them back.
    try:
        return ctypes.CDLL("libcaldgemm_blas.so.0", os.RTLD_NOLOAD)
    except OSError:
        return ctypes.CDLL(str(PREFIX / "lib" / "libcaldgemm_blas.so"))
