"""Works out what a batch changes, given the stored attempts of the same job numbers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import Ints
from ..jobs.outcomes import UNFINISHED_STATES
from ..jobs.schema import ATTEMPT_NUMBERS, ATTEMPT_TEXT, STEP_NUMBERS, STEP_TEXT
from ..jobs.steps import with_use_from_steps
from .matching import JOB, attempt_of_steps, chained, is_bare, same_attempts
from .merging import differs, merged, without_repeats

_ATTEMPT_COLUMNS = [*ATTEMPT_TEXT, *ATTEMPT_NUMBERS]
_STEP_COLUMNS = [*STEP_TEXT, *STEP_NUMBERS]
_STEP_KEY = ["attempt_id", "step_id"]


@dataclass
class Changes:
    """New and changed rows. A changed row still has the `import_id` of the version it replaces."""

    attempts: pd.DataFrame
    steps: pd.DataFrame
    updated_ids: Ints
    orphans: pd.DataFrame  # steps whose attempt is not known yet


def reconcile(
    stored: pd.DataFrame,
    rows: pd.DataFrame,
    steps: pd.DataFrame,
    next_id: int,
    stored_steps_of: Callable[[Ints], pd.DataFrame],
) -> Changes:
    """Merge job rows and their steps into the stored attempts. New ones are numbered on."""
    identity = _identity(rows)
    incoming = without_repeats(rows, identity)
    position = same_attempts(stored, incoming)
    is_new = position < 0
    ids = np.append(stored["attempt_id"], 0)[position]
    ids[is_new] = next_id + np.arange(is_new.sum())
    incoming = incoming.assign(attempt_id=ids)
    known = _with_incoming(stored, incoming, position)

    row_ids = pd.Series(ids, identity[incoming.index]).loc[identity].to_numpy()
    owner = attempt_of_steps(steps, rows.assign(attempt_id=row_ids), known)
    own_steps = steps.assign(attempt_id=owner)[owner >= 0]
    touched = np.union1d(ids[~is_new], owner[(owner >= 0) & (owner < next_id)])
    all_steps, changed_steps = _with_incoming_steps(stored_steps_of(touched), own_steps)

    known = chained(with_use_from_steps(known, all_steps))
    after = known.iloc[: len(stored)]
    updated = differs(stored, after, _ATTEMPT_COLUMNS)
    rewritten = updated | differs(stored, after, ["job_key", "is_last"])
    updated |= stored["attempt_id"].isin(changed_steps["attempt_id"]).to_numpy()
    return Changes(
        attempts=known[np.append(rewritten, np.ones(is_new.sum(), bool))],
        steps=changed_steps,
        updated_ids=stored["attempt_id"].to_numpy()[updated],
        orphans=steps[owner < 0],
    )


def _identity(rows: pd.DataFrame) -> pd.Series:
    """A number that rows of one batch share if they are the same attempt."""
    identity = pd.Series(np.arange(len(rows)), rows.index)
    suspects = rows[rows["job_id"].duplicated(keep=False)]
    if suspects.empty:
        return identity
    key = suspects[JOB].assign(began_ts=suspects["submit_ts"].fillna(suspects["start_ts"]))
    # Some tables keep the first submit time for all attempts, which then differ in their start.
    ended_start_ts = suspects["start_ts"].mask(suspects["state"].isin(UNFINISHED_STATES))
    ran_twice = ended_start_ts.groupby([key[c] for c in key]).transform("nunique") > 1
    key["start_ts"] = suspects["start_ts"].where(ran_twice).fillna(0)
    first = identity[suspects.index].groupby([key[c] for c in key]).transform("min").dropna()
    identity[first.index] = first.astype(int)
    return identity


def _with_incoming(stored: pd.DataFrame, incoming: pd.DataFrame, position: Ints) -> pd.DataFrame:
    """The stored attempts, updated and in their order, followed by the new ones."""
    parts = [stored] if len(stored) else []
    if (matched := position >= 0).any():
        old, new = stored.iloc[position[matched]], incoming[matched]
        both = merged(old, new, _ATTEMPT_COLUMNS)
        for name in ("job_id", "job_number"):
            both[name] = old[name].where(is_bare(new), new[name].to_numpy())
        parts = [pd.concat([stored.drop(old.index), both]).sort_index()]
    new = incoming.loc[position < 0, ["attempt_id", *_ATTEMPT_COLUMNS]].assign(import_id=-1)
    return pd.concat([*parts, new], ignore_index=True)


def _with_incoming_steps(stored: pd.DataFrame, incoming: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All steps of the attempts concerned, and those among them that are new or changed."""
    step_code, step_names = pd.factorize(incoming["step_id"])
    incoming = without_repeats(incoming, incoming["attempt_id"] * len(step_names) + step_code)
    incoming = incoming[["attempt_id", *_STEP_COLUMNS]].assign(import_id=-1)
    if stored.empty:
        return incoming, incoming
    keys = [pd.MultiIndex.from_frame(table[_STEP_KEY]) for table in (stored, incoming)]
    position = keys[0].get_indexer(keys[1])
    old, new = stored.iloc[position[position >= 0]], incoming[position < 0]
    both = merged(old, incoming[position >= 0], _STEP_COLUMNS)
    changed = pd.concat([both[differs(old, both, _STEP_COLUMNS)], new], ignore_index=True)
    return pd.concat([stored.drop(old.index), both, new], ignore_index=True), changed
