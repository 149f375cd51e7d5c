"""What ran where, how full the machine was, and who used it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.occupancy import picture
from ...analysis.occupancy.floor_plan import PLAN_COLUMNS, FloorPlan, floor_plan
from ...analysis.occupancy.gaps import SHORTEST_GAP_S, Gap, Gaps, worst_gaps
from ...analysis.occupancy.picture import Region
from ...analysis.usage import totals
from ...analysis.usage.capacity import down, sharing_nodes
from ...analysis.usage.intervals import HELD_COLUMNS, QUEUE_COLUMNS, Grid, held, queued
from ...jobs.arrays import Floats, Ints, codes_of, floats
from ...jobs.classes import Classes, largest_classes
from ...jobs.filters import JobFilter
from ...jobs.machine import Machine, Resource
from ...jobs.periods import Period, outside, union, within
from ...runtime.cache import cached
from ...runtime.centre import Centre
from .utilization import capacity, in_use

_CHART_BINS = 400
_GAP_BINS = 20_000
_GAPS_LISTED = 10
_BOX_COLUMNS = ("cluster", "job_id", "job_key", "name", "user", "outcome", "cpus", "used_s", "start_ts", "released_ts")


@dataclass(frozen=True)
class Timeline:
    """One cluster's picture, and the charts that are aligned under it."""

    plan: FloorPlan
    region: Region
    classes: Classes
    pixels: Ints  # with boxes, only the downtime
    boxes: pd.DataFrame | None  # _BOX_COLUMNS, with `top`, `bottom` and the class `code`
    grid: Grid
    in_use: Floats  # by class
    capacity: Floats
    jobs_waiting: Floats
    uncovered: list[Period]
    suspended: int


@cached
def clusters_with_jobs(centre: Centre, viewer: Viewer, chosen: JobFilter) -> list[str]:
    """The clusters that the chosen jobs are on, busiest first."""
    counts = centre.data(viewer).load_present(chosen, ["cluster"])["cluster"].value_counts()
    return list(counts[counts > 0].index)


@cached
def plan_of(centre: Centre, viewer: Viewer, cluster: str) -> FloorPlan:
    data = centre.data(viewer)
    stated = capacity(centre, viewer, cluster, (), "cpus").stays.amount.max(initial=0)
    jobs = data.load_present(JobFilter((cluster,)), PLAN_COLUMNS)
    return floor_plan(jobs, data.placement, data.machine.of_cluster(cluster).nodes, stated)


def timeline(
    centre: Centre,
    viewer: Viewer,
    chosen: JobFilter,
    colour_by: str,
    resource: Resource,
    rows: tuple[int, int] | None = None,
) -> Timeline | None:
    """For a filter with one cluster. None if no chosen job has times."""
    found = _timeline(centre, viewer, chosen, colour_by, resource, rows)
    if found is None or found.boxes is None:
        return found
    details = centre.data(viewer).rows(found.boxes["attempt"].to_numpy(), _BOX_COLUMNS).reset_index(drop=True)
    return replace(found, boxes=found.boxes.join(details))


@cached
def _timeline(
    centre: Centre, viewer: Viewer, chosen: JobFilter, colour_by: str, resource: Resource, rows: tuple[int, int] | None
) -> Timeline | None:
    data, (cluster,) = centre.data(viewer), chosen.cluster
    columns = [*HELD_COLUMNS, *QUEUE_COLUMNS, "nodes", "suspended_s", resource, colour_by]
    jobs, window = data.load_present(chosen, columns), data.window(chosen)
    if window is None or jobs["start_ts"].isna().all():
        return None
    plan = plan_of(centre, viewer, cluster)
    region = Region(window, *_rows_shown(plan, chosen.partition, rows))
    classes = largest_classes(jobs, colour_by, np.nan_to_num(floats(jobs["used_s"] * jobs["cpus"])))
    boxes = picture.boxes(jobs, plan, region)
    drawn = slice(None) if boxes is None else slice(0)
    pixels = picture.raster(jobs[drawn], classes.codes[drawn], plan, region)
    picture.mark_downtime(pixels, data.machine.of_cluster(cluster).downtime, plan, region)
    if boxes is not None:
        boxes = boxes.reset_index(drop=True)
        boxes = boxes.assign(code=classes.codes[boxes["job"]], attempt=jobs.index[boxes["job"]])
    grid, whole = (Grid.over(window, _CHART_BINS), capacity(centre, viewer, cluster, chosen.partition, resource))
    return Timeline(
        plan=plan,
        region=region,
        classes=Classes(classes.field, np.empty(0, int), classes.labels, classes.members),
        pixels=pixels,
        boxes=boxes,
        grid=grid,
        in_use=grid.mean_by_class(in_use(data, jobs, resource), classes.codes, len(classes.labels)),
        capacity=grid.mean(whole.stays),
        jobs_waiting=grid.mean(queued(jobs, np.ones(len(jobs)))),
        uncovered=outside(data.coverage[cluster], window),
        suspended=int((jobs["suspended_s"] > 0).sum()),
    )


