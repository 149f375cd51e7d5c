import csv

import pytest

from jobfate.core.runtime.centre import Centre
from tests.support import SANDBOX, import_path, import_rows, job, why

SONAR_COLUMNS = (
    "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,AveVMSize,ElapsedRaw,"
    "ExitCode,Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,Suspended,SystemCPU,"
    "TimelimitRaw,UserCPU,NodeList,Partition,AllocTRES,Priority,JobName"
)
CAUSE_OF_TRUTH = {
    "timeout_after_admin_lowered_limit": "timeout",
    "failed_exit_1": "program_error",
    "failed_command_not_found": "command_not_found",
    "failed_not_executable": "not_executable",
    "step_failed_job_completed": "step_failed",
    "failed_cannot_open_output": "output_unwritable",
    "over_memory": "out_of_memory",
    "killed_by_signal_9": "signal",
    "cancelled_dependency_never_satisfied": "dependency_failed",
    "cancelled_by_owner_while_pending": "cancelled_by_owner",
    "cancelled_by_admin": "cancelled_by_other",
    "node_fail": "node_failure",
}


def true_cause(truth):
    if truth.endswith("_then_completed"):
        return "completed"
    return "pending" if truth.startswith("pending") else CAUSE_OF_TRUTH.get(truth, truth)


@pytest.fixture(scope="module", params=["22.05", "25.11"])
def sandbox(request, tmp_path_factory):
    centre = Centre(tmp_path_factory.mktemp("sandbox"))
    import_path(centre, SANDBOX / request.param / "sacct-by-job-id.txt")
    with (SANDBOX / request.param / "truth.csv").open(encoding="utf-8") as file:
        return centre, list(csv.DictReader(file))


def test_every_job_of_a_real_slurm_gets_its_true_cause(sandbox):
    centre, truths = sandbox
    # Of a range such as 50_[5-20%2], the first task stands for all.
    found = {row["job_id"]: why(centre, row["job_id"].replace("[", "").partition("-")[0]).cause for row in truths}
    assert found == {row["job_id"]: true_cause(row["true_cause"]) for row in truths}


def test_a_limit_that_staff_lowered_gets_no_advice_to_ask_for_more(sandbox):
    centre, _ = sandbox
    assert why(centre, "1").sbatch == ["#SBATCH --time=00:02:00"]
    assert why(centre, "4").sbatch == []
    assert "lowered from 1 h to 1 min" in why(centre, "4").sentence


def test_memory_kills_that_only_a_step_shows_are_found(centre, shared_data):
    import_path(centre, shared_data / "sacct" / "sonar-steps.txt", columns=tuple(SONAR_COLUMNS.split(",")))
    assert [why(centre, job_id).cause for job_id in ("973997", "974001")] == ["out_of_memory"] * 2


@pytest.mark.parametrize(
    ("fields", "cause", "certainty", "line"),
    [
        (
            {"State": "OUT_OF_MEMORY", "ExitCode": "0:125", "ReqMem": "8G", "NNodes": 2},
            "out_of_memory",
            "certain",
            "--mem=8G",
        ),
        ({"State": "TIMEOUT", "ElapsedRaw": 14_420}, "timeout", "certain", "--time=08:00:00"),
        ({"State": "TIMEOUT", "Reservation": "course"}, "timeout", "likely", None),
        ({"State": "FAILED", "ExitCode": "11:0"}, "segfault", "likely", None),
        ({"State": "FAILED", "ExitCode": "6:0"}, "signal", "possible", None),
        ({"State": "FAILED", "ExitCode": "125:0"}, "program_error", "likely", None),
        (
            {"State": "FAILED", "ExitCode": "137:0", "ReqMem": "1G", "MaxRSS": "990M"},
            "out_of_memory",
            "possible",
            "--mem=2G",
        ),
        ({"State": "CANCELLED by 1500000042"}, "cancelled", "certain", None),
        ({"State": "CANCELLED by 7", "UID": 8}, "cancelled_by_other", "certain", None),
        ({"State": "BOOT_FAIL"}, "node_failure", "certain", "--requeue"),
        ({"State": "RUNNING", "ElapsedRaw": 9_000_000, "End": "Unknown"}, "running", "possible", None),
        ({"State": "SOMETHING_NEW"}, "unknown", "possible", None),
    ],
)
def test_causes_that_the_captures_lack(centre, fields, cause, certainty, line):
    import_rows(centre, [job(1, **fields)])
    found = why(centre, "1")
    assert (found.cause, found.certainty) == (cause, certainty)
    assert found.sbatch == ([f"#SBATCH {line}"] if line else [])


def test_more_time_than_the_partition_allows_is_never_suggested(centre, tmp_path):
    import_rows(centre, [job(1, ran=14_400, State="TIMEOUT")])
    (tmp_path / "sinfo").write_text("PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\nbatch* up 6:00:00 1 idle cn01\n")
    import_path(centre, tmp_path / "sinfo")
    assert why(centre, "1").sbatch == ["#SBATCH --time=06:00:00"]
