"""`sacctmgr show event`: node downtime, and the cluster's size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from ...jobs.machine import Machine
from ..reading import Batch, Form, Problem, Reading, ReadOptions, Text
from ..table.times import NEVER, Clock
from ..table.values import Tres, is_placeholder, parse_tres
from .listings import EVENTS, find_header, listed_rows, without_jobs


def _read(text: Text, options: ReadOptions, reading: Reading) -> Iterator[Batch]:
    records, problems = listed_rows(text)
    rows_read = len(records) + len(problems)
    columns = ["cluster", "nodename", "timestart", "timeend", "state", "reason", "tres"]
    events = pd.DataFrame([row for _, row in records], columns=columns, dtype="str").fillna("")
    clock = Clock(options, reading.warnings)
    times = [pa.array(events[name].tolist(), "str") for name in ("timestart", "timeend")]
    clock.settle_date_order(times)
    events["start_ts"], events["end_ts"] = (clock.read(cells)[0] for cells in times)
    unread = events["start_ts"].isna() | events["nodename"].str.endswith("+")
    unread |= events["end_ts"].isna() & ~is_placeholder(times[1]) & ~events["timeend"].isin(NEVER)
    for at in np.flatnonzero(unread):
        fault = "its node or a time is cut short or unreadable; export with --parsable2"
        problems.append(Problem(records[at][0], True, fault, "|".join(records[at][1].values())))
    cut_or_empty = events["cluster"].str.endswith("+") | (events["cluster"] == "")
    events = events.assign(cluster=events["cluster"].mask(cut_or_empty))[~unread]
    of_node = events["nodename"] != ""
    sizes = pd.DataFrame(map(parse_tres, events["tres"]), events.index, Tres._fields)
    capacity = events.join(sizes)[~of_node].dropna(subset="cpus").assign(source="Slurm's events")
    downtime = events[of_node].rename(columns={"nodename": "node"})
    reading.machine = Machine(capacity=capacity.replace({"gpus": {0: np.nan}}), downtime=downtime)
    return without_jobs(problems, rows_read)


FORM = Form(EVENTS, lambda head, _: find_header(head).form == EVENTS, _read, rank=4)
