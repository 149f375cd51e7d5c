"""Cluster names, and each cluster's nodes and downtime over time."""

from jobfate.core.access.viewer import OPERATOR
from tests.core.store.support import without
from tests.support import HOUR, T0, import_rows, import_text, job, jobs_in

EVENTS = "Cluster|NodeName|TimeStart|TimeEnd|State|Reason\n"


def unnamed(job_id, **fields):
    return without(job(job_id, **fields), "Cluster")


def clusters_of_jobs(centre):
    return list(jobs_in(centre)["cluster"])


def import_nodes(centre, count, cpus=4, **options):
    lines = (f"NodeName=cn{n} CPUTot={cpus} RealMemory=4000 Partitions=batch\n" for n in range(count))
    return import_text(centre, "".join(lines), **options)


def cpus_over_time(centre):
    """The start, end and total CPUs of each listing. 0 is an open start or end."""
    nodes = centre.data(OPERATOR).machine.nodes.fillna({"start_ts": 0, "end_ts": 0})
    return nodes.groupby(["start_ts", "end_ts"], as_index=False)["cpus"].sum().values.tolist()


def test_one_id_on_two_clusters_is_two_jobs(centre):
    import_rows(centre, [job(1), job(1, Cluster="beta")])
    import_rows(centre, [job(1, Cluster="gamma")])

    assert clusters_of_jobs(centre) == ["alpha", "beta", "gamma"]


def test_a_file_without_a_name_joins_the_cluster_that_has_its_jobs(centre):
    import_rows(centre, [job(1), job(2, Cluster="beta")])

    report = import_rows(centre, [unnamed(2), unnamed(3)])

    assert clusters_of_jobs(centre) == ["alpha", "beta", "beta"]
    assert not any("names no cluster" in warning for warning in report.warnings)


def test_a_guessed_cluster_is_reported(centre):
    import_rows(centre, [job(1)])

    report = import_rows(centre, [unnamed(2)])

    assert clusters_of_jobs(centre) == ["alpha", "alpha"]
    assert any("stored under 'alpha'" in warning for warning in report.warnings)


def test_a_cluster_without_a_name_gets_it_from_a_later_export(centre):
    import_rows(centre, [unnamed(1), unnamed(2)])
    import_nodes(centre, 2)

    report = import_rows(centre, [job(2), job(3)])

    data = centre.data(OPERATOR)
    assert report.attempts_added == 1
    assert clusters_of_jobs(centre) == ["alpha"] * 3
    assert set(data.machine.nodes["cluster"]) == set(data.coverage) == {"alpha"}


def test_a_given_name_replaces_the_files_own(centre):
    import_rows(centre, [job(1)], cluster="beta")

    assert clusters_of_jobs(centre) == ["beta"]


def test_each_node_list_holds_until_the_next_whatever_their_order(centre):
    for count, hours in ((4, 0), (8, 20), (6, 10)):
        import_nodes(centre, count, as_of_ts=T0 + hours * HOUR)

    assert cpus_over_time(centre) == [
        [0, T0 + 10 * HOUR, 16],
        [T0 + 10 * HOUR, T0 + 20 * HOUR, 24],
        [T0 + 20 * HOUR, 0, 32],
    ]


def test_an_unchanged_node_list_adds_nothing(centre):
    import_nodes(centre, 4, as_of_ts=T0)
    import_nodes(centre, 4, as_of_ts=T0 + HOUR)

    assert cpus_over_time(centre) == [[0, 0, 16]]


def test_a_look_at_one_node_does_not_remove_the_others(centre):
    import_nodes(centre, 4, as_of_ts=T0)
    import_nodes(centre, 1, cpus=8, as_of_ts=T0 + HOUR)

    assert cpus_over_time(centre) == [[0, T0 + HOUR, 16], [T0 + HOUR, 0, 20]]


def test_downtime_gets_its_end_and_keeps_it(centre):
    still_down = f"{EVENTS}alpha|cn1|{T0}|Unknown|DOWN|fan\n"
    import_text(centre, still_down)
    assert centre.data(OPERATOR).machine.downtime["end_ts"].isna().tolist() == [True]

    import_text(centre, f"{EVENTS}alpha|cn1|{T0}|{T0 + HOUR}|DOWN|fan\nalpha|cn2|{T0}|{T0 + 9}|DRAIN|\n")
    import_text(centre, still_down)

    downtime = centre.data(OPERATOR).machine.downtime.set_index("node")
    assert downtime["end_ts"].to_dict() == {"cn1": T0 + HOUR, "cn2": T0 + 9}
