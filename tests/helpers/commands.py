"""Running the command line inside the test's own process."""

import pytest

from grammarx.cli import main


def run_command(capsys, *arguments):
    """The exit status, standard output and standard error."""
    with pytest.raises(SystemExit) as exited:
        main(list(map(str, arguments)))
    return exited.value.code, *capsys.readouterr()
