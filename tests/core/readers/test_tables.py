"""Tables under other people's column names."""

import io

import pandas as pd
import pytest

from jobfate.core.errors import InputError
from tests.core.readers.support import holds, read_content, read_path
from tests.support import HOUR, T0, import_rows, import_text, job, job_numbered

BEGIN = pd.Timestamp(T0, unit="s")
TIMES = {
    "submit_time": [BEGIN, BEGIN + pd.Timedelta(seconds=5)],
    "start_time": [BEGIN + pd.Timedelta(minutes=1)] * 2,
    "end_time": [BEGIN + pd.Timedelta(minutes=121)] * 2,
}
EAGLE = pd.DataFrame(
    {
        "job_id": [11, 12],
        "user": ["ada", "bo"],
        "wallclock_req": [14400.0, 7200.0],
        "nodes_req": [2, 1],
        "processors_req": [72, 36],
        "mem_req": [90000.0, 0.0],
        **TIMES,
        "run_time": [7200.0, 7200.0],
        "state": ["COMPLETED", "TIMEOUT"],
        "name": ['a, "b"\nc', "d"],
    }
)
PM100 = pd.DataFrame(
    {
        "job_id": [11, 12],
        "user_id": [310, 311],
        "job_state": ["COMPLETED", "TIMEOUT"],
        "time_limit": [240, 120],
        "nodes": [[5, 6], [7]],
        "req_nodes": [None, [7]],
        "num_nodes_req": [2, 1],
        "num_nodes_alloc": [2, 1],
        "num_cores_alloc": [72, 36],
        "num_gpus_alloc": [8, 4],
        "mem_req": [237, 118],
        **TIMES,
        "run_time": [7200, 7200],
        "node_power_consumption": [[600, 610], [500]],
    }
)
FORMS = {
    "CSV": lambda table, file: table.to_csv(file, index=False),
    "TSV": lambda table, file: table.to_csv(file, sep="\t"),
    "European CSV": lambda table, file: table.to_csv(file, sep=";", decimal=",", index=False),
    "Excel": lambda table, file: table.to_excel(file, index=False, startrow=2),
    "Parquet": lambda table, file: table.to_parquet(file),
}


def saved(table, form="CSV"):
    file = io.BytesIO()
    FORMS[form](table, file)
    return file.getvalue()


@pytest.mark.parametrize("form", FORMS)
def test_a_table_in_eagles_style(form):
    read = read_content(saved(EAGLE, form))
    holds(read.attempts.iloc[0], job_id="11", user="ada", name='a, "b"\nc', nodes=2, cpus=72)
    holds(read.attempts.iloc[1], state="TIMEOUT", start_ts=T0 + 60, elapsed_s=2 * HOUR)
    assert read.column("limit_s") == [4 * HOUR, 2 * HOUR]
    assert read.column("req_mem_mb") == [90000, None]
    assert (read.reading.mapping["wallclock_req"], read.problems) == ("Timelimit", [])
    assert "read as seconds" in read.warnings


@pytest.mark.parametrize("form", FORMS)
def test_a_table_in_pm100s_style(form):
    read = read_content(saved(PM100, form))
    holds(read.attempts.iloc[0], user="310", node_list="5,6", req_nodes=2, gpus=8, submit_ts=T0)
    holds(read.attempts.iloc[0], limit_s=4 * HOUR, req_mem_mb=237 * 1024)
    assert (read.reading.mapping["node_power_consumption"], read.problems) == (None, [])
    assert "read as minutes" in read.warnings
    assert "read as GiB" in read.warnings


@pytest.mark.parametrize("form", ["CSV", "Excel", "Parquet"])
def test_map_names_a_column_and_corrects_a_guess(form):
    table = EAGLE.rename(columns={"job_id": "Nummer"})
    with pytest.raises(InputError, match="--map THEIRS=JobID"):
        read_content(saved(table, form))
    mapping = {"nummer": "JobID", "wallclock_req": "TimelimitRaw", "user": "ignore"}
    read = read_content(saved(table, form), mapping=mapping)
    holds(read.attempts.iloc[0], job_id="11", limit_s=14400 * 60, user=None)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"owner": "User"}, "no column 'owner'"),
        ({"user": "Person"}, "'Person' is no field"),
        ({"user": "User", "name": "User"}, "two columns"),
    ],
)
def test_a_wrong_map_is_refused(mapping, message):
    with pytest.raises(InputError, match=message):
        read_content(saved(EAGLE), mapping=mapping)


@pytest.mark.parametrize("ids", [["11.0", "12.0"], ["11.0", "12"], ["11.0"]])
def test_ids_that_went_through_floats_are_not_steps(ids):
    read = read_content(saved(EAGLE[-len(ids) :].assign(job_id=ids)))
    assert read.column("job_id") == ["11", "12"][: len(ids)]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["7,200", "95"], [7200, 95]),
        (["7.200", "95"], [7200, 95]),
        (["7\xa0200,5", "\uff19\uff15"], [7200.5, 95]),
        (["7.200", "95.125"], [7.2, 95.125]),
        (["7.200", "95.5"], [7.2, 95.5]),
        (["0 days 02:00:00", "1 day, 0:00:00"], [7200, 86400]),
    ],
)
def test_numbers_as_other_programs_write_them(cells, seconds):
    assert read_content(saved(EAGLE.assign(run_time=cells))).column("elapsed_s") == seconds


def test_points_that_were_taken_for_thousands_are_reported():
    read = read_content(saved(EAGLE.assign(wallclock_req=["14.400", "7.200"])))
    assert read.column("limit_s") == [14400, 7200]
    assert "1.234 was read as 1234" in read.warnings


def test_a_python_list_of_nodes_is_a_host_list():
    read = read_content(saved(EAGLE.assign(nodelist=["['r1n1', 'r1n2']", "[]"])))
    assert read.column("node_list") == ["r1n1,r1n2", None]


def test_parquet_keeps_zones_durations_and_large_numbers():
    table = EAGLE.assign(
        submit_time=EAGLE["submit_time"].dt.tz_localize("Europe/Oslo"),
        start_time=[T0 * 1000.0, None],
        wallclock_req=pd.to_timedelta([26, 2], unit="h"),
    )
    read = read_content(saved(table, "Parquet"))
    holds(read.attempts.iloc[0], submit_ts=T0 - HOUR, start_ts=T0, limit_s=26 * HOUR)


def test_the_sheet_with_the_jobs_is_found():
    file = io.BytesIO()
    with pd.ExcelWriter(file) as workbook:
        pd.DataFrame({"About": ["January"]}).to_excel(workbook, sheet_name="Notes")
        EAGLE.to_excel(workbook, sheet_name="Jobs")
    assert read_content(file.getvalue()).column("job_id") == ["11", "12"]


@pytest.mark.parametrize(
    ("name", "rows"),
    [("eagle-sample.csv", 1000), ("xdmod-pozidriv.log", 11_704), ("slurm2sql.txt", 5)],
)
def test_other_centres_files_are_read_whole(shared_data, name, rows):
    read = read_path(shared_data / "sacct" / name)
    assert (read.rows_read, read.rejected) == (rows, {})


@pytest.mark.parametrize("form", ["CSV", "Excel", "Parquet"])
def test_an_old_saccts_exit_code_stays_inexact_in_any_kind_of_table(centre, form):
    import_rows(centre, [job(1, State="FAILED", ExitCode="137:0")])

    import_text(centre, saved(pd.DataFrame([job(1, State="FAILED", ExitCode="9:0")]), form))

    assert job_numbered(centre, 1).last.exit_code == 137
