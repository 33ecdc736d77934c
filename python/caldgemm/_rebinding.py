"""Redirects the BLAS and LAPACK calls of a running interpreter to the drop-in."""

import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from . import _native
from ._libraries import load_dropin

# These multiply or factor matrices, so a build of one that imports no BLAS name has a private BLAS, or none.
BLAS_MODULE_NAMES = ("_multiarray_umath", "_umath_linalg", "_fblas", "_flapack")


class UnreachableModuleWarning(RuntimeWarning):
    """A module's BLAS calls do not go through the dynamic loader, so they stay on the CPU."""


_is_reached_by_path: dict[str, bool] = {}


def _rebind_libraries(module_paths: Sequence[str]) -> None:
    """Rebinds the new libraries, and warns of each module in `module_paths` that it cannot reach."""
    _is_reached_by_path.update(_native.rebind_imports(load_dropin()._handle))
    for path in module_paths:
        if not _is_reached_by_path.get(path, Path(path).name.partition(".")[0] not in BLAS_MODULE_NAMES):
            warnings.warn(
                f"caldgemm cannot rebind the BLAS calls of {path}, so they stay on the CPU",
                UnreachableModuleWarning,
                stacklevel=3,
            )


class _RebindingLoader(ExtensionFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = super().create_module(spec)
        if _FINDER in sys.meta_path:
            _rebind_libraries([self.path])
        return module


class _RebindingFinder:
    """Precedes PathFinder, and returns its result with a loader that rebinds each new extension module."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and type(spec.loader) is ExtensionFileLoader:
            spec.loader = _RebindingLoader(spec.loader.name, spec.loader.path)
        return spec


_FINDER = _RebindingFinder()


def enable() -> None:
    """Offloads the large BLAS and LAPACK calls of all modules, both those imported so far and later ones.

    Warns with UnreachableModuleWarning of a module whose calls it cannot redirect.
    """
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)
    # getattr() would make lazy modules import themselves.
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    paths = {str(vars(module).get("__file__")) for module in modules}
    _rebind_libraries(sorted(path for path in paths if path.endswith(tuple(EXTENSION_SUFFIXES))))


def disable() -> None:
    """Undoes enable(). `caldgemm.matmul` and `caldgemm.linalg` still offload."""
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
    _native.restore_imports()
    _is_reached_by_path.clear()
