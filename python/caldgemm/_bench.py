"""The console script `dgemm_bench`."""

import os
import signal
import sys

from ._libraries import PREFIX


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = PREFIX / "bin" / "dgemm_bench"
    os.execv(program, [str(program), *sys.argv[1:]])
