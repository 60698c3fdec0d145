"""Settings, keys and plans, with no job run."""

import ast
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest
import yaml
from support import ROOT, off_text, run, write_zip

from pointshift import machine
from pointshift.errors import PointshiftError
from pointshift.network.config import Architecture
from pointshift.pipeline import needs
from pointshift.pipeline.code import meaning
from pointshift.pipeline.jobs import key_of
from pointshift.pipeline.plan import make_plan
from pointshift.pipeline.settings import PARAMS, load_settings
from pointshift.pipeline.staleness import reasons
from pointshift.training.recipe import Recipe


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / PARAMS, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POINTSHIFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(machine, "gpus", dict)


def plan(preset="smoke", **overrides):
    return make_plan(load_settings(PARAMS, {"preset": preset} | overrides))


def outputs(made):
    return {job.output: job for job in made.needed()}


def changed(**overrides):
    before = outputs(plan())
    return Counter(
        job.rule for output, job in outputs(plan(**overrides)).items() if output not in before
    )


def test_planning_imports_no_torch():
    code = "import sys; sys.modules['torch'] = None; from pointshift.cli import main; main()"
    assert "evaluate" in run(sys.executable, "-c", code, "plan", "--preset", "paper").stdout


def test_the_paper_preset_has_the_papers_settings():
    made = plan("paper")
    jobs = {job.name: job for job in made.needed()}
    for dataset, epochs, lr, batch, turned, patches in (
        ("modelnet40", 300, 1e-3, 250, 25, 64),
        ("shapenet", 300, 1e-3, 128, 25, 64),
        ("scanobjectnn", 100, 5e-4, 32, 150, 128),
    ):
        joint, rotation = (jobs[f"train/{dataset}/{each}/0"] for each in ("joint", "rotation"))
        expected = Recipe(
            "joint", epochs=epochs, warmup_epochs=10, lr=lr, weight_decay=0.05, batch_size=batch,
            mask_ratio=0.9, reconstruction_weight=1, embed="all", augment=True,
        )  # fmt: skip
        assert Recipe("joint", **joint.settings["recipe"]) == expected
        assert Architecture(**joint.settings["network"]) == Architecture(patches=patches)
        assert ("start" in joint.inputs) == (dataset == "scanobjectnn")
        recipe = rotation.settings["recipe"]
        assert (recipe["lr"], recipe["batch_size"], rotation.settings["network"]["patches"]) == (
            1e-3,
            turned,
            64,
        )
        assert jobs[f"prepare/{dataset}/clean"].settings["how"]["validation"] == 0

    def options(experiment, dataset, method):
        [part] = [
            p
            for p in made.report.settings["parts"]
            if (p["name"], p["dataset"]) == (experiment, dataset)
        ]
        rows = [row for row in part["rows"] if row["method"] == method]
        return [made.graph.jobs[row["runs"]["0"][0]].settings["options"] for row in rows]

    mate = {
        "views": 48,
        "mask_ratio": 0.9,
        "weight_decay": 0.05,
        "short_clouds": "repeat",
        "stochastic": True,
    }
    assert (
        options("main", "modelnet40", "mate-standard")[0].items()
        >= (mate | {"steps": 20, "lr": 5e-5}).items()
    )
    assert (
        options("main", "shapenet", "mate-online")[0].items()
        >= (mate | {"steps": 1, "lr": 1e-4}).items()
    )
    for dataset, gain in (("modelnet40", "full"), ("scanobjectnn", "simple")):
        wanted = {"gain": gain, "batch_size": 32, "short_clouds": "origin"}
        assert options("layer-norm", dataset, "ln-tta")[0].items() >= wanted.items()
    for experiment, dataset, method, option, values in (
        (
            "mask-ratio",
            "modelnet40",
            "mate-online",
            "mask_ratio",
            [0.975, 0.95, 0.9, 0.8, 0.7, 0.6],
        ),
        ("views", "modelnet40", "mate-online", "views", [1, 2, 8, 16, 24, 32, 40, 48]),
        ("stride", "shapenet", "mate-online", "stride", [1, 5, 25, 50, 100, 300, 400, 500]),
        ("batch-size", "shapenet", "tent", "batch_size", [2, 4, 8, 16, 32]),
    ):
        assert [each[option] for each in options(experiment, dataset, method)] == values
    damage = jobs["corrupt/shapenet/test/lidar-5/0"].settings["damage"]
    assert damage == {"points": 2048, "surface": "poisson", "scan_frame": "released", "seed": 0}


def test_identical_runs_are_planned_once():
    parts = plan("paper").report.settings["parts"]
    uses = Counter(
        row["runs"]["0"][0] for p in parts for row in p["rows"] if row["method"] == "mate-online"
    )
    assert max(uses.values()) == 5


def test_paper_lists_all_that_is_missing(monkeypatch):
    monkeypatch.setattr(needs, "_imports", lambda _: False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: type("Usage", (), {"free": 10**9}))
    found = [re.match(r"[\w ]+", each)[0] for each in needs.missing(plan("paper"))]
    assert found == [
        "A GPU",
        "The terms of shapenet",
        "The terms of scanobjectnn",
        "Open3D",
        "Disk",
    ]
    assert len(needs.missing(plan("paper", accept_terms=["shapenet"]), on_cluster=True)) == 3


