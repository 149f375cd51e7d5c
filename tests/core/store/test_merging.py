"""What a second export does to what the first one stored."""

from datetime import UTC, datetime

import pandas as pd
import pytest

from jobfate.core.runtime.centre import Centre
from jobfate.core.store import schema
from tests.core.store.support import content, import_batches, pending, running, step, stored
from tests.support import HOUR, SANDBOX, T0, import_path, import_rows, job, jobs_in

POORER_FORMS = [
    "sacct-allocations.txt",
    "sacct-default.txt",
    "sacct-fixed-width.txt",
    "sacct-no-duplicates.txt",
    "sacct-units-g.txt",
    "sacct-recommended.txt",
    "sacct.json.gz",
]
UIDS = {"cancelled_by": {"root": "0", "user01": "5001"}}  # JSON names the user instead


def states(centre):
    return list(zip(*(stored(centre)[name] for name in ("job_id", "state")), strict=True))


def test_importing_twice_changes_nothing(centre):
    export = SANDBOX / "25.11" / "sacct-by-job-id.txt"
    import_path(centre, export)
    before = centre.database.version().jobs, content(centre)

    again = import_path(centre, export)

    assert (again.attempts_added, again.attempts_updated) == (0, 0)
    assert (centre.database.version().jobs, content(centre)) == before


def ended_records(centre):
    """Attempts and steps under keys that do not depend on the order of arrival.

    The forms were exported one after the other, so only what had ended is the same in all.
    """
    attempts = stored(centre).dropna(subset="end_ts")
    key = ["job_id", "submit_ts"]
    steps = attempts[["attempt_id", *key]].merge(stored(centre, schema.steps))
    own = ["attempt_id", "import_id", "job_key", "blur"]
    return [
        table.drop(columns=own, errors="ignore").replace(UIDS).set_index(index).sort_index()
        for table, index in ((attempts, key), (steps, [*key, "step_id"]))
    ]


@pytest.fixture(scope="module")
def richest(tmp_path_factory):
    """The export with the most exact values, and what it stores on its own."""
    export = SANDBOX / "22.05" / "sacct-noconvert.txt"  # this release's JSON has wrong exit codes
    with pytest.MonkeyPatch.context() as environment:
        environment.delenv("JOBFATE_DATABASE_URL", raising=False)
        alone = Centre(tmp_path_factory.mktemp("richest"))
    import_path(alone, export, timezone="UTC")
    yield export, ended_records(alone)
    alone.database.close()


@pytest.mark.parametrize("richer_first", [True, False], ids=["richer first", "poorer first"])
def test_a_poorer_export_never_erases_a_richer_one(centre, richest, richer_first):
    export, expected = richest
    exports = [export, *map(export.with_name, POORER_FORMS)]
    for path in exports if richer_first else [*exports[1:], export]:
        import_path(centre, path, timezone="UTC")

    for found, rich in zip(ended_records(centre), expected, strict=True):
        # Other forms may add jobs that were never eligible, but no second copy of a job.
        assert found.loc[rich.index.unique("job_id")].index.equals(rich.index)
        pd.testing.assert_frame_equal(found.loc[rich.index].where(rich.notna()), rich)


def test_a_uid_does_not_replace_the_name_of_who_cancelled(centre):
    import_rows(centre, [job(1, State="CANCELLED by ada"), job(2, State="CANCELLED by 5001")])
    import_rows(centre, [job(1, State="CANCELLED by 5001"), job(2, State="CANCELLED by ada")])

    assert list(stored(centre)["cancelled_by"]) == ["ada", "ada"]


def test_a_job_is_updated_from_pending_to_running_to_its_end(centre):
    stages = [pending(1), running(1, ran=60), running(1, ran=600), job(1, State="FAILED")]
    seen = []
    for row in stages:
        report = import_rows(centre, [row])
        [now] = jobs_in(centre).itertuples()
        seen.append((now.outcome, now.elapsed_s, report.attempts_updated))

    assert seen == [("pending", 0, 0), ("running", 60, 1), ("running", 600, 1), ("failed", HOUR, 1)]
    assert len(stored(centre)) == 1


def test_an_older_export_does_not_bring_an_ended_job_back(centre):
    import_rows(centre, [job(1, State="FAILED", ExitCode="3:0"), job(2)])
    import_rows(centre, [running(1), pending(2)])

    assert states(centre) == [("1", "FAILED"), ("2", "COMPLETED")]
    assert stored(centre).loc[0, ["exit_code", "elapsed_s"]].tolist() == [3, HOUR]


