"""`import` and `domains`."""

import gzip

from tests.app.conftest import EXPORT
from tests.support import SANDBOX, document, run_jobfate


def test_import_reports_its_counts_and_changes_nothing_the_second_time(tmp_path):
    path = tmp_path / "jobs.gz"
    path.write_bytes(gzip.compress(EXPORT.encode() + b"4|alpha|too short\n"))
    first, second = (document("import", path, "--rejected", tmp_path / "rejected.csv") for _ in range(2))
    counts = ("rows_read", "attempts_added", "attempts_updated", "rows_rejected")
    assert [[report[name] for name in counts] for report in (first, second)] == [[4, 3, 0, 1], [4, 0, 0, 1]]
    assert any("line 5" in warning for warning in first["warnings"])
    assert "4|alpha|too short" in (tmp_path / "rejected.csv").read_text()


def test_domains_from_a_file_apply_to_the_filter(tmp_path):
    (tmp_path / "rules.csv").write_text("account,domain\nphysics,Physics\n")
    run_jobfate("import", SANDBOX / "25.11" / "sacct-recommended.txt")
    assert "Physics" in run_jobfate("domains", tmp_path / "rules.csv").stdout
    assert document("summary", "--domain", "Physics")["jobs"] == document("summary", "--account", "physics")["jobs"] > 0
