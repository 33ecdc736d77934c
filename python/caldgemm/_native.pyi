def get_version() -> str: ...
def get_layout(matrix: object, /) -> tuple[int, int, int]:
    """Returns the address and the two strides, in elements, of a host or device matrix with DLPack."""

def copy_matrix(target: object, source: object, min_offset: int, max_offset: int, /) -> None:
    """Copies `source` to the column-major `target` of the same shape and type, on all cores.

    The elements (i, j) outside min_offset <= i - j <= max_offset become 0.
    """

def try_solve(a: object, b: object | None, x: object, /) -> int | None:
    """Solves a @ x = b, or inverts `a` if `b` is None, on one GPU. Each is a float64 matrix in either order.

    Returns LAPACK's info, or None if the caller has to call LAPACK instead.
    """

def format_calls() -> str:
    """Returns the table of the drop-in's calls, or an empty string."""

def get_flop_counts() -> dict[str, float]:
    """Returns the process's operation count for "cpu" and for each device that has been used."""

def rebind_imports(dropin_handle: int, /) -> dict[str, bool]:
    """Rebinds the libraries loaded since the last call. Returns by path whether their calls are reached."""

def restore_imports() -> None: ...
