"""Round trips, and no failure but an InputError whatever the bytes."""

import gzip
import io
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobfate.core.errors import InputError
from jobfate.core.readers.reading import ReadOptions, Warnings
from jobfate.core.readers.table.job_ids import array_tasks
from jobfate.core.readers.table.times import Clock
from jobfate.core.readers.table.values import parse_duration_s, parse_size_mb, parse_tres
from tests.core.readers.support import read_content, read_rows
from tests.support import SANDBOX, job

few = settings(max_examples=12)


def sample(name, lines=8):
    return b"".join((SANDBOX / "25.11" / name).read_bytes().splitlines(keepends=True)[:lines])


def table(write):
    file = io.BytesIO()
    write(pd.DataFrame([job(1), job(2)]), file)
    return file.getvalue()


SAMPLES = {
    "sacct": sample("sacct-parsable2.txt"),
    "commas": sample("sacct-comma.txt"),
    "fixed width": sample("sacct-fixed-width.txt"),
    "jobcomp": sample("jobcomp.txt"),
    "nodes": sample("scontrol-show-node.txt", 30),
    "sinfo": sample("sinfo-nodes.txt"),
    "events": sample("sacctmgr-events.txt"),
    "JSON": b'{"jobs": [{"job_id": 1, "state": {"current": ["FAILED"]}, "time": {"start": 1.8e9},'
    b' "exit_code": {"return_code": 1}, "steps": [{"step": {"id": "1.batch"}}]}]}',
    "SWF": b"; MaxProcs: 4\n" + b"1 0 5 100 4 -1 -1 4 600 -1 1 7 3 -1 1 -1 -1 -1\n" * 3,
    "gzip": gzip.compress(sample("sacct-epoch.txt"), mtime=0),
    "Parquet": table(pd.DataFrame.to_parquet),
    "Excel": table(pd.DataFrame.to_excel),
}
# A line of bare delimiters is taken for a spreadsheet's blank row, so each line has a letter.
NAMES = st.text("aé|,; \n", max_size=9).map(lambda text: f"a{text}z".replace("\n", "x\n"))
SCRAPS = [b"", b"|", b",", b"\n", b'"', b"[", b"}", b" ", b"-", b"9" * 30, b"\xff", "²".encode()]
edits = st.tuples(st.integers(0, 999), st.integers(0, 40), st.sampled_from(SCRAPS) | st.binary(max_size=4))


def assert_read_or_refused(content):
    try:
        read = read_content(content)
    except InputError as error:
        refusal = str(error)
    else:
        assert read.attempts["job_id"].notna().all()
        assert all(problem.line > 0 and problem.reason for problem in read.problems)
        if read.reading.form in {"sacct text", "plain table", "SWF"}:
            stored = {*read.attempts["line"], *read.steps["line"]}
            assert not stored & set(read.rejected)
            assert len(stored) + len(read.rejected) == read.rows_read
        return
    assert refusal


@given(st.binary(max_size=300) | st.text('JobID|State,;\t\n" 1-[{=', max_size=80))
def test_any_bytes_are_read_or_refused(content):
    assert_read_or_refused(content)


@pytest.mark.parametrize("form", SAMPLES)
@few
@given(changes=st.lists(edits, min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(form, changes):
    content = SAMPLES[form]
    for per_mille, removed, added in changes:
        at = len(content) * per_mille // 1000
        content = content[:at] + added + content[at + removed :]
    assert_read_or_refused(content)


@few
@given(st.lists(NAMES, min_size=1, max_size=5))
def test_names_come_back_whatever_they_hold(names):
    read = read_rows([job(number, JobName=name) for number, name in enumerate(names, 1)])
    assert read.column("name") == names


@given(st.integers(0, 10**8))
def test_durations_come_back(seconds):
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    spellings = [f"{days}-{hours:02}:{minutes:02}:{seconds % 60:02}", str(seconds)]
    assert parse_duration_s(pa.array(spellings)).tolist() == [seconds] * 2


@given(st.integers(1, 10**6), st.sampled_from(list(enumerate("KMGT", -1))))
def test_sizes_come_back(amount, unit):
    size_mb = amount * 1024.0 ** unit[0]
    assert parse_size_mb(pa.array([f"{amount}{unit[1]}"]))[0] == size_mb
    assert parse_tres(f"cpu=1,mem={amount}{unit[1]}").mem_mb == size_mb


@given(st.integers(10**9, 4 * 10**9), st.sampled_from(["Europe/Oslo", "Australia/Lord_Howe"]))
def test_moments_come_back(moment_ts, zone):
    local = pd.Timestamp(datetime.fromtimestamp(moment_ts, UTC)).tz_convert(zone)
    spellings = [str(moment_ts), local.isoformat(), local.strftime("%Y-%m-%dT%H:%M:%S")]
    earlier, later = Clock(ReadOptions(timezone=zone), Warnings()).read(pa.array(spellings))
    assert earlier[0] == earlier[1] == moment_ts
    assert moment_ts in {earlier[2], later[2]}


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 50), st.integers(1, 5)), min_size=1))
def test_array_ranges_come_back(parts):
    text = ",".join(f"{first}-{first + more}:{stride}" for first, more, stride in parts)
    assert array_tasks(f"7_[{text}%3]") == [range(a, a + more + 1, by) for a, more, by in parts]
