"""Gives jobs particular units of a pool, when only their number is known."""

import numpy as np

from ...jobs.arrays import Bools, Floats, Ints, compiled


def pack(start_ts: Floats, end_ts: Floats, units: Ints, pool: int) -> tuple[Ints, Ints, Ints]:
    """Job `i` gets spans `offsets[i]` to `offsets[i + 1]`, from unit `first` to unit `last`.

    A job takes the smallest free stretch that holds it, or else the largest ones. The pool must
    be as large as the peak use. Jobs without a length, or without units, get nothing.
    """
    jobs = np.flatnonzero((end_ts > start_ts) & (units > 0))
    order = np.argsort(np.concatenate([end_ts[jobs], start_ts[jobs]]), kind="stable")
    event_job, is_start = np.tile(jobs, 2)[order], order >= len(jobs)
    spans = _pack(event_job, is_start, units.astype(np.int64), pool)
    owner, first, last = np.array(spans, np.int64).T[:, 1:]
    by_job = np.lexsort((first, owner))
    offsets = np.append(0, np.cumsum(np.bincount(owner, minlength=len(units))))
    return offsets, first[by_job].astype(np.int32), last[by_job].astype(np.int32)


@compiled
def _pack(event_job: Ints, is_start: Bools, units: Ints, pool: int) -> list[tuple[int, int, int]]:
    # Free stretches in ascending order, each from `begins[i]` up to `stops[i]`.
    begins, stops = [0], [pool]
    spans = [(0, 0, 0)]
    own_from, own_to = np.zeros_like(units), np.zeros_like(units)
    for event in range(len(event_job)):
        job = event_job[event]
        if not is_start[event]:
            for span in range(own_from[job], own_to[job]):
                _release(begins, stops, spans[span][1], spans[span][2] + 1)
            continue
        own_from[job], wanted = len(spans), units[job]
        while wanted and len(begins):
            at = _best_stretch(begins, stops, wanted)
            taken = min(wanted, stops[at] - begins[at])
            spans.append((job, begins[at], begins[at] + taken - 1))
            wanted -= taken
            begins[at] += taken
            if begins[at] == stops[at]:
                begins.pop(at)
                stops.pop(at)
        own_to[job] = len(spans)
    return spans


@compiled
def _best_stretch(begins: list[int], stops: list[int], wanted: int) -> int:
    best = 0
    for at in range(1, len(begins)):
        size, best_size = stops[at] - begins[at], stops[best] - begins[best]
        if wanted <= size < best_size or best_size < min(size, wanted):
            best = at
    return best


@compiled
def _release(begins: list[int], stops: list[int], begin: int, stop: int) -> None:
    at = 0
    while at < len(begins) and stops[at] < begin:
        at += 1
    if at < len(begins) and stops[at] == begin:
        begin = begins.pop(at)
        stops.pop(at)
    if at < len(begins) and begins[at] == stop:
        begins[at] = begin
    else:
        begins.insert(at, begin)
        stops.insert(at, stop)
