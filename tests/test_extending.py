"""The examples in docs/extending.md work as they stand."""

import re
import shutil
import sys
from importlib import import_module

import pytest

from jobfate.app.features.jobs.text import cause_label
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.analysis.diagnosis import rules
from jobfate.core.predict.rivals import catalogue
from jobfate.core.readers import forms
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.models import evaluation
from jobfate.core.simulate.textbook import orders
from tests.reference import PATH
from tests.support import HOUR, document, import_rows, import_text, job, jobs_in, run_jobfate

EXAMPLES = dict(re.findall(r"(?s)```python\n# (\S+)\.py\n(.*?)```", PATH.with_name("extending.md").read_text("utf-8")))


def run_example(path):
    """The names that it leaves, when run at the end of its file."""
    names = dict(vars(import_module(f"jobfate.{path.replace('/', '.')}")))
    exec(EXAMPLES[path], names)
    return names


def test_a_reader(centre, tmp_path, monkeypatch, request):
    (tmp_path / "epilog_log.py").write_text(EXAMPLES["core/readers/forms/epilog_log"])
    monkeypatch.setattr(forms, "__path__", [*forms.__path__, str(tmp_path)])
    request.addfinalizer(lambda: sys.modules.pop(f"{forms.__name__}.epilog_log", None))
    report = import_text(centre, "EPILOG 17 ada TIMEOUT 1767571200 1767574800\nEPILOG oops\n")
    assert (report.form, report.attempts_added, report.rows_rejected) == ("epilog log", 1, 1)
    assert list(jobs_in(centre)["outcome"]) == ["timeout"]


def test_a_cause(centre, monkeypatch):
    monkeypatch.setattr(rules, "RULES", (run_example("core/analysis/diagnosis/rules")["no_licence"], *rules.RULES))
    import_rows(centre, [job(1, State="FAILED", ExitCode="75:0")])
    found = document("why", "1", "--home", centre.home)
    assert (cause_label(found["cause"]), found["sbatch"]) == ("No licence", ["#SBATCH --licenses=solver"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_model(small_demo, request, tmp_path):
    run_example("core/predict/rivals/catalogue")
    request.addfinalizer(lambda: catalogue.RIVALS.pop("huber"))
    centre = Centre(shutil.copytree(small_demo.home, tmp_path / "home"))
    huber_s, request_s = evaluation.compare(centre, OPERATOR, names=["huber", "request"]).scores["mae_s"]
    assert huber_s < request_s


def test_a_queue_order(centre, request):
    run_example("core/simulate/textbook/orders")
    request.addfinalizer(lambda: orders.ORDERS.pop("lxf"))
    short = job(3, submit=60, wait=2 * HOUR, ran=60, Timelimit="00:01:00")
    import_rows(centre, [job(1), job(2, submit=1, wait=HOUR), short])
    waits = run_jobfate("simulate", "--order=lxf", "--no-calibrate", "--schedule=-", "--home", centre.home).stdout
    assert f"\n3,{HOUR - 60}\n" in waits
