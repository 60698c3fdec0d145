"""The manual's walk-throughs, run as they are written."""

import csv
import io
import re

import pytest
import yaml
from support import ROOT, edit_params, run

from pointshift.adapters.declarations import METHODS
from pointshift.pipeline.settings import _schema

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def follow(page, folder):
    """Run each sh block, and put each yaml block into params.yaml. Returns what they printed."""
    printed = []
    for kind, text in re.findall(
        r"```(sh|yaml)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL
    ):
        if kind == "yaml":
            edit_params(folder, yaml.safe_load(text))
        else:
            *lines, now = run("bash", "-ec", f"{text}\npwd", cwd=folder).stdout.splitlines()
            printed.append("\n".join(lines))
            folder = folder / now
    return printed, folder


def test_own_scans(tmp_path):
    printed, folder = follow("own-scans.md", tmp_path)
    predictions = [list(csv.DictReader(io.StringIO(t))) for t in printed if t.startswith("file,")]
    clean, noisy, restored = (sum(r["class"] in r["file"] for r in rows) for rows in predictions)
    assert min(clean, restored) >= 14 and restored > noisy
    assert "main,parts,ln-tta" in (folder / "results/smoke/accuracy.csv").read_text()


def test_own_method(tmp_path):
    _, folder = follow("own-method.md", tmp_path)
    assert "\nflip," in (folder / "results/smoke/tables/main-shapes.csv").read_text()
    with (folder / "examples/flip.py").open("a") as file:
        file.write("EDITED = True\n")
    stale = run("pointshift", "plan", "--preset", "smoke", cwd=folder).stdout
    assert re.findall(r"^evaluate/.*", stale, re.MULTILINE) == [
        "evaluate/shapes/flip/main/uniform-5/0: the code of flip changed"
    ]


def test_the_reference_names_every_setting_method_and_option():
    def names(schema):
        if isinstance(schema, dict):
            yield from schema.get("properties", ())
            for each in schema.values():
                yield from names(each)

    words = set(
        re.findall(
            r"[\w-]+", " ".join(re.findall(r"`[^`\n]+`", "".join(p.read_text() for p in PAGES)))
        )
    )
    options = {option for method in METHODS.values() for option in method.options}
    assert {*names(_schema()), *METHODS, *options} - words == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
