import re
import subprocess
import sys

import pytest

from kinetract.cli.app import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_python_types(command, capsys):
    assert main([*command.split(), "--help"]) == 0
    text = capsys.readouterr().out
    assert re.match(rf"Usage: kinetract {command} \[OPTIONS\][A-Z\[\]{{}}|. ]*\n", text)
    assert not re.findall(r"<[\w \[\]]+>", text)


def test_command_summaries_are_not_truncated(cli):
    assert "..." not in cli("--help").partition("Commands:")[2]


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from kinetract.cli.app import main; main(['--help']); "
        "print(sorted({'numpy', 'pandas', 'pyarrow'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines()[-1] == "[]"
