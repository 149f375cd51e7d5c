"""What only shows once rows have met each other in the store."""

import pytest

from jobfate.core.runtime.centre import Centre
from tests.core.readers.support import holds, step, values
from tests.support import HOUR, SANDBOX, T0, document, import_path, import_rows, import_text, job, jobs_in

DAY = 24 * HOUR
QUEUED = {"State": "CANCELLED", "Start": "None", "ElapsedRaw": 0, "NodeList": "None assigned"}


def attempt(job_id, submit, memory, **fields):
    return [job(job_id, submit, **fields), step(f"{job_id}.batch", Start=T0 + submit, MaxRSS=memory)]


ROWS = [
    *attempt(540, 0, "1G", State="REQUEUED"),
    *attempt(540, HOUR, "2G", State="REQUEUED"),
    *attempt(540, 2 * HOUR, "3G"),
    job(541, -8 * 365 * DAY),
    job(541, User="bo"),
    job(542),
    job(542, Cluster="beta"),
    job(543, State="RESIZING", NCPUS=8),
    job(543, HOUR, NCPUS=4),
    job(544),
    step("544.batch", MaxRSS="5M"),
    step("544.0", MaxRSS="30G", NTasks=1),
    job(545),
    step("545.0", MaxRSS="2G", NTasks=4),
    job(546, TotalCPU="00:00:00"),
    step("546.0", MaxRSS="2G", NTasks=4, TRESUsageInTot="cpu=03:00:00,mem=5G", TotalCPU="00:00:00"),
    job(508, Timelimit="Partition_Limit", **QUEUED),
    job(509, Timelimit="Partition_Limit", Partition="short,long", **QUEUED),
    job(550, User="", Account=""),
    job(562, ran=5 * HOUR, ElapsedRaw=3 * HOUR, Suspended="02:00:00"),
    job(563, ran=90 * DAY, State="RUNNING", End="Unknown", Timelimit="1-00:00:00"),
    job(564, State="OUT_OF_MEMORY", ExitCode="0:125"),
    job("530+0", JobIDRaw=530),
    job("530+1", JobIDRaw=531, NCPUS=2),
    step("530+1.0", NCPUS=2),
]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    centre = Centre(tmp_path_factory.mktemp("home"))
    import_rows(centre, ROWS)
    import_text(centre, "PartitionName=batch Default=YES MaxTime=2-00:00:00 State=UP\n", cluster="alpha")
    yield jobs_in(centre).sort_values(["submit_ts", "cluster"])
    centre.database.close()


def of(jobs, job_id):
    return jobs[jobs["job_id"] == str(job_id)]


def test_a_requeued_job_is_a_chain_of_attempts_with_their_own_steps(jobs):
    attempts = of(jobs, 540)
    assert values(attempts["outcome"]) == ["requeued", "requeued", "completed"]
    assert values(attempts["is_last"]) == [False, False, True]
    assert values(attempts["peak_mem_mb"]) == [1024, 2048, 3072]
    assert values(attempts["submit_ts"]) == [T0, T0 + HOUR, T0 + 2 * HOUR]
    assert attempts["used_s"].sum() == 3 * HOUR


def test_an_id_used_again_is_another_job(jobs):
    assert values(of(jobs, 541)["user"]) == ["ada", "bo"]
    assert of(jobs, 541)["is_last"].all()


def test_one_id_on_two_clusters_is_two_jobs(jobs):
    assert values(of(jobs, 542)["cluster"]) == ["alpha", "beta"]
    assert of(jobs, 542)["is_last"].all()


def test_a_resized_job_is_segments_with_their_own_sizes(jobs):
    assert values(of(jobs, 543)["cpus"]) == [8, 4]
    assert values(of(jobs, 543)["is_last"]) == [False, True]


def test_the_parts_of_a_heterogeneous_job_count_once_each(jobs):
    assert jobs.loc[jobs["job_id"].str.startswith("530"), "cpus"].sum() == 6


def test_peak_memory_comes_from_the_largest_step(jobs):
    holds(of(jobs, 544).iloc[0], peak_mem_mb=30 * 1024, peak_mem_is_bound=False)


def test_the_largest_task_times_the_tasks_is_only_a_bound(jobs):
    holds(of(jobs, 545).iloc[0], peak_mem_mb=8 * 1024, peak_mem_is_bound=True)


def test_totals_over_tasks_beat_the_bound_and_a_zero_counter(jobs):
    holds(of(jobs, 546).iloc[0], peak_mem_mb=5 * 1024, peak_mem_is_bound=False, cpu_used_s=3 * HOUR)


def test_the_partitions_limit_is_inferred_where_it_is_known(jobs):
    holds(of(jobs, 508).iloc[0], limit_s=2 * DAY, limit_inferred=True, used_s=0)
    holds(of(jobs, 509).iloc[0], limit_s=None, limit_inferred=False, outcome="cancelled")


def test_a_job_without_an_owner_is_unassigned(jobs):
    holds(of(jobs, 550).iloc[0], user="unassigned", account="unassigned")


def test_suspension_is_not_use(jobs):
    holds(of(jobs, 562).iloc[0], used_s=3 * HOUR, released_ts=T0 + 5 * HOUR)


def test_a_runaway_is_named_with_its_remedy(centre):
    import_rows(centre, [row for row in ROWS if row["JobID"] in {563, "563"}])
    assert "sacctmgr show runawayjobs" in " ".join(document("summary", "--home", centre.home)["warnings"])


def test_a_runaway_is_flagged_and_cut_at_its_limit(jobs):
    holds(of(jobs, 563).iloc[0], runaway=True, used_s=DAY)


def test_out_of_memory_with_exit_code_0_is_no_success(jobs):
    holds(of(jobs, 564).iloc[0], outcome="out_of_memory")


def test_overlapping_windows_and_a_second_import_change_nothing(centre):
    import_rows(centre, [job(570, ran=60, State="RUNNING", End="Unknown")])
    first, second = (import_rows(centre, [job(570), job(570)]) for _ in range(2))
    assert (first.attempts_added, first.attempts_updated, second.attempts_updated) == (0, 1, 0)
    assert values(jobs_in(centre)["outcome"]) == ["completed"]


def test_a_step_without_its_job_is_listed(centre):
    report = import_rows(centre, [job(1), step("2.batch")])
    assert (report.rows_read, report.attempts_added, report.rows_rejected) == (2, 1, 1)


def test_poorer_exports_erase_nothing(centre):
    import_path(centre, SANDBOX / "22.05/sacct-noconvert.txt")
    compared = ["job_id", "name", "user", "state", "start_ts", "req_mem_mb", "peak_mem_mb"]
    before = jobs_in(centre)[compared].astype(object).fillna("").to_numpy().tolist()
    for name in ("sacct-default.txt", "sacct-units-g.txt", "sacct.json.gz"):
        assert import_path(centre, SANDBOX / "22.05" / name).attempts_added == 0
    after = jobs_in(centre)[compared].astype(object).fillna("").to_numpy().tolist()
    assert sorted(after, key=str) == sorted(before, key=str)
