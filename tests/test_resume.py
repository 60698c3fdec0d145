"""Real jobs, killed part-way and started again."""

import signal
import subprocess
import time

import pytest
import torch
from support import environment, run

from pointshift.evaluation.runs import read_run
from pointshift.network.snapshots import Snapshots
from pointshift.pipeline.plan import make_plan
from pointshift.pipeline.settings import PARAMS, load_settings

SETTINGS = {
    "preset": "smoke",
    "datasets": {"shapes": {"per_class": {"test": 10}}},
    "training": {"all": {"epochs": 40}},
    "experiments": {
        "main": {"methods": ["mate-online"], "corruptions": ["uniform", "shear", "cutout"]}
    },
}


def command(job):
    job.issue()
    return ["pointshift", "job", job.output, "log", "0"]


def numbers(job):
    if job.rule == "train":
        return job.target.read_bytes()
    return {name: columns["logits"].tobytes() for name, columns in read_run(job.target)[1].items()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resume")
    run("pointshift", "init", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        plan = make_plan(load_settings(PARAMS, SETTINGS))
        jobs = plan.needed(next(job for job in plan.needed() if job.rule == "evaluate"))
        for job in jobs:
            run(*command(job))
        yield {job.rule: (job, numbers(job)) for job in jobs if job.rule in ("train", "evaluate")}


@pytest.mark.parametrize("rule", ["train", "evaluate"])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_the_same_bits_as_an_uninterrupted_job(finished, rule, stop):
    job, expected = finished[rule]
    job.target.unlink()
    job.hints["snapshot_seconds"] = 0
    process = subprocess.Popen(command(job), env=environment())
    while process.poll() is None and not job.state_file.exists():
        time.sleep(0.002)
    process.send_signal(stop)
    assert process.wait() in (-signal.SIGKILL, 128 + signal.SIGTERM)
    assert job.state_file.exists() and not job.done

    job.hints["snapshot_seconds"] = 180
    assert "Carrying on from" in run(*command(job)).stderr
    assert numbers(job) == expected
    assert not job.state_file.exists()


def test_sigterm_saves_at_once(tmp_path):
    with pytest.raises(SystemExit), Snapshots(tmp_path / "state", 3600).guard() as snapshots:
        snapshots.offer(lambda: {"step": torch.tensor(1)})
        assert snapshots.load() is None
        signal.raise_signal(signal.SIGTERM)
        snapshots.offer(lambda: {"step": torch.tensor(2)})
    assert snapshots.load() == {"step": 2}
