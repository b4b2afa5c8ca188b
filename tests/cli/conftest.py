from pathlib import Path

import pytest

from sampan.cli.main import main


@pytest.fixture
def command(capsys, monkeypatch):
    """Run `sampan` at the root of the repository, assert its exit status, and give what it printed."""
    monkeypatch.chdir(Path(__file__).parents[2])

    def run(*arguments, status=0):
        try:
            actual = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            actual = exit.code
        out, err = capsys.readouterr()
        assert actual == status, out + err
        return out + err

    return run