def _rows_shown(plan: FloorPlan, partitions: tuple[str, ...], rows: tuple[int, int] | None) -> tuple[int, int]:
    if rows and max(rows[0], 0) < min(rows[1], plan.rows):
        return max(rows[0], 0), min(rows[1], plan.rows)
    own = [group for group in plan.groups if {*group[0].split(", ")} & {*partitions}]
    # Where a node's partition is only inferred, the chosen jobs may have run on other nodes too.
    return (own[0][1], own[-1][2]) if own and not plan.sizes_inferred else (0, plan.rows)


def idle_gaps(centre: Centre, viewer: Viewer, chosen: JobFilter) -> dict[str, Gaps]:
    """Each cluster's worst gaps. They concern the machine, so everyone's jobs count."""
    clusters = centre.data(viewer).clusters(chosen)
    return {c: _gaps(centre, viewer, chosen.machine_only().narrowed("cluster", (c,))) for c in clusters}


@cached
def _gaps(centre: Centre, viewer: Viewer, chosen: JobFilter) -> Gaps:
    data, (cluster,) = centre.data(viewer), chosen.cluster
    if (window := data.window(chosen)) is None:
        return Gaps([], can_tell=False, has_downtime=False)
    jobs = data.load_present(chosen, [*HELD_COLUMNS, *QUEUE_COLUMNS, "partition", "user"])
    grid, cpus, machine = (Grid.over(window, _GAP_BINS), floats(jobs["cpus"]), data.machine.of_cluster(cluster))
    unlisted = len(machine.downtime) and machine.nodes["cpus"].isna().all()
    sizes = plan_of(centre, viewer, cluster).row_cpus if unlisted else None
    node_cpus = 0 if sizes is None else float(np.median(sizes))
    is_covered = grid.share_in(data.coverage[cluster]) > 0.999
    pools, pool_of_job = _pools(machine, chosen.partition, jobs["partition"])
    busy, waiting = grid.mean_by_class(held(jobs, cpus), pool_of_job, len(pools) + 1), queued(jobs, cpus)
    worst: list[Gap] = []
    for number, partitions in enumerate(pools):
        offered = grid.mean(capacity(centre, viewer, cluster, partitions, "cpus").stays) * is_covered
        out = grid.mean(down(machine, "cpus", partitions, node_cpus))
        own = waiting.where(pool_of_job[waiting.row] == number) if len(pools) > 1 else waiting
        found = worst_gaps(grid, offered, busy[number], out, own, jobs, _GAPS_LISTED)
        worst += [replace(gap, partitions=partitions if len(pools) > 1 else ()) for gap in found]
    worst = sorted(worst, key=lambda gap: -gap.wanted_cpu_hours)[:_GAPS_LISTED]
    covered_s = sum(period.length_s for period in within(data.coverage[cluster], window))
    has_waits = bool(worst) or bool((jobs["submit_ts"] + jobs["start_ts"] + cpus).notna().any())
    return Gaps(worst, covered_s >= SHORTEST_GAP_S and has_waits, bool(len(machine.downtime)))


def _pools(machine: Machine, chosen: tuple[str, ...], partition: pd.Series) -> tuple[list[tuple[str, ...]], Ints]:
    """Groups of partitions that share no node, and each job's group. One of no listed partition is past the last."""
    pools = [
        own for group in sharing_nodes(machine.nodes) if (own := tuple(p for p in group if p in (chosen or group)))
    ]
    if len(pools) < 2:
        return [chosen], np.zeros(len(partition), np.int16)
    pool_of = {name: number for number, names in enumerate(pools) for name in names}
    # A waiting job can name several partitions.
    numbers = [pool_of.get(name.partition(",")[0], len(pools)) for name in partition.cat.categories]
    return pools, np.array(numbers, np.int16)[codes_of(partition)]


@cached
def usage_by(centre: Centre, viewer: Viewer, chosen: JobFilter, field: str) -> pd.DataFrame:
    jobs = centre.data(viewer).load_present(chosen, [*totals.USAGE_COLUMNS, field])
    return totals.usage_by(jobs, chosen.window, field)


@cached
def waits_by_size(centre: Centre, viewer: Viewer, chosen: JobFilter) -> pd.DataFrame:
    return totals.waits_by_size(centre.data(viewer).load(chosen, ["wait_s", "cpus"]))


@cached
def weekly_rhythm(centre: Centre, viewer: Viewer, chosen: JobFilter) -> pd.DataFrame | None:
    data = centre.data(viewer)
    if (window := data.window(chosen)) is None:
        return None
    jobs = data.load_present(chosen, [*HELD_COLUMNS, "submit_ts", "cpus"])
    covered = within(union(p for c in data.clusters(chosen) for p in data.coverage[c]), window)
    busy = held(jobs, floats(jobs["cpus"]))
    return totals.weekly_rhythm(floats(jobs["submit_ts"]), busy, covered, window, centre.zone())
