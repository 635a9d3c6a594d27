"""The kernel cache, tested across processes on a small package."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "__init__.py": "",
    "constants.py": "SCALE = 2\nSHIFT = 0\n",
    "callee.py": """
from kinetract.data.kernels import compile_kernel
from . import constants

@compile_kernel
def add_offset(x):
    return x + 1 + constants.SHIFT
""",
    "caller.py": """
from kinetract.data.kernels import compile_kernel
from .callee import add_offset
from .constants import SCALE

@compile_kernel(nogil=True)
def compute_value(x):
    return SCALE * add_offset(x)
""",
}


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "example"
    directory.mkdir()
    for name, source in SOURCES.items():
        (directory / name).write_text(source)
    return directory


def run_kernel(package, **environment):
    """Return the kernel's value at 10 and its cache hit count, from a new process."""
    script = "from example.caller import compute_value as f; print(f(10), len(f.stats.cache_hits))"
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", script], cwd=package.parent, env=os.environ | environment
    )
    return tuple(map(int, output.split()))


def test_cache_is_reused_until_a_dependency_in_another_module_changes(package):
    assert run_kernel(package) == (22, 0)
    assert run_kernel(package) == (22, 1)
    for name, old, new, expected in [
        ("constants.py", "SCALE = 2", "SCALE = 3", 33),
        ("callee.py", "x + 1", "x + 2", 36),
        ("constants.py", "SHIFT = 0", "SHIFT = 5", 51),
    ]:
        path = package / name
        path.write_text(path.read_text().replace(old, new))
        assert run_kernel(package) == (expected, 0)


def test_kernel_runs_without_a_writable_cache_directory(package):
    # A regular file blocks directory creation even for root, unlike permissions.
    blocker = package / "__pycache__"
    blocker.touch()
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocker))
    assert run_kernel(package, **environment) == (22, 0)
