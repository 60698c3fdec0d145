"""A finished study: verify, archive, diff, join and `ps.results`."""

import csv
import io
import json
import re
import shutil
import socket
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from invented import made_up, main
from support import ROOT

import pointshift as ps
from pointshift.files import files_under
from pointshift.report.inventory import take_inventory
from pointshift.settings.loading import load_settings

RIGHT = {"source": 100, "batch-norm": 120, "tent": 130, "t3a": 90, "flip": 140}
STUDY = Path("results/smoke")


def study(*methods, shift=0, **change):
    return made_up(lambda m, _: range(RIGHT[m] + shift), experiments=main(*methods), **change)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("study")):
        shutil.copy(ROOT / "examples/flip.py", ".")
        own = {"module": str(folder / "flip.py"), "options": {"note": str(folder / "a b/c")}}
        study("source", "tent", methods={"flip": own | {"title": "Flip"}})
    return folder


@pytest.fixture
def here(made, cli):
    shutil.copytree(made, ".", dirs_exist_ok=True)
    return cli


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.data())
def test_any_changed_figure_is_named(here, data):
    file = data.draw(st.sampled_from(sorted(files_under(STUDY))))
    before = file.read_bytes()
    places = [each.start() for each in re.finditer(rb"\d", before)]
    if not places:
        return
    at = data.draw(st.sampled_from(places))
    file.write_bytes(before[:at] + b"%d" % ((before[at] - 47) % 10) + before[at + 1 :])
    try:
        assert str(file) in here("verify", STUDY, status=2).err
    finally:
        file.write_bytes(before)


def test_an_edit_with_new_checksums_is_named_too(here):
    assert "follows from the runs" in here("verify").out
    edited = [f for f in files_under(STUDY) if b"65.0" in f.read_bytes() and f.suffix != ".pdf"]
    assert {"accuracy.csv", "figures.json", "report.html", "main-shapes.tex"} <= {
        each.name for each in edited
    }
    for file in edited:
        file.write_bytes(file.read_bytes().replace(b"65.0", b"99.0"))
    with pytest.raises(ps.PointshiftError, match=r"accuracy\.csv: is not as the workflow wrote it"):
        ps.results(STUDY)
    (STUDY / "inventory.json").unlink()
    take_inventory(STUDY)
    said = here("verify", status=2).err
    assert set(re.findall(r"(\S+): does not follow", said)) == set(map(str, edited))


def test_a_missing_or_damaged_run_is_named(here):
    [run] = Path().glob("store/runs/*/tent/*/*")
    run.write_bytes(run.read_bytes()[:-1] + b"x")
    assert f"{run}: is truncated or damaged" in here("verify", status=2).err
    run.unlink()
    assert f"{run} is missing" in here("verify", STUDY, status=2).err


def test_the_archive_stands_alone_and_names_nobody(here, made, tmp_path_factory):
    here("archive", "a.zip"), here("archive", "a.zip")
    assert "not replaced" in here("archive", "params.yaml", status=2).err
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shutil.copy("a.zip", elsewhere)
    with chdir(elsewhere), zipfile.ZipFile("a.zip") as archive:
        assert "follows from the runs" in here("verify", "a.zip").out
        assert ps.results("a.zip").accuracy.tolist() == [50, 50, 65, 65, 70, 70]
        texts = {name: archive.read(name) for name in archive.namelist()}
        for private in (str(made.parent), str(Path.home() / "x")[:-1], f'"{socket.gethostname()}"'):
            assert [name for name in texts if private.encode() in texts[name]] == []
        assert {n.split("/")[1] for n in texts if n[:6] == "store/"} == {"runs", "illustrations"}
        [(name, digest)] = json.loads(texts["supplement/about.json"])["plugins"].items()
        assert texts[f"supplement/plugins/{name}"] == (made / "flip.py").read_bytes()
        archive.extractall("unzipped")
        assert load_settings(Path("unzipped/supplement/params.yaml")).network.width == 16
        Path("unzipped/supplement/plugins", name).write_text("")
        assert name in here("verify", "unzipped", status=2).err and len(digest) == 71


def test_each_clouds_result(here):
    clouds = ps.results(STUDY, "clouds").query("method == 'tent' and corruption == 'shear'")
    assert clouds.correct.sum() == 130 and set(clouds.label) == {"a"}
    assert clouds.query("answer == 'b'").object.tolist() == list(range(130, 200))


def colleague(*methods, **change):
    Path("theirs").mkdir()
    with chdir("theirs"):
        study(*methods, **change)
    return "theirs" / STUDY


def test_two_studies_side_by_side(here):
    theirs = colleague("source", "tent", "t3a", shift=10, options={"tent": {"lr": 0.5}}, seeds=[1])
    printed = here("diff", STUDY, theirs)
    assert printed.err == "seeds: [0] → [1]\nshapes / main / tent / lr: 0.001 → 0.5\n"
    rows = {each["row"]: each for each in csv.DictReader(io.StringIO(printed.out))}
    assert [rows["tent"][key] for key in ("first", "second", "difference")] == [
        "65.0",
        "70.0",
        "5.0",
    ]
    assert 1 < float(rows["tent"]["low"]) < 4 and rows["t3a"]["first"] == rows["flip"]["low"] == ""
    assert "on other clouds" in here("join", STUDY, theirs, "--out", "both", status=2).err
    assert not Path("both").exists()


@pytest.mark.parametrize(
    ("shift", "added"), [(0, ["t3a"]), (10, ["source (study=smoke)", "t3a (study=smoke)"])]
)
def test_a_colleagues_method_joins_the_table_with_its_own_network(here, shift, added):
    here("join", STUDY, colleague("source", "t3a", shift=shift), "--out", "both")
    shutil.rmtree("theirs"), shutil.rmtree("store")
    table = ps.results("both", "main-shapes")
    assert table.method.tolist() == ["source", "tent", "flip", *added]
    assert table["mean"].iloc[-1] == 45 + shift / 2
    assert "follows from the runs" in here("verify", "both").out


def test_a_value_tuned_on_validation_reaches_the_test_run(cli):
    def right(_, options):
        return range(150 if options.get("lr") == 0.02 else 100)

    rates = {"methods": ["tent"], "sweep": {"lr": [0.01, 0.02, 0.03]}, "corruptions": ["shear"]}
    experiments = main("source", "tent") | {"rates": rates}
    made_up(right, experiments=experiments, run=["rates"], name="leaky")
    assert "split=validation" in cli("plan", "--config", "tuned=leaky", status=2).err
    made_up(right, name="rates", split="validation")
    made_up(right, name=None, split="test", run=["main"], tuned="rates")
    assert ps.results(STUDY, "main-shapes")["mean"].tolist() == [50, 75]
