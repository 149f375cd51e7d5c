"""Erases a departed user's name from the home."""

import time

from ...access.erasure import Forgotten, former_user, name_digest
from ...access.viewer import Role, Viewer
from ...errors import InputError
from ...jobs.units import say_count
from ...runtime.centre import Centre, Progress, no_progress
from ...store import people
from ...store.attempts import steps_of
from ...store.staging import staging


def forget(centre: Centre, viewer: Viewer, digest: str, progress: Progress = no_progress) -> str:
    """The user is given by `digest_of`, so that a task's record does not keep the name. Returns what happened."""
    viewer.require(Role.ADMIN)
    database, secret = centre.database, centre.database.secret()
    user = next((name for name in centre.data(viewer).values("user") if name_digest(secret, name) == digest), None)
    if user is None:
        raise InputError("No job has that user. Check the name's spelling.")
    now_ts, count = time.time(), 0
    with staging(
        database, centre.snapshot, "forgetting a user", lambda: progress(None, "Waiting for an import")
    ) as stage:
        forgotten = Forgotten(database, {digest: now_ts})
        for attempts in people.attempts_naming(database, user):
            job_numbers = attempts[attempts["user"] == user].set_index("attempt_id")["job_number"]
            with database.connect() as connection:
                steps = steps_of(connection, job_numbers.index.to_numpy())
            stage.replace(
                *forgotten.applied_to(attempts, steps.assign(job_number=steps["attempt_id"].map(job_numbers)))
            )
            count += len(job_numbers)
            progress(None, f"{say_count(count, 'attempt')} renamed")
        report = {"source": "forgetting a user", "form": "", "warnings": [], "attempts_updated": count}
        stage.publish(
            report, lambda writing: people.forget(writing, user, digest, now_ts, forgotten.text, forgotten.row)
        )
    progress(None, "Wiping the old rows")
    database.wipe_deleted()
    return (
        f"The user is now {former_user(digest)}, on {say_count(count, 'attempt')}. Older backups still hold the name."
    )
