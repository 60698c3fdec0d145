"""Whether a study's files follow from its runs, and its runs from their checkpoints."""

import random
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pointshift.errors import PointshiftError
from pointshift.evaluation.runs import read_run
from pointshift.files import checksum, files_under
from pointshift.pipeline.jobs import Job
from pointshift.report import portable
from pointshift.report.inventory import changed, read_inventory
from pointshift.report.manifest import Manifest
from pointshift.report.page import write_report
from pointshift.studies.study import EDITED, Study
from pointshift.tasks.context import JobContext

ALIKE = 0.98  # of the answers. Another processor rounds differently, and adaptation adds that up.


def faults(study: Study) -> dict[str, str]:
    """What is wrong with each file that is. Pictures go by their checksums and their data."""
    written = read_inventory(study.folder)
    if found := dict.fromkeys(changed(study.folder, written), EDITED):
        return found
    study.files()
    with TemporaryDirectory() as scratch:
        again = Path(scratch)
        write_report(study.manifest, again, study.about["commit"], study.root, study.folder)
        derived = {f.relative_to(again).as_posix(): checksum(f) for f in files_under(again)}
    del derived[portable.NAME]
    found = dict.fromkeys(changed(study.folder, derived), "does not follow from the runs")
    tables = (name for name in written if name.startswith("tables/") and name not in derived)
    return found | dict.fromkeys(tables, "is from another report than this study's")


def other_settings(study: Study, planned: Manifest) -> list[str]:
    """The parts of a study that today's settings and code would give otherwise."""
    theirs, ours = study.about["manifest"], portable.as_plain(planned)
    parts = [
        {(p["experiment"], p["dataset"]["name"]): p for p in m["parts"]} for m in (theirs, ours)
    ]
    differing = sorted(k for k in parts[0] | parts[1] if parts[0].get(k) != parts[1].get(k))
    general = [
        key for key in ours if key not in ("parts", "backgrounds") and ours[key] != theirs.get(key)
    ]
    return [*general, *(f"{experiment} on {dataset}" for experiment, dataset in differing)]


def repeated(jobs: list[Job], count: int) -> Iterator[tuple[Job, float]]:
    """Evaluate some runs again, and give the share of each one's answers that are the same."""
    runs = [job for job in jobs if job.task == "evaluate"]
    # Unseeded, so that nobody can know which runs will be checked.
    for job in random.SystemRandom().sample(runs, min(count, len(runs))):
        for path in (each.path for each in job.inputs if not each.path.exists()):
            raise PointshiftError(f"{path}: is needed to repeat {job.name}. Run `dvc pull`.")
        with TemporaryDirectory() as scratch:
            place = JobContext(Path(scratch, "run.h5"), name=job.name, device=job.device)
            import_module("pointshift.tasks.evaluate").run(job.order, place)
            yield job, _agreement(job.output, place.target)


def _agreement(first: Path, second: Path) -> float:
    def answers(path: Path) -> np.ndarray:
        sets = read_run(path)[1].values()
        return np.hstack([[s["index"], s["labels"], s["logits"].argmax(1)] for s in sets])

    then, now = answers(first), answers(second)
    return float((then == now).all(0).mean()) if then.shape == now.shape else 0.0
