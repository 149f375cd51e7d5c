"""What a verdict draws from other jobs, and from the job's log."""

import pytest

from jobfate.app.features.jobs.text import recognise, word_array
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.analysis.diagnosis.arrays import summarise_array
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.services.jobs.listing import user_summary
from jobfate.core.services.jobs.lookup import find_jobs, is_one_array
from tests.support import HOUR, SANDBOX, import_path, import_rows, job, why

DAY = 24 * HOUR


def runs(*limits_and_ends):
    """A job a day, each with its limit and runtime in hours, and its state."""
    return [
        job(day + 1, submit=day * DAY, ran=int(ran * HOUR), Timelimit=f"{limit}:00:00", State=state, JobName="sim")
        for day, (limit, ran, state) in enumerate(limits_and_ends)
    ]


def test_a_run_of_timeouts_is_counted(centre):
    import_rows(centre, runs((4, 1, "COMPLETED"), *[(4, 4, "TIMEOUT")] * 4))
    assert "This is the fourth timeout in a row" in " ".join(why(centre, "5").evidence)


def test_a_rerun_that_completed_gives_the_limit_to_ask_for(centre):
    import_rows(centre, runs((4, 4, "TIMEOUT"), (6, 5, "COMPLETED")))
    found = why(centre, "1")
    assert "The rerun with 6 h, job 2, completed in 5 h." in found.evidence
    assert found.sbatch == ["#SBATCH --time=06:00:00"]


def test_a_job_that_fills_whatever_it_gets_is_not_told_to_ask_for_more(centre):
    import_rows(centre, runs((2, 2, "TIMEOUT"), (4, 4, "TIMEOUT"), (8, 8, "TIMEOUT")))
    found = why(centre, "2")
    assert "fills whatever time it gets" in found.advice[0]
    assert not any("--time" in line for line in found.sbatch)


def test_others_dying_on_the_same_node_cast_doubt_without_naming_them(centre):
    crash = {"State": "FAILED", "ExitCode": "0:11"}
    others = [job(n, ran=HOUR + n, User=f"secret{n}", NodeList="cn[01-02]", **crash) for n in (2, 3)]
    import_rows(centre, [job(1, **crash), *others, job(4, User="far", NodeList="cn09", **crash)])
    found = why(centre, "1")
    assert "2 jobs of 2 other users died on its nodes at that moment." in found.evidence
    assert (found.certainty, found.alternatives) == ("possible", ["node_failure"])
    assert "secret" not in str(found)
    assert why(centre, "4").certainty == "certain"


def test_a_waiting_job_gets_its_reason_and_what_others_waited(centre):
    waiting = job(99, ran=0, State="PENDING", Reason="QOSMaxJobsPerUserLimit", NodeList="")
    import_rows(centre, [*(job(n, wait=n * 600) for n in range(1, 12)), job(50, wait=DAY, NCPUS=64), waiting])
    found = why(centre, "99")
    assert "reached a limit on use" in found.sentence
    assert "half waited up to 1 h, and nine in ten up to 1 h 40 min" in found.evidence[-1]


def test_an_array_is_summed_up_with_its_odd_tasks(centre):
    tasks = [job(f"7_{n}", ran=600) for n in range(8)]
    import_rows(centre, [*tasks, job("7_8", ran=HOUR), job("7_9", State="FAILED")])
    found = find_jobs(centre, OPERATOR, "7")
    array = word_array(summarise_array(found))
    assert is_one_array(found)
    assert array.sentence == "It has 10 tasks: 9 completed, 1 failed. A completed one usually ran 10 min."
    assert array.odd[["job_id", "why"]].to_numpy().tolist() == [
        ["7_8", "it ran far longer than most"],
        ["7_9", "it did not complete"],
    ]


def test_every_spelling_of_an_id(centre):
    import_path(centre, SANDBOX / "22.05" / "sacct-by-job-id.txt")
    spellings = {"38": ["30_2"], "30_2.batch": ["30_2"], "/home/u1/slurm-30_2.out": ["30_2"], "39+1": ["39+1"]}
    spellings |= {"39": ["39+0", "39+1"], " 19.2 ": ["19"], "31_[1-5:2]": ["31_1", "31_3", "31_5"], "run2-8.err": ["8"]}
    assert {typed: find_jobs(centre, OPERATOR, typed)["job_id"].tolist() for typed in spellings} == spellings


def test_a_users_summary(centre):
    failures = [job(n, State="FAILED", ExitCode="127:0") for n in (2, 3)]
    import_rows(
        centre, [job(1, ReqMem="4G", MaxRSS="1G"), *failures, job(4, ran=4 * HOUR, State="TIMEOUT"), job(5, User="bo")]
    )
    found = user_summary(centre, OPERATOR, JobFilter(user=("ada",)))
    assert (found.success_rate, found.limit_share, found.memory_share) == (0.25, 0.25, 0.25)
    assert found.causes == [("command_not_found", 2), ("timeout", 1)]


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "The GPU ran out"),
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=1.batch", "The job ran out of memory"),
        ("OSError: [Errno 122] Disk quota exceeded", "quota"),
        ("cp: error writing 'x': No space left on device", "A disk is full"),
        ('Lmod has detected the following error: The following module(s) are unknown: "gcc/99"', "module"),
        ("./a.out: error while loading shared libraries: libmpi.so.40", "shared library"),
        ("MPI_ABORT was invoked on rank 3 in communicator MPI_COMM_WORLD", "MPI"),
    ],
)
def test_well_known_messages(line, meaning):
    (found,) = recognise(f"step 1 done\n{line}\n{line}\n")
    assert meaning in found.meaning
    assert found.line == line


@pytest.mark.parametrize(("log", "meaning"), [("16", "memory"), ("9", "not found"), ("1", "time limit")])
def test_the_logs_of_a_real_slurm(log, meaning):
    found = recognise((SANDBOX / "22.05" / "job-output" / f"slurm-{log}.out").read_text())
    assert meaning in found[0].meaning
