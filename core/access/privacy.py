"""Hides the names and jobs that a viewer may not see. Every table reaches a viewer through `Privacy.mask`."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from ..jobs.filters import JobFilter
from ..jobs.schema import FREE_TEXT, UNASSIGNED
from ..store.sql import any_of, one_of
from .viewer import Viewer

NAMED_FIELDS = ("user", "account", "group")
SINGLE_JOB_FIELDS = ("job_id", "name")
# Shown only for the jobs that the viewer may see one by one.
PRIVATE_FIELDS = (*SINGLE_JOB_FIELDS, *FREE_TEXT, "job_number", "raw_id", "uid", "cancelled_by")

_SOMEONE_ELSE = "someone else"
_NO_SUCH_VALUE = "\0"


def pseudonyms(field: str, names: Sequence[str] | pd.Index, secret: str) -> pd.Index:
    """Each name always gets the same one, which cannot be worked out without the centre's secret."""
    key = hashlib.sha256(f"{field} {secret}".encode()).hexdigest()[:16]
    hashes = pd.util.hash_array(np.asarray(names, object), hash_key=key, categorize=False).tolist()
    noun = "job" if field == "name" else field
    short, long = (pd.Index([f"{noun}-{code:016x}"[: len(noun) + 1 + n] for code in hashes]) for n in (6, 16))
    return short.where(~short.duplicated(keep=False), long).astype("str")


def aliased(names: pd.Series, field: str, secret: str) -> pd.Series:
    """The column with a pseudonym for each name."""
    distinct = list(names.dropna().unique())
    return _renamed(names, pd.Series(pseudonyms(field, distinct, secret), distinct))


def visible_sql(viewer: Viewer) -> str:
    """The condition that the viewer may see an attempt as a single job. It is `Viewer.may_see` in SQL."""
    if viewer.sees_all:
        return "true"
    return any_of(one_of("user", {viewer.name} - {"", UNASSIGNED}), one_of("account", viewer.leads))


class Privacy:
    """What one viewer sees of one version of the data. `names_where` gives a field's values on some attempts."""

    def __init__(self, viewer: Viewer, secret: str, names_where: Callable[[str, str], pd.Index]) -> None:
        self._viewer, self._secret, self._names_where = viewer, secret, names_where
        self.shown_names, self.hides_job_names = cache(self._shown_names), viewer.pseudonyms

    def _shown_names(self, field: str) -> pd.Series:
        """By its real name, what each user, account or group is called. Names on visible jobs are no secret."""
        names = self._names_where(field, "true")
        is_plain = names == UNASSIGNED
        if not self._viewer.pseudonyms:
            is_plain |= names.isin(self._names_where(field, visible_sql(self._viewer)))
        return pd.Series(names.where(is_plain, pseudonyms(field, names, self._secret)), names)

    def real_filter(self, chosen: JobFilter) -> JobFilter:
        """A name that the viewer does not see matches nothing, just as one that does not exist."""
        for field in NAMED_FIELDS:
            if names := getattr(chosen, field):
                shown = self.shown_names(field)
                real = {name: str(real_name) for real_name, name in shown[shown.isin(names)].items()}
                chosen = chosen.narrowed(field, tuple(real.get(name, _NO_SUCH_VALUE) for name in names))
        return chosen

    def mask(self, table: pd.DataFrame) -> pd.DataFrame:
        """Attempts, steps or totals as the viewer may see them. PRIVATE_FIELDS need a column `is_visible`."""
        shown = {field: _renamed(table[field], self.shown_names(field)) for field in NAMED_FIELDS if field in table}
        if "cancelled_by" in table:
            shown["cancelled_by"] = self._canceller(table, shown.get("user"))
        for field in set(PRIVATE_FIELDS) & set(table):
            is_hidden = self._viewer.pseudonyms and field in {*FREE_TEXT, "uid"}
            shown[field] = shown.get(field, table[field]).where(table["is_visible"] & (not is_hidden))
        if "name" in shown and isinstance(shown["name"].dtype, pd.CategoricalDtype):
            shown["name"] = shown["name"].cat.remove_unused_categories()
        if "name" in shown and self._viewer.pseudonyms:
            shown["name"] = table["step_id"] if "step_id" in table else self.job_names(shown["name"])
        return table.assign(**shown)

    def job_names(self, names: pd.Series) -> pd.Series:
        """Their pseudonyms."""
        return aliased(names, "name", self._secret)

    def _canceller(self, table: pd.DataFrame, owner: pd.Series | None) -> pd.Series:
        """Root and the owner stay. So does a uid where the owner's is not known, since it may be theirs."""
        who = table["cancelled_by"]
        is_root = who.isin(["0", "root"])
        if owner is None or "uid" not in table:
            return who.where(is_root)
        is_owner = (who == table["user"]) | (pd.to_numeric(who, errors="coerce") == table["uid"])
        may_be_owner = who.str.fullmatch(r"[1-9]\d*", na=False) & table["uid"].isna()
        shown = who.where(who.isna() | is_root | is_owner | may_be_owner, _SOMEONE_ELSE)
        return shown.mask(is_owner, owner).mask(may_be_owner) if self._viewer.pseudonyms else shown


def _renamed(column: pd.Series, new_names: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(column.cat.rename_categories(new_names[column.cat.categories].tolist()))
    return column.map(new_names).astype("str")
