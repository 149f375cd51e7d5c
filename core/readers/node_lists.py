"""The nodes of each row, as a host list that is known to parse."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ..jobs.hostlist import parse_spans
from .cells import Cells
from .values import is_placeholder


def node_lists(cells: Cells) -> pd.api.extensions.ExtensionArray:
    """A list that cannot be read becomes missing, and its row is listed."""
    host_lists, codes = cells.each("NodeList", _as_host_list)
    faults = np.array([_fault(host_list) for host_list in host_lists], object)
    for reason in sorted(set(faults) - {""}):
        cells.doubt((faults == reason)[codes], f"its nodes are stored as missing, since {reason}")
    missing = is_placeholder(pa.array(host_lists, "str")) | (faults != "")
    return pd.array(pa.array(host_lists, "str", mask=missing).take(codes), dtype="str")


def _as_host_list(text: str) -> str:
    """Tables that were written from Python hold lists such as `['cn1', 'cn2']` or `[12 13]`."""
    if text.startswith("[") and re.fullmatch(r"""\[([\d\s,]*|['"][^\[\]]*)\]""", text):
        return ",".join(re.findall(r"[\w.-]+", text))
    return text


def _fault(host_list: str) -> str:
    if host_list.endswith("+"):
        return "it is cut short; export with --parsable2"
    try:
        parse_spans(host_list)
    except ValueError as error:
        return str(error)
    return ""
