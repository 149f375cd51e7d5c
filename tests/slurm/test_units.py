"""The systemd units in deploy/."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from jobfate.app.cli.main import app
from tests.support import JOBFATE

UNITS = sorted((Path(__file__).parents[2] / "deploy").glob("*.service"))
INSTALLED = "/opt/jobfate/bin/jobfate"


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_a_units_command_parses(unit):
    program, name, *arguments = shlex.split(re.search(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1])
    command = typer.main.get_command(app).commands[name]
    if arguments and not arguments[0].startswith("-"):
        command = command.commands[arguments.pop(0)]

    command.make_context(name, arguments)

    assert program == INSTALLED


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace(INSTALLED, str(JOBFATE)))

    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.glob("*.service")], capture_output=True, text=True)

    # An unknown key is only a warning, and the system's own units may have theirs.
    assert (done.returncode, [line for line in done.stderr.splitlines() if "jobfate" in line]) == (0, [])
