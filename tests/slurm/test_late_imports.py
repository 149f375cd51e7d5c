import subprocess
import sys


def test_the_command_line_starts_without_what_only_some_commands_need():
    script = "import sys, jobfate.app.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert {"jobfate.core.slurm", "jobfate.core.readers.detect", "urllib.request"} & set(loaded) == set()
