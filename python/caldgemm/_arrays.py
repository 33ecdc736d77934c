"""Allocates and copies arrays in the operands' own library: NumPy, CuPy or PyTorch."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, Literal

import numpy as np

from . import _native, _routines

Order = Literal["C", "F"]
Triangle = Literal["lower", "upper", None]

# The dispatcher offloads no call of fewer multiplications, so NumPy's own loop over a stack is faster.
MIN_STACKED_VOLUME = 256**3


def get_dtype_name(array: Any) -> str:
    return array.dtype.name if isinstance(array.dtype, np.dtype) else str(array.dtype).removeprefix("torch.")


class NumPyLibrary:
    """Host arrays. The subclasses' methods take and return their own library's arrays."""

    module: ModuleType = np
    call = staticmethod(_routines.call_on_host)

    def is_on_cuda(self) -> bool:
        return False

    def select_device(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def convert(self, value: Any) -> Any:
        """Returns `value`, which may belong to another library, as an array of this one."""
        return find_library(value).to_numpy(value)

    def to_numpy(self, value: Any) -> Any:
        is_foreign = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        return np.from_dlpack(value) if is_foreign else np.asanyarray(value)

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return np.empty(shape, dtype)

    def allocate_matrix(self, row_count: int, col_count: int, dtype: str) -> Any:
        """Returns an uninitialised column-major matrix."""
        return self.allocate((col_count, row_count), dtype).T

    def is_accessible(self, array: Any, dtype: str) -> bool:
        """Whether native code can read `array` in place, as elements of type `dtype`."""
        is_aligned = array.flags.aligned and all(stride % array.itemsize == 0 for stride in array.strides)
        return bool(array.dtype == np.dtype(dtype) and is_aligned)

    def find_operand(self, matrix: Any, dtype: str) -> tuple[str, Any] | None:
        """Returns BLAS's transposition letter and a column-major view, or None if `matrix` needs a copy."""
        if self.is_accessible(matrix, dtype):
            for letter, view in (("N", matrix), ("T", matrix.T)):
                if _routines.find_leading_dimension(view) is not None:
                    return letter, view
        return None

    def assign(self, target: Any, source: Any, triangle: Triangle = None) -> None:
        """target = source, or its `triangle` with zeros elsewhere. The two must not overlap."""
        dtype = target.dtype.name
        if target.ndim == 2 and self.is_accessible(target, dtype) and self.is_accessible(source, dtype):
            min_offset = 0 if triangle == "lower" else -target.shape[1]
            max_offset = 0 if triangle == "upper" else target.shape[0]
            if _routines.find_leading_dimension(target) is not None:
                return _native.copy_matrix(target, source, min_offset, max_offset)
            if _routines.find_leading_dimension(target.T) is not None:
                return _native.copy_matrix(target.T, source.T, -max_offset, -min_offset)
        return self.assign_with_library(target, source, triangle)

    def assign_with_library(self, target: Any, source: Any, triangle: Triangle) -> None:
        target[...] = source if triangle is None else getattr(self.module, f"tri{triangle[0]}")(source)

    def copy(self, matrix: Any, dtype: str, order: Order, triangle: Triangle = None) -> Any:
        row_count, col_count = matrix.shape
        if order == "C":
            target = self.allocate((row_count, col_count), dtype)
        else:
            target = self.allocate_matrix(row_count, col_count, dtype)
        self.assign(target, matrix, triangle)
        return target


class ForeignLibrary(NumPyLibrary):
    """CuPy or PyTorch, on one device."""

    call = staticmethod(_routines.call_on_device)

    def __init__(self, module: ModuleType, device: Any) -> None:
        self.module = module
        self.device = device

    def is_accessible(self, array: Any, dtype: str) -> bool:
        return get_dtype_name(array) == dtype

    def assign(self, target: Any, source: Any, triangle: Triangle = None) -> None:
        self.assign_with_library(target, source, triangle)


class CuPyLibrary(ForeignLibrary):
    def is_on_cuda(self) -> bool:
        return not self.module.cuda.runtime.is_hip

    def select_device(self) -> contextlib.AbstractContextManager[Any]:
        return self.module.cuda.Device(self.device.id)  # type: ignore[no-any-return]

    def convert(self, value: Any) -> Any:
        with self.select_device():
            return self.module.asarray(value)

    def to_numpy(self, value: Any) -> Any:
        return value.get(order="A")

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return self.module.empty(shape, dtype)


class TorchLibrary(ForeignLibrary):
    def is_on_cuda(self) -> bool:
        return bool(self.device.type == "cuda" and self.module.version.hip is None)

    def convert(self, value: Any) -> Any:
        if not isinstance(value, self.module.Tensor):
            is_on_host = find_library(value) is NUMPY
            value = self.module.from_dlpack(
                np.require(value, requirements=["C", "W"]) if is_on_host else value
            )
        return self.resolve_tensor(value).to(self.device)

    def resolve_tensor(self, tensor: Any) -> Any:
        if tensor.requires_grad and self.module.is_grad_enabled():
            raise ValueError(
                "a tensor has requires_grad=True, but caldgemm computes no gradients; detach() it"
            )
        # DLPack cannot describe a lazy conjugation or negation.
        return tensor.detach().resolve_conj().resolve_neg()

    def to_numpy(self, value: Any) -> Any:
        return self.resolve_tensor(value).cpu().numpy()

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return self.module.empty(tuple(shape), dtype=getattr(self.module, dtype), device=self.device)


NUMPY = NumPyLibrary()


def find_library(value: Any) -> NumPyLibrary:
    for name, class_name, library in (("cupy", "ndarray", CuPyLibrary), ("torch", "Tensor", TorchLibrary)):
        array_type: Any = getattr(sys.modules.get(name), class_name, ())
        if isinstance(value, array_type):
            return library(sys.modules[name], value.device)
    return NUMPY


def choose_libraries(*values: Any) -> tuple[NumPyLibrary, NumPyLibrary]:
    """Returns the library that holds the operands during a call, and the library of its results."""
    foreign = [library for library in map(find_library, values) if library is not NUMPY]
    for library in foreign:
        if library.is_on_cuda():
            return library, library
    return NUMPY, foreign[0] if foreign else NUMPY


def is_plain_matrix(array: Any) -> bool:
    """Whether `array` is a matrix or a stack of them, is not empty, and has no subclass's semantics."""
    is_subclass = isinstance(array, np.ndarray) and type(array) not in (np.ndarray, np.memmap)
    return array.ndim >= 2 and 0 not in array.shape and not is_subclass


def find_stack_shape(arrays: Sequence[Any], volume: int) -> tuple[int, ...] | None:
    """Broadcasts the leading dimensions. None if they conflict, or if `volume` is too small for a loop."""
    try:
        shape = np.broadcast_shapes(*(tuple(array.shape[:-2]) for array in arrays))
    except ValueError:
        return None
    return None if shape and volume < MIN_STACKED_VOLUME else shape


def iterate_stack(
    library: NumPyLibrary, shape: tuple[int, ...], arrays: Sequence[Any]
) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    """Yields each index of a stack of this shape, with the matrix of each array."""
    stacks = [library.module.broadcast_to(array, (*shape, *array.shape[-2:])) for array in arrays]
    for index in np.ndindex(shape):
        yield index, [stack[index] for stack in stacks]
