"""enable(), disable(), report() and `python -m caldgemm`."""

import ctypes
import json
import os
import re
import subprocess
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg  # type: ignore[import-untyped]
from matrices import assert_close, make_array

import caldgemm


@pytest.fixture(autouse=True)
def disable_afterwards() -> Iterator[None]:
    yield
    caldgemm.disable()


def run_python(*arguments: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", [np.matmul, np.linalg.solve, scipy.linalg.solve])
def test_enable_and_disable_rebind_imported_modules(function: types.FunctionType) -> None:
    a, b = make_array((30, 30)) + 100 * np.eye(30), make_array((30, 20), seed=2)
    expected, finders = function(a, b), list(sys.meta_path)
    for is_enabled in (True, True, False, False, True, False):
        (caldgemm.enable if is_enabled else caldgemm.disable)()
        before = caldgemm.report().device_flops
        assert_close(function(a, b), expected)
        assert (caldgemm.report().device_flops > before) == is_enabled
    assert sys.meta_path == finders


def test_warns_of_a_module_with_its_own_blas(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    path = tmp_path / f"private_blas{sysconfig.get_config_var('EXT_SUFFIX')}"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=b"void dgemm_(void) {}", check=True)
    ctypes.CDLL(str(path))
    module = types.ModuleType("private_blas")
    module.__file__ = str(path)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with pytest.warns(caldgemm.UnreachableModuleWarning, match=re.escape(str(path))):
        caldgemm.enable()


def test_runs_a_script_that_imports_scipy_later(tmp_path: Path) -> None:
    (tmp_path / "neighbour.py").write_text("STATUS = 3\n")
    script = tmp_path / "my script.py"
    script.write_text(
        "import sys, neighbour, numpy, scipy.linalg\n"
        "print(__name__, sys.argv[1:], scipy.linalg.lu_factor(2 * numpy.eye(20))[0].trace())\n"
        "sys.exit(neighbour.STATUS)\n"
    )
    result = run_python("-m", "caldgemm", "--report", script, "--report", "a b")
    assert (result.returncode, result.stdout) == (3, "__main__ ['--report', 'a b'] 40.0\n"), result.stderr
    assert re.search(r"^dgetrf +\S+ +1 .* devices$", result.stderr, re.MULTILINE), result.stderr


def test_runs_a_module_or_a_command() -> None:
    assert run_python("-m", "caldgemm", "-m", "calendar", "2001", "2").stdout.split()[:2] == [
        "February",
        "2001",
    ]
    result = run_python("-m", "caldgemm", "-c", "import sys; print(sys.argv, 'numpy' in sys.modules)", "x")
    assert (result.stdout, result.stderr) == ("['-c', 'x'] False\n", "")


def test_names_a_missing_script() -> None:
    result = run_python("-m", "caldgemm", "absent.py")
    assert (result.returncode, result.stderr) == (2, "python -m caldgemm: no such file: 'absent.py'\n")


def test_works_under_the_preloaded_library() -> None:
    library = Path(caldgemm.__file__).parent / "lib" / "libcaldgemm_blas.so"
    command = "import caldgemm, numpy; a = numpy.ones((9, 9)); "
    command += "print((a @ (2 * a)).sum(), caldgemm.report().device_flops)"
    result = run_python("-m", "caldgemm", "-c", command, LD_PRELOAD=str(library))
    assert (result.stdout, result.stderr) == ("1458.0 1458.0\n", "")


@pytest.mark.parametrize("failing_command", [None, 150])
def test_solves_in_device_memory_and_survives_a_fault(failing_command: int | None) -> None:
    """Only this device has memory with addresses of its own, as a CUDA device has."""
    if not (Path(caldgemm.__file__).parent / "lib" / "caldgemm" / "backend_test.so").exists():
        pytest.skip("the test device is not installed")
    command = """if True:
        import numpy, caldgemm, matrices
        a = numpy.asfortranarray(matrices.make_array((20, 20)) + 100 * numpy.eye(20)[::-1])
        for _ in range(4):
            matrices.assert_close(caldgemm.linalg.inv(a), numpy.linalg.inv(a))
            matrices.assert_close(caldgemm.linalg.solve(a, a[:, 3]), numpy.eye(20)[3])
        print(caldgemm.report())"""
    device = {"memory": 1 << 28} | ({} if failing_command is None else {"fail_at": failing_command})
    result = run_python("-c", command, CALDGEMM_DEVICES="test", TEST_DEVICES=json.dumps([device]))
    assert result.returncode == 0, result.stderr
    assert ("rescheduling" in result.stderr) == (failing_command is not None)
    # Only the first inversion, which starts the device, goes through getrf.
    assert failing_command is not None or re.search(r"^dgetrf +\S+ +1 ", result.stdout, re.MULTILINE)