def test_what_a_change_makes_stale():
    assert changed(options={"mate-online": {"lr": 1e-3}}) == {"evaluate": 1, "report": 1}
    assert changed(training={"joint": {"epochs": 3}}) == {"train": 1, "evaluate": 2, "report": 1}
    assert changed(rerun={"train/*/source/*": 1}) == {"train": 1, "evaluate": 2, "report": 1}
    assert not changed(resources={"train": {"threads": 9}}, device="cpu", cache="elsewhere")
    assert not changed(options={"mate-online": {"lr": 5e-5, "views": 2}})


def test_local_data_counts_by_content(tmp_path):
    def key(name, text):
        return plan(source=str(write_zip(tmp_path / name, {"a/b.off": text}))).needed()[0].key

    first = key("one.zip", off_text("bowl"))
    shutil.copy(tmp_path / "one.zip", tmp_path / "two.zip")
    assert plan(source="two.zip").needed()[0].key == first != key("one.zip", off_text("bed"))


def test_a_pin_keeps_a_checkpoint_and_the_plan_says_why_a_job_is_stale():
    old = next(job for job in plan().needed() if job.name == "train/shapes/joint/0")
    old.code["pointshift.training.loop"] = "older"
    old.record()
    old.target.parent.mkdir(parents=True)
    old.target.touch()
    edit = {"training": {"joint": {"epochs": 3}}}
    [why] = reasons(job for job in plan(**edit).needed() if job.name == old.name).values()
    assert (
        why
        == f"recipe.epochs: 30 → 3; the code of pointshift.training.loop changed (was {old.output})"
    )
    assert changed(**edit, pins={old.name: old.output}) == {"report": 1}
    assert plan(pins={old.name: old.output}).report.settings["pins"] == {old.name: old.target.name}


def test_comments_docstrings_and_layout_are_not_code():
    plain = meaning(ast.parse("def f(x):\n    return f'{x:>{4}}' + 'a'"))
    assert plain == meaning(
        ast.parse('"""Doc."""\ndef f(\n  x,\n):\n  "Doc."\n  return (f"{x:>{4}}"+"a")  # why')
    )
    assert plain != meaning(ast.parse("def f(x):\n    return f'{x:>{5}}' + 'a'"))
    # The same on every Python: whichever runs this test must arrive at this key.
    assert key_of(plain) == "bf8a218d9a463353"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# Müller\n---\n{text}".encode("cp1252"),
        lambda text: (
            text.replace("lr: 5.0e-5", "lr: 5e-5").replace("lr: 1.0e-3", "lr: 1E-3").encode()
        ),
        lambda text: (
            text.replace("seeds: [0]", "seeds: 0").replace("\npins: {}", "\npins:").encode()
        ),
        lambda text: yaml.safe_dump(yaml.safe_load(text), sort_keys=False).encode(),
    ],
)
def test_params_as_people_save_it(save):
    before = load_settings(PARAMS, {"preset": "paper"})
    PARAMS.write_bytes(save(PARAMS.read_text()))
    assert load_settings(PARAMS, {"preset": "paper"}) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: [1]", "'seeds' is given twice"),
        ("a:\n\tb: 1", r"params\.yaml, line \d+: .* not tabs"),
    ],
)
def test_broken_yaml(text, message):
    PARAMS.write_text(f"{PARAMS.read_text()}{text}\n")
    with pytest.raises(PointshiftError, match=message):
        plan()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"preset": "smal"}, "Did you mean 'small'"),
        ({"sorce": "x"}, "Did you mean 'source'"),
        ({"training": {"joint": {"epoch": 1}}}, "in training.joint 'epoch'. Did you mean 'epochs'"),
        ({"training": {"jiont": {}}}, "Did you mean 'joint'"),
        ({"network": {"width": "wide"}}, "network.width: 'wide' is not of type 'integer'"),
        ({"network": {"heads": 5}}, "5 heads do not divide"),
        ({"options": {"tent": {"episodc": True}}}, "Did you mean 'episodic'"),
        ({"experiments": {"main": {"methods": ["lntta"]}}}, "Did you mean 'ln-tta'"),
        ({"experiments": {"main": {"corruptions": ["gausian"]}}}, "Did you mean 'gaussian'"),
        (
            {"experiments": {"main": {"protocol": {"short_cloud": "keep"}}}},
            "Did you mean 'short_clouds'",
        ),
        ({"add": ["stream"]}, "Did you mean 'streams'"),
        ({"source": "no/such.zip"}, "no/such.zip: no such file"),
        ({"methods": {"mine": {"module": "mine.py"}}}, "mine.py: no such file"),
        ({"rerun": {"train/shapes/jont/0": 1}}, "Did you mean 'train/shapes/joint/0'"),
    ],
)
def test_mistakes(overrides, message):
    with pytest.raises(PointshiftError, match=message):
        plan(**overrides)


def test_jobs_spread_over_gpus_then_share_them_then_wait():
    code = (
        "import sys; from pointshift import machine; from pointshift.pipeline import locks\n"
        "machine.gpus = lambda: {'0': 'A', '1': 'A'}\n"
        "print(locks.claim_gpu(50), flush=True); sys.stdin.read()"
    )
    jobs, given = [], []
    for _ in range(5):
        jobs.append(
            subprocess.Popen(
                [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        )
        given += [int(jobs[-1].stdout.readline())] if len(jobs) < 5 else []
    jobs[1].kill()
    given.append(int(jobs[4].stdout.readline()))
    for job in jobs:
        job.communicate()
    assert given == [0, 1, 0, 1, 1]
