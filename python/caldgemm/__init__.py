"""Offloads dense linear algebra on NumPy arrays to GPUs.

`enable()` redirects NumPy's and SciPy's own calls. `matmul` and `linalg` offload without it.
"""

import importlib
from typing import TYPE_CHECKING

from . import _native
from ._libraries import Error
from ._rebinding import UnreachableModuleWarning, disable, enable
from ._report import Report, report

__all__ = ["Error", "Report", "UnreachableModuleWarning", "disable", "enable", "linalg", "matmul", "report"]
__version__ = _native.get_version()

if TYPE_CHECKING:
    from . import linalg
    from ._matmul import matmul
else:

    def __getattr__(name: str) -> object:
        """Imports NumPy on first use: under `python -m caldgemm`, a script may first set its thread count."""
        if name == "linalg":
            return importlib.import_module(".linalg", __name__)
        if name == "matmul":
            return importlib.import_module("._matmul", __name__).matmul
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
