from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from kinetract import InputError
from kinetract.cli.app import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of real data beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared, which is not part of the repository")
    return SHARED


@pytest.fixture(scope="session")
def raises_input_error():
    """Assert that a block raises InputError with this `parameter` and, if passed, this `value`.

    Use it as `with raises_input_error("cutoff", 200): ...`. `match` is a regular expression for
    the message, for facts such as a file name or a line number.
    """

    @contextmanager
    def assert_raises(parameter, value=..., *, match=None):
        with pytest.raises(InputError, match=match) as exception_info:
            yield exception_info
        assert exception_info.value.parameter == parameter
        if value is not ...:
            np.testing.assert_equal(exception_info.value.value, value)

    return assert_raises


@dataclass
class CommandLine:
    capsys: pytest.CaptureFixture

    def __call__(self, *arguments):
        """Run a command that must succeed, and return its standard output."""
        status = main([str(argument) for argument in arguments])
        captured = self.capsys.readouterr()
        assert status == 0, captured.err
        return captured.out

    def get_error(self, *arguments):
        """Run a command that must fail with one line and no new file, and return that line."""
        existing_files = {path for path in Path.cwd().rglob("*") if path.is_file()}
        status = main([str(argument) for argument in arguments])
        lines = self.capsys.readouterr().err.splitlines()
        assert status != 0
        assert len(lines) == 1
        assert {path for path in Path.cwd().rglob("*") if path.is_file()} == existing_files
        return lines[0]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command line, run in an empty directory."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsys)
