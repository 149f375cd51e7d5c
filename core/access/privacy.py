"""Hides the names and jobs that a viewer may not see. All data reaches a viewer through here."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..jobs.arrays import Bools, Ints, codes_of
from ..jobs.filters import JobFilter
from ..jobs.schema import FREE_TEXT, UNASSIGNED
from .viewer import Viewer

NAMED_FIELDS = ("user", "account", "group")
SINGLE_JOB_FIELDS = ("job_id", "name")

_SOMEONE_ELSE = "someone else"
_NO_SUCH_VALUE = "\0"


def pseudonyms(field: str, names: Sequence[str] | pd.Index, secret: str) -> pd.Index:
    """Each name always gets the same one, which cannot be worked out without the centre's secret."""
    key = hashlib.sha256(f"{field} {secret}".encode()).hexdigest()[:16]
    hashes = pd.util.hash_array(np.asarray(names, object), hash_key=key, categorize=False)
    noun = "job" if field == "name" else field
    short, long = (pd.Index([f"{noun}-{own:016x}"[: len(noun) + 1 + n] for own in hashes.tolist()]) for n in (6, 16))
    return short.where(~short.duplicated(keep=False), long).astype("str")


class Lens:
    """One viewer's sight of one version of the job table. It copies no column."""

    def __init__(self, viewer: Viewer, jobs: pd.DataFrame, secret: str) -> None:
        self._viewer, self._secret, self._rows = viewer, secret, len(jobs)
        self._visible = None if viewer.sees_all else np.flatnonzero(viewer.may_see(jobs)).astype(np.int32)
        self._real = {field: jobs[field].cat.categories for field in NAMED_FIELDS}
        self._shown, self.known = {}, {}
        for field, names in self._real.items():
            own = np.full(len(names), self._visible is None)
            own[codes_of(jobs[field])[self._visible] if self._visible is not None else []] = True
            plain = (own & (not viewer.pseudonyms)) | (names == UNASSIGNED)
            self._shown[field] = pd.CategoricalDtype(names.where(plain, pseudonyms(field, names, secret)))
            self.known[field] = list(self._shown[field].categories[own])

    def visible(self) -> Bools:
        """Which attempts the viewer may see one by one."""
        wanted = np.full(self._rows, self._visible is None)
        wanted[self._visible if self._visible is not None else []] = True
        return wanted

    def real(self, field: str, shown: Sequence[str]) -> tuple[str, ...]:
        """A name that the viewer does not see matches nothing, just as one that does not exist."""
        codes = self._shown[field].categories.get_indexer(list(shown))
        return tuple(self._real[field][code] if code >= 0 else _NO_SUCH_VALUE for code in codes)

    def real_filter(self, chosen: JobFilter) -> JobFilter:
        for field in NAMED_FIELDS:
            chosen = chosen.narrowed(field, self.real(field, getattr(chosen, field)))
        return chosen

    def table(self, jobs: pd.DataFrame) -> pd.DataFrame:
        """Rows and columns of the job table, with every row kept."""
        columns = dict(jobs.items())
        for field in set(NAMED_FIELDS) & set(columns):
            shown = pd.Categorical.from_codes(codes_of(jobs[field]), dtype=self._shown[field], validate=False)
            columns[field] = pd.Series(shown, jobs.index, copy=False)
        for field in set(SINGLE_JOB_FIELDS) & set(columns):
            columns[field] = jobs[field].where(self._among_visible(jobs.index.to_numpy()))
        if "name" in columns:
            names = columns["name"].cat.remove_unused_categories()
            aliases = pseudonyms("name", names.cat.categories, self._secret) if self._viewer.pseudonyms else {}
            columns["name"] = names.cat.rename_categories(aliases)
        return pd.DataFrame(columns, jobs.index, copy=False)

    def _among_visible(self, ids: Ints) -> Bools:
        return np.ones(len(ids), bool) if self._visible is None else np.isin(ids, self._visible)


def records(viewer: Viewer, attempts: pd.DataFrame, secret: str) -> pd.DataFrame:
    """Of stored attempts, those that the viewer may see, without anyone else's name."""
    attempts = attempts[viewer.may_see(attempts)]
    if viewer.sees_real_names:
        return attempts
    hidden = {}
    if "cancelled_by" in attempts:
        hidden["cancelled_by"] = _canceller(attempts)
    if viewer.pseudonyms:
        hidden |= {
            field: aliased(attempts[field], field, secret) for field in (*NAMED_FIELDS, "name") if field in attempts
        }
        hidden |= {
            field: attempts[field].where(attempts[field].isna()) for field in (*FREE_TEXT, "uid") if field in attempts
        }
        if "cancelled_by" in hidden:
            who = hidden["cancelled_by"]
            hidden["cancelled_by"] = who.mask(_is_owner(attempts), hidden["user"]).where(
                attempts["uid"].notna() | ~_is_uid(who)
            )
    return attempts.assign(**hidden)


def step_records(viewer: Viewer, steps: pd.DataFrame) -> pd.DataFrame:
    """The steps of attempts that the viewer may see. Only root's cancelling tells a verdict anything."""
    if viewer.sees_real_names:
        return steps
    steps = steps.assign(cancelled_by=steps["cancelled_by"].where(_is_root(steps["cancelled_by"])))
    return steps.assign(name=steps["step_id"]) if viewer.pseudonyms else steps


def aliased(names: pd.Series, field: str, secret: str) -> pd.Series:
    distinct = names.dropna().unique()
    return names.map(dict(zip(distinct, pseudonyms(field, distinct, secret), strict=True))).astype("str")


def _canceller(attempts: pd.DataFrame) -> pd.Series:
    """A uid stays where the owner's is not known, since it may be theirs."""
    who = attempts["cancelled_by"]
    kept = who.isna() | _is_root(who) | _is_owner(attempts) | (_is_uid(who) & attempts["uid"].isna())
    return who.where(kept, _SOMEONE_ELSE)


def _is_owner(attempts: pd.DataFrame) -> pd.Series:
    who = attempts["cancelled_by"]
    return (who == attempts["user"]) | (pd.to_numeric(who, errors="coerce") == attempts["uid"])


def _is_root(who: pd.Series) -> pd.Series:
    return who.isin(["0", "root"])


def _is_uid(who: pd.Series) -> pd.Series:
    return who.str.fullmatch(r"[1-9]\d*", na=False)
