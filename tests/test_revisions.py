"""What is generated from the code is current, and no output moves without its revision."""

import json
import sys

import golden
from support import ROOT, run

from pointshift.adapters import ln_tta
from pointshift.pipeline import revisions
from pointshift.settings.schema import schema_text

STORED = json.loads(golden.FILE.read_text())
CURE = "run `make generated`"


def test_no_output_has_moved_without_its_revision():
    found = golden.measure()
    assert golden.moved(STORED, found) == []
    assert {name: each["revisions"] for name, each in found.items()} == {
        name: each["revisions"] for name, each in STORED.items()
    }, CURE


def test_a_small_change_of_one_method_is_caught_until_it_is_revised(monkeypatch):
    plain = ln_tta.prototypes
    monkeypatch.setattr(
        ln_tta, "prototypes", lambda model: {k: (m, 1.02 * s) for k, (m, s) in plain(model).items()}
    )
    assert [each.split()[1] for each in golden.moved(STORED, golden.measure())] == ["ln-tta"] * 2

    before = revisions.keyed_code(["pointshift.adapters.ln_tta"])
    monkeypatch.setitem(revisions.REVISIONS, "pointshift.adapters.ln_tta", 99)
    assert golden.moved(STORED, golden.measure()) == []
    assert revisions.keyed_code(["pointshift.adapters.ln_tta"]) != before
    assert "pointshift.adapters.ln_tta" not in revisions.keyed_code(["pointshift.adapters.tent"])


def test_the_shipped_hashes_and_the_schema_are_current():
    assert revisions.SHIPPED.read_text() == revisions.manifest_text(), CURE
    assert (ROOT / "workflow/schemas/params.schema.yaml").read_text() == schema_text(), CURE


def test_mypy_rejects_a_misspelt_setting_in_a_task(tmp_path):
    task = (ROOT / "src/pointshift/tasks/corrupt.py").read_text()
    (tmp_path / "task.py").write_text(task.replace("order.split", "order.damage.scan_fram"))
    done = run(sys.executable, "-m", "mypy", tmp_path / "task.py", cwd=ROOT, status=1)
    assert '"Damage" has no attribute "scan_fram"; maybe "scan_frame"?' in done.stdout
    assert "Found 1 error" in done.stdout
