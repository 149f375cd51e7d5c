"""A small home of each format, which every later version must open: `python -m tests.old_homes` adds this one's.

A home that has been committed is never changed.
"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HOMES = Path(__file__).parent / "data" / "homes"

_JOBS = """JobID|Cluster|User|Account|Partition|State|ExitCode|Submit|Start|End|Timelimit|NNodes|NCPUS|NodeList|ReqMem|MaxRSS|JobName
1|alpha|ada|phys|batch|COMPLETED|0:0|1767571200|1767571260|1767574860|04:00:00|1|4|cn01|8G||größe
1.batch|alpha||phys||COMPLETED|0:0|1767571260|1767571260|1767574860||1|4|cn01||2G|batch
2|alpha|bo|bio|batch|TIMEOUT|0:0|1767571300|1767574860|1767578470|01:00:00|2|8|cn[01-02]|4G||align
3_1|alpha|bo|bio|batch|PENDING|0:0|1767571400|Unknown|Unknown|01:00:00|1|1|None assigned|1G||sweep
?|alpha
"""  # noqa: E501
_NODES = "PARTITION|TIMELIMIT|CPUS|MEMORY|NODELIST\nbatch|1-00:00:00|4|16000|cn[01-02]\n"


def unpacked_home(revision, folder):
    shutil.copy(HOMES / revision / "settings.toml", folder)
    with closing(sqlite3.connect(folder / "jobfate.db")) as database:
        database.executescript((HOMES / revision / "jobfate.sql").read_text("utf-8"))
    return folder


def _add_current(home):
    def jobfate(*arguments, text=""):
        command = [Path(sys.executable).with_name("jobfate"), *arguments, "--home", home]
        return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True).stdout

    (home / "settings.toml").write_text('timezone = "Europe/Oslo"\n')
    (home / "rules.csv").write_text("account,domain\nphys,Physics\n")
    for text in (_JOBS, _NODES):
        jobfate("import", "-", text=text)
    jobfate("domains", home / "rules.csv")
    jobfate("simulate", "--limits=capped", "--cap-hours=12", "--save=Twelve hours")
    jobfate("token", "ada")
    with closing(sqlite3.connect(home / "jobfate.db")) as database:
        folder = HOMES / database.execute("SELECT version_num FROM alembic_version").fetchone()[0]
        folder.mkdir(parents=True)
        (folder / "jobfate.sql").write_text("\n".join([*database.iterdump(), ""]), "utf-8")
    (folder / "jobs.csv").write_text(jobfate("jobs", "--csv"), "utf-8")
    shutil.copy(home / "settings.toml", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _add_current(Path(scratch))
