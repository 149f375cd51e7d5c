"""Small exports written by hand, and the ways that tests get them into a home."""

import io
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from jobfate.app.cli.main import main
from jobfate.app.features.jobs.text import word_diagnosis
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.jobs.placement import unroll
from jobfate.core.readers.reading import ReadOptions
from jobfate.core.services.ingest.importing import import_file
from jobfate.core.services.jobs.lookup import diagnosis, find_jobs, job_of

SANDBOX = Path(__file__).parent / "data" / "sandbox"
JOBFATE = Path(sys.executable).with_name("jobfate")
EVERYTHING = JobFilter()
T0 = 1_767_571_200  # Monday 5 January 2026, 00:00 UTC
HOUR = 3600


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def job(job_id, submit=0, wait=0, ran=HOUR, **fields):
    """A completed job's sacct row. Times count from T0, and `fields` are sacct's."""
    return {
        "JobID": job_id,
        "Cluster": "alpha",
        "User": "ada",
        "Account": "physics",
        "Partition": "batch",
        "State": "COMPLETED",
        "ExitCode": "0:0",
        "Submit": T0 + submit,
        "Start": T0 + submit + wait,
        "End": T0 + submit + wait + ran,
        "ElapsedRaw": ran,
        "Timelimit": "04:00:00",
        "NNodes": 1,
        "NCPUS": 4,
        "NodeList": "cn01",
    } | fields


def sacct_text(rows):
    """`sacct --parsable2` output. A row need not have every field."""
    fields = list(dict.fromkeys(field for row in rows for field in row))
    lines = [fields, *([str(row.get(field, "")) for field in fields] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


def import_path(centre, path, **options):
    return import_file(centre, OPERATOR, Path(path), ReadOptions(**options))


def import_text(centre, text, **options):
    with tempfile.NamedTemporaryFile(suffix=".txt") as file:
        Path(file.name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return import_path(centre, file.name, **options)


def import_rows(centre, rows, **options):
    return import_text(centre, sacct_text(rows), **options)


def jobs_in(centre):
    """The job table, as pages get it."""
    return centre.data(OPERATOR).jobs


def hosts_held(placement, rows):
    """For each node that these rows held: the position in `rows`, and the host."""
    owner, first, last = placement.spans_of(rows)
    span, host = unroll(first, last + 1)
    return owner[span], host


def job_numbered(centre, job_id):
    found = find_jobs(centre, OPERATOR, str(job_id))
    return job_of(centre, OPERATOR, found, found["job_key"].iloc[-1])


def why(centre, job_id):
    return word_diagnosis(diagnosis(centre, OPERATOR, job_numbered(centre, job_id)))


def run_jobfate(*arguments, input=""):  # noqa: A002
    """A command, in this process, which saves loading the libraries again."""
    streams = [io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8") for text in (input, "", "")]
    status = 0
    with (
        mock.patch.multiple(sys, stdin=streams[0], stdout=streams[1], stderr=streams[2]),
        mock.patch.object(sys, "argv", ["jobfate", *map(str, arguments)]),
        mock.patch.dict(os.environ),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    for stream in streams[1:]:
        stream.flush()
    return subprocess.CompletedProcess(arguments, status, *(s.buffer.getvalue().decode() for s in streams[1:]))


def document(*arguments):
    done = run_jobfate(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def spawn_jobfate(*arguments, **options):
    """The installed command, in a process of its own."""
    command = [str(JOBFATE), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **{"timeout": 300} | options)
