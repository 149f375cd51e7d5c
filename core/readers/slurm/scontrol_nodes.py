"""`scontrol show node` and `scontrol show partition`."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...jobs.machine import Machine
from ..reading import Batch, Form, Problem, Reading, ReadOptions, Text
from ..table.values import parse_tres
from .key_values import first_key, key_value_records
from .listings import amount, gpus_in, partitions_of, without_jobs


def _read(text: Text, options: ReadOptions, reading: Reading) -> Iterator[Batch]:
    records = list(key_value_records(text.blocks))
    nodes, problems = [], []
    for line, pairs in records:
        name = pairs.get("NodeName", "")
        if pairs.get("State", "").startswith("FUTURE"):
            reading.warnings.add("Nodes in the state FUTURE do not count yet: {rows}.")
        elif re.fullmatch(r"[\w.-]+", name) and name != "DEFAULT":
            nodes.append(_node(pairs) | {"start_ts": options.as_of_ts})
        elif "PartitionName" not in pairs:
            record = " ".join(map("=".join, reversed(pairs.items())))
            problems.append(Problem(line, True, "it is not one node of scontrol show node", record))
    limits = {p["PartitionName"]: p.get("MaxTime", "") for _, p in records if "PartitionName" in p}
    reading.machine = Machine(pd.DataFrame(nodes), partitions_of(limits))
    return without_jobs(problems, len(records))


def _node(pairs: dict[str, str]) -> dict[str, str | float | None]:
    return {
        "node": pairs["NodeName"],
        "partitions": ",".join(sorted(pairs.get("Partitions", "").split(","))) or None,
        "cpus": amount(pairs.get("CPUEfctv") or pairs.get("CPUTot")),
        "gpus": np.fmax(parse_tres(pairs.get("CfgTRES", "")).gpus, gpus_in(pairs.get("Gres"))),
        "mem_mb": amount(pairs.get("RealMemory")),
    }


FORM = Form(
    "scontrol nodes and partitions", lambda head, _: first_key(head) in {"NodeName", "PartitionName"}, _read, rank=3
)
