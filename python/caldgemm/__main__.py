"""usage: python -m caldgemm [--report] (SCRIPT | -m MODULE | -c COMMAND) [ARGUMENT ...]

Runs a Python program after caldgemm.enable(). With --report, it then prints caldgemm.report() on stderr.
"""

import atexit
import importlib.util
import runpy
import sys
import types
from pathlib import Path

from . import enable, report


def run_command(command: str) -> None:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    exec(compile(command, "<string>", "exec"), module.__dict__)


def main() -> int:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    if arguments[:1] == ["--report"]:
        atexit.register(lambda: print(report(), file=sys.stderr))
        arguments = arguments[1:]
    option = arguments.pop(0) if arguments[:1] in (["-m"], ["-c"]) else None
    if not arguments:
        print(__doc__, end="", file=sys.stderr)
        return 2
    program = arguments[0]
    if option is None and not Path(program).exists():
        kind = "unknown option" if program.startswith("-") else "no such file"
        print(f"python -m caldgemm: {kind}: {program!r}", file=sys.stderr)
        return 2
    enable()
    sys.argv[:] = arguments
    if option == "-c":
        sys.argv[0] = option
        run_command(program)
    elif option == "-m":
        if importlib.util.find_spec(program) is None:
            print(f"python -m caldgemm: no module named {program!r}", file=sys.stderr)
            return 1
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        # As in `python SCRIPT`, the script's directory replaces the working directory in sys.path.
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = str(Path(program).resolve().parent)
        runpy.run_path(program, run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main())
