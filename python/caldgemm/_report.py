"""What ran where."""

from dataclasses import dataclass

from . import _native


@dataclass(frozen=True, repr=False)
class Report:
    """Prints as a table of the calls on host arrays, and the totals of all calls."""

    calls: str
    """One row for each routine, size class and location. Empty if no call was large enough to be counted."""
    flops: dict[str, float]
    """The operation count of "cpu" and of each device that has been used, such as "cuda:0"."""

    @property
    def device_flops(self) -> float:
        return sum(count for name, count in self.flops.items() if name != "cpu")

    def __repr__(self) -> str:
        if not self.calls and not any(self.flops.values()):
            return "No call of at least 256^3 multiplications has reached caldgemm."
        totals = ", ".join(f"{count / 1e9:.3f} on {name}" for name, count in self.flops.items())
        return f"{self.calls}GFLOP in total: {totals}"


def report() -> Report:
    """Returns where this process's calls have run so far, and why."""
    return Report(_native.format_calls(), _native.get_flop_counts())