def test_overlapping_exports_in_one_file_give_the_latest_state(centre):
    report = import_batches(centre, [job(1), running(1), running(2)], [job(2), pending(1)])

    assert (report.attempts_added, report.attempts_updated) == (2, 0)
    assert states(centre) == [("1", "COMPLETED"), ("2", "COMPLETED")]
    assert list(jobs_in(centre)["outcome"]) == ["completed", "completed"]


def test_a_pending_array_range_shrinks_as_its_tasks_start(centre):
    import_rows(centre, [pending("10_[1-3%1]", JobIDRaw=10)])
    import_rows(centre, [running("10_1", JobIDRaw=11), pending("10_[2-3%1]", JobIDRaw=10)])
    assert states(centre) == [("10_1", "RUNNING"), ("10_2", "PENDING"), ("10_3", "PENDING")]

    # The last task takes over the raw id of the range.
    import_rows(centre, [job("10_1", JobIDRaw=11), job("10_2", JobIDRaw=12), running("10_3", JobIDRaw=10)])
    assert states(centre) == [("10_1", "COMPLETED"), ("10_2", "COMPLETED"), ("10_3", "RUNNING")]
    assert list(stored(centre)["raw_id"]) == [11, 12, 10]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_requeued_attempts_form_one_job_in_any_order(centre, order):
    attempts = [job(7, State="NODE_FAIL"), job(7, HOUR, State="REQUEUED"), job(7, 2 * HOUR)]
    for at in order:
        import_rows(centre, [attempts[at]])

    jobs = jobs_in(centre).sort_values("submit_ts")
    assert list(jobs["outcome"]) == ["node_failure", "requeued", "completed"]
    assert list(jobs["is_last"]) == [False, False, True]
    assert jobs["job_key"].nunique() == 1


def test_an_id_that_is_used_again_is_another_job(centre):
    import_rows(centre, [job(7), job(8, State="NODE_FAIL")])
    import_rows(centre, [job(7, submit=200 * 24 * HOUR), job(8, submit=2 * HOUR, User="bob")])

    assert jobs_in(centre)["job_key"].nunique() == 4
    assert jobs_in(centre)["is_last"].all()


@pytest.mark.parametrize("steps_first", [False, True])
def test_steps_find_their_attempt_in_another_batch(centre, steps_first):
    attempts = [job(7, State="REQUEUED"), job(7, submit=HOUR + 5)]
    steps = [step("7.batch", MaxRSS="100M"), step("7.batch", submit=HOUR + 5, MaxRSS="300M")]

    report = import_batches(centre, *([steps, attempts] if steps_first else [attempts, steps]))

    assert (report.attempts_added, report.rows_rejected) == (2, 0)
    assert list(stored(centre, schema.steps)["attempt_id"]) == [0, 1]
    assert list(jobs_in(centre)["peak_mem_mb"]) == [100, 300]


def test_steps_of_a_later_import_update_their_job(centre):
    import_rows(centre, [job(7)])

    report = import_rows(centre, [step("7.0", MaxRSS="2G")])

    assert (report.attempts_added, report.attempts_updated) == (0, 1)
    assert list(jobs_in(centre)["peak_mem_mb"]) == [2048]


def test_a_step_without_its_job_is_listed_as_rejected(centre):
    report = import_rows(centre, [job(1), step("2.batch")])

    assert report.rows_rejected == 1
    assert stored(centre, schema.import_problems)[["line", "text"]].values.tolist() == [[3, "2.batch"]]


def in_local_time(row):
    def local(moment_ts):
        return datetime.fromtimestamp(moment_ts, UTC).strftime("%Y-%m-%dT%H:%M:%S")

    return row | {name: local(row[name]) for name in ("Submit", "Start", "End")}


@pytest.mark.parametrize("first_zone", [None, "America/New_York"])
def test_importing_again_in_the_right_zone_moves_the_jobs(centre, first_zone):
    rows = [in_local_time(row) for row in (job(1, 7), step("1.batch", submit=7), job(2, 19))]
    import_rows(centre, rows, timezone=first_zone)

    report = import_rows(centre, rows, timezone="Europe/Oslo")

    assert (report.attempts_added, report.attempts_updated) == (0, 2)
    assert list(jobs_in(centre)["start_ts"]) == [T0 + 7 - HOUR, T0 + 19 - HOUR]
    assert list(stored(centre, schema.steps)["start_ts"]) == [T0 + 7 - HOUR]
    assert centre.zone().key == "Europe/Oslo"


def test_an_assumed_zone_does_not_undo_a_known_one(centre):
    rows = [in_local_time(job(1, 7))]
    import_rows(centre, rows, timezone="Europe/Oslo")
    import_rows(centre, rows)

    assert list(jobs_in(centre)["start_ts"]) == [T0 + 7 - HOUR]
