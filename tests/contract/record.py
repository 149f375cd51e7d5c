"""Writes tests/data/contract. Run it with the released source on the path, never with the code under test:

    git worktree add ../released 528c26b
    PYTHONPATH=../released/.dev python -m tests.contract.record [PART...]

The fixed home and the backup are only made if they are missing, since all answers depend on them.
"""

import csv
import gzip
import io
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from jobfate.core.services.centre import Centre
from jobfate.core.services.demo import open_demo
from tests.contract import analyses, commands, names, pages, results, routes
from tests.contract.frozen import DATA, recorded, save, unpacked_home
from tests.support import SANDBOX, run_jobfate

_SETTINGS = 'timezone = "Europe/Oslo"\nadmins = ["root"]\napi_requests_a_minute = 10000\n'


def _run(home, *arguments):
    done = run_jobfate(*arguments, "--home", home)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _add_sandbox(home):
    (home / "settings.toml").write_text(_SETTINGS)
    for name in ("sacct-by-job-id.txt", "scontrol-show-node.txt", "sacctmgr-events.txt"):
        options = "--cluster=sandbox", "--timezone=UTC", "--slurm-version=25.11", "--as-of=2026-12-25"
        _run(home, "import", SANDBOX / "25.11" / name, *options)


def _make_homes(scratch):
    demo = open_demo(scratch, scale=0.02)
    demo.database.secret()  # pseudonyms depend on it
    demo.database.close()
    (demo.home / "synthetic").unlink()
    _add_sandbox(demo.home)
    _run(demo.home, "simulate", "--cluster=aurora", "--limits=capped", "--cap-hours=12", "--save=Twelve hours")
    with closing(sqlite3.connect(demo.home / "jobfate.db")) as database:
        (DATA / "home.sql.gz").write_bytes(gzip.compress("\n".join([*database.iterdump(), ""]).encode(), mtime=0))
    shutil.copy(demo.home / "settings.toml", DATA)
    (small := scratch / "small").mkdir()
    _add_sandbox(small)
    (scratch / "rules.csv").write_text("account,domain\nphysics,Physics\n")
    _run(small, "domains", scratch / "rules.csv")
    _run(small, "backup", DATA / "backup.zip")


def _jobs(home, *chosen):
    return list(csv.DictReader(io.StringIO(_run(home, "jobs", "--csv", *chosen))))


def _last_of_each_outcome(jobs):
    return {row["outcome"]: row["job_id"] for row in jobs}


def _record_interface(scratch):
    save("names", names.public_names())
    save("commands", commands.interface())
    save("settings", commands.settings())
    home = unpacked_home(scratch / "home")
    save("statuses", {line: commands.answer(home, line) for line in commands.BAD_INPUT})
    save("routes", routes.description(home))
    # One of the plain user's, and one that they may not see.
    save("job_ids", [_last_of_each_outcome(_jobs(home, "--user", user))["failed"] for user in ("user016", "user018")])


def _record_answers(scratch):
    home = unpacked_home(scratch / "home")
    sandbox = {row["job_id"].partition("_[")[0]: None for row in _jobs(home, "--cluster=sandbox")}
    sandbox = [job_id for job_id in [*sandbox, "30"] if job_id not in set(map(str, range(22, 30)))]  # odd names only
    ends = "2026-08-01", "2026-10-01", "2026-12-20"
    demo = [job_id for end in ends for job_id in _last_of_each_outcome(_jobs(home, "--until", end)).values()]
    lines = [*commands.WITHOUT_MODEL, *(f"why --json {job_id}" for job_id in [*sandbox, *demo])]
    save("answers", {line: commands.answer(home, line) for line in lines})
    save("imports", {name: commands.imported(scratch / str(at), name) for at, name in enumerate(commands.IMPORTS)})
    save("restored", commands.restored(scratch / "restored"))
    paths = [*routes.WITHOUT_MODEL, *(f"/api/v1/jobs/{job_id}/verdict" for job_id in recorded("job_ids"))]
    save("route_answers", {user: routes.answers(home, user, paths) for user in routes.USERS})


def _record_results(scratch):
    centre, questions = Centre(unpacked_home(scratch / "home")), {}
    for viewer, chosen in results.CASES:
        questions[f"{viewer}, {chosen}"] = results.of_filter(centre, results.VIEWERS[viewer], results.FILTERS[chosen])
    for name, viewer in results.VIEWERS.items():
        questions[name] = results.of_viewer(centre, viewer, recorded("job_ids"))
    save("results", {case: results.answers(asked) for case, asked in questions.items()})


def _record_analyses(scratch):
    centre = Centre(unpacked_home(scratch / "home"))
    save("analyses", results.answers(analyses.of_tables(centre) | analyses.of_rules(centre)))


def _record_model(scratch):
    home, job_ids = unpacked_home(scratch / "home"), recorded("job_ids")
    _run(home, "train")
    ended = _last_of_each_outcome(_jobs(home, "--cluster=aurora"))
    lines = [
        *commands.WITH_MODEL,
        *(f"advise --json --job {ended[outcome]}" for outcome in ("completed", "timeout", "out_of_memory")),
        *(f"{command} --json {ended['timeout']}" for command in ("explain", "why")),
    ]
    paths = [*routes.WITH_MODEL, f"/api/v1/jobs/{job_ids[0]}/prediction"]
    paths += [f"/api/v1/advice?job={job_id}" for job_id in job_ids]
    centre = Centre(home)
    content = {
        "commands": {line: commands.answer(home, line) for line in lines},
        "routes": {user: routes.answers(home, user, paths) for user in routes.USERS},
        "results": {
            name: results.answers(results.of_model(centre, viewer, job_ids)) for name, viewer in results.VIEWERS.items()
        },
    }
    save("model", content)
    save("pages", {address: pages.shown(centre, address) for address in pages.ADDRESSES})


_PARTS = {
    "interface": _record_interface,
    "answers": _record_answers,
    "results": _record_results,
    "analyses": _record_analyses,
    "model": _record_model,
}

if __name__ == "__main__":
    makers = [] if (DATA / "home.sql.gz").exists() else [_make_homes]
    for make in [*makers, *(_PARTS[part] for part in sys.argv[1:] or _PARTS)]:
        with tempfile.TemporaryDirectory() as folder:
            make(Path(folder))
