"""What twenty labels give on real scans, and how well `novelty` finds a class that is withheld.

python benchmarks/few_labels.py pointnet.safetensors lidarnet-objects.npz tabletop-views.npz
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import mannwhitneyu

import pointshift as ps
from pointshift.deploy.novelty import Novelty
from pointshift.evaluation.scores import calibration_error

LABELS, DRAWS = 20, 8
Scans = pd.DataFrame  # cloud, label and perhaps instance


def velodyne(path: Path) -> Iterator[tuple[Scans, Scans]]:
    """One split into halves. The draws differ in what `select` starts from."""
    data = dict(np.load(path))
    pairs = zip(data["points"].astype(np.float32), data["counts"], strict=True)
    scans = pd.DataFrame(
        {"cloud": [c[:n] for c, n in pairs], "label": data["classes"][data["labels"]]}
    )
    scans = scans.iloc[np.random.default_rng(0).permutation(len(scans))]
    yield from [(scans[: len(scans) // 2], scans[len(scans) // 2 :])] * DRAWS


def tabletop(path: Path, model: Any) -> Scans:
    data = dict(np.load(path))
    clouds = [
        ps.prepare(each, model, up="y") for each in np.split(data["points"], data["offsets"][1:-1])
    ]
    labels = data["classes"][data["labels"]]
    return pd.DataFrame({"cloud": clouds, "label": labels, "instance": data["instance"]})


def by_instance(scans: Scans) -> Iterator[tuple[Scans, Scans]]:
    """Each draw gives half of each class's instances to each side."""
    for draw in range(DRAWS):
        rng, held = np.random.default_rng(draw), np.zeros(len(scans), bool)
        for label, group in scans.groupby("label"):
            instances = rng.permutation(group.instance.unique().tolist())
            held |= (scans.label == label) & scans.instance.isin(instances[::2])
        yield scans[~held], scans[held]


def tuned(model: Any, pool: Scans, seed: int) -> Any:
    chosen = pool.iloc[ps.select(model, list(pool.cloud), LABELS, seed=seed)]
    rest = list(pool.drop(chosen.index).cloud)
    return ps.finetune(model, list(chosen.cloud), list(chosen.label), unlabelled=rest, seed=seed)


def scores(model: Any, scans: Scans, **options: Any) -> tuple[float, float]:
    chances, answers = ps.adapt(model, **options)(list(scans.cloud)).softmax(1).max(1)
    right = np.array(model.card.classes)[answers] == scans.label.to_numpy()
    return 100 * right.mean(), calibration_error(chances.numpy(), right)


def auroc(model: Any, scans: Scans, strange: str, possible: list[int]) -> float:
    found = Novelty(model, possible)(list(map(torch.from_numpy, scans.cloud))).numpy()
    of_it, others = found[scans.label == strange], found[scans.label != strange]
    return 100 * mannwhitneyu(of_it, others).statistic / (len(of_it) * len(others))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkpoint", "velodyne", "tabletop"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    model = ps.load(given.checkpoint, classes="modelnet40")
    views = tabletop(given.tabletop, model)
    known, stand = views[views.label != "other"], views[views.label == "other"]
    sets = {"Velodyne": list(velodyne(given.velodyne)), "tabletop": list(by_instance(known))}
    for name, splits in sets.items():
        rows = []
        for seed, (pool, test) in enumerate(splits):
            began, network = time.monotonic(), tuned(model, pool, seed)
            seconds, before = time.monotonic() - began, scores(model, test, classes=set(test.label))
            rows.append((*before, *scores(network, test), seconds))
        columns = ["no labels", "its ECE", f"{LABELS} labels", "its ECE", "seconds"]
        print(name, pd.DataFrame(rows, columns=columns).describe().round(1), sep="\n", flush=True)

    (pool, test), (seen, unseen) = sets["Velodyne"][0], sets["tabletop"][0]
    trials = {label: (pool[pool.label != label], test) for label in sorted(set(test.label))}
    for label, (pool, test) in (trials | {"other": (seen, pd.concat([unseen, stand]))}).items():
        possible = [model.card.classes.index(each) for each in set(pool.label)]
        found = auroc(model, test, label, possible), auroc(tuned(model, pool, 0), test, label, [])
        print("AUROC for {}: {:.0f} with no labels, {:.0f} fine-tuned".format(label, *found))


if __name__ == "__main__":
    main()
