import signal
import subprocess
import sys

import pytest

# The command stalls after the first chunk of its table, as a long one would.
BLOCKING_SCRIPT = """
import sys, time
import pandas as pd
import kinetract as kt
from kinetract.cli.app import main

def chunks():
    yield pd.DataFrame({"x": [1.0]})
    print("writing", flush=True)
    time.sleep(60)

write = kt.write_table
kt.write_table = lambda table, path: write(chunks(), path)
sys.exit(main(["simulate", "--phones", "aa", "-o", "out.csv"]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_preserves_existing_output(tmp_path, signal_number):
    (tmp_path / "out.csv").write_text("earlier")
    with subprocess.Popen(
        [sys.executable, "-c", BLOCKING_SCRIPT],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "writing\n" in process.stdout
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(signal_number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "earlier"}
