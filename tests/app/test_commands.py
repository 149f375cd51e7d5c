"""The command line's contract: names, fields, streams and exit statuses."""

import csv
import gzip
import io

import pytest

from tests.support import HOUR, SANDBOX, T0, document, job, run_jobfate, sacct_text

EXPORT = sacct_text(
    [
        job(1, ReqMem="2G", JobName="größe"),
        job(2, submit=HOUR, ran=4 * HOUR, State="TIMEOUT", User="bo", JobName='=HYPERLINK("x")'),
        job(3, submit=2 * HOUR, ran=0, State="CANCELLED", NodeList="None assigned", JobName="\x1b]0;x[red]"),
    ]
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    assert run_jobfate("import", "-", "--home", folder, input=EXPORT).returncode == 0
    return folder


def test_import_reports_its_counts_and_changes_nothing_the_second_time(tmp_path):
    path = tmp_path / "jobs.gz"
    path.write_bytes(gzip.compress(EXPORT.encode() + b"4|alpha|too short\n"))
    first, second = (document("import", path, "--rejected", tmp_path / "rejected.csv") for _ in range(2))
    counts = ("rows_read", "attempts_added", "attempts_updated", "rows_rejected")
    assert [[report[name] for name in counts] for report in (first, second)] == [[4, 3, 0, 1], [4, 0, 0, 1]]
    assert any("line 5" in warning for warning in first["warnings"])
    assert "4|alpha|too short" in (tmp_path / "rejected.csv").read_text()


def test_jobs_as_csv(home):
    rows = list(csv.DictReader(io.StringIO(run_jobfate("--home", home, "jobs", "--csv").stdout)))
    assert list(rows[0].items()) == [
        *{"cluster": "alpha", "job_id": "1", "user": "ada", "account": "physics", "partition": "batch"}.items(),
        *{"domain": "Uncertain", "name": "größe", "outcome": "completed", "submit": "2026-01-05T00:00:00Z"}.items(),
        *{"start": "2026-01-05T00:00:00Z", "end": "2026-01-05T01:00:00Z", "elapsed_s": "3600"}.items(),
        *{"limit_s": "14400", "nodes": "1", "cpus": "4", "gpus": "", "req_mem_mb": "2048"}.items(),
        *{"peak_mem_mb": "", "node_list": "cn01"}.items(),
    ]
    assert rows[1]["name"] == '\'=HYPERLINK("x")'
    assert (rows[2]["start"], rows[2]["node_list"]) == ("", "")


def test_a_name_cannot_steer_the_terminal(home):
    listing = run_jobfate("jobs", "--home", home).stdout
    assert "[red]" in listing
    assert "\x1b" not in listing


def test_summary_with_and_without_filters(home):
    whole = document("summary", "--home", home)
    assert (whole["jobs"], whole["success_rate"], whole["cpu_hours"], whole["utilization"]) == (3, 0.5, 20, 1)
    assert {name: count for name, count in whole["outcomes"].items() if count} == dict.fromkeys(
        ("completed", "timeout", "cancelled"), 1
    )
    later = document("summary", "--home", home, "--user", "bo", "--since", "2026-01-05T03:00")
    assert (later["jobs"], later["success_rate"], later["cpu_hours"]) == (1, 0, 8)


def test_what_is_not_known_is_null():
    empty = document("summary")
    assert (empty["jobs"], empty["success_rate"], empty["utilization"]) == (0, None, None)


def test_why(home):
    found = document("why", "slurm-2.out", "--home", home)
    assert (found["cause"], found["certainty"], found["alternatives"]) == ("timeout", "certain", [])
    assert found["evidence"]
    assert "#SBATCH --time=08:00:00" in found["advice"]
    assert "reached its time limit of 4 h" in run_jobfate("why", "2", "--home", home).stdout


def test_a_reused_id_offers_the_choice():
    run_jobfate(
        "import", "-", input=sacct_text([job(7), job(7, User="bo", Submit=T0 + 10**8, Start=T0 + 10**8, End="")])
    )
    done = run_jobfate("why", "7")
    assert (done.returncode, done.stderr.count("7 on alpha")) == (2, 2)
    assert document("why", "7", "--user", "bo")["cause"] == "completed"


def test_simulate_writes_its_schedule(home, tmp_path):
    path = tmp_path / "schedule.csv"
    found = document(
        "simulate", "--home", home, "--limits", "capped", "--cap-hours", "0.5", "--no-calibrate", "--schedule", path
    )
    assert [found[side]["success_rate"] for side in ("baseline", "scenario")] == [0.5, 0]
    assert {"mean_wait_s", "max_wait_s", "bounded_slowdown"} <= set(found["scenario"])
    assert path.read_text() == "job_id,wait_s\n1,0\n2,0\n"


def test_domains_from_a_file_apply_to_the_filter(tmp_path):
    (tmp_path / "rules.csv").write_text("account,domain\nphysics,Physics\n")
    run_jobfate("import", SANDBOX / "25.11" / "sacct-recommended.txt")
    assert "Physics" in run_jobfate("domains", tmp_path / "rules.csv").stdout
    assert document("summary", "--domain", "Physics")["jobs"] == document("summary", "--account", "physics")["jobs"] > 0


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["import", "no-such-file"], "Check its name"),
        (["import", "-", "--timezone", "Mars/Olympus"], "Europe/Oslo"),
        (["summary", "--since", "yesterday"], "2026-03-31"),
        (["why", "99"], "import or sync"),
        (["simulate", "--order", "lifo"], "Choose from"),
        (["evaluate", "--model", "oracle"], "Choose from"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_remedy(home, arguments, remedy):
    done = run_jobfate(*arguments, "--home", home, input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert remedy in done.stderr
    assert "Traceback" not in done.stderr


def test_a_misspelt_setting_is_named(tmp_path):
    (tmp_path / "settings.toml").write_text('time_zone = "UTC"\n')
    done = run_jobfate("summary", "--home", tmp_path)
    assert done.returncode == 2
    assert "time_zone" in done.stderr
