"""Run one method over corrupted sets."""

import numpy as np

from pointshift.adapters.registry import adapter_class
from pointshift.datasets.store import CloudSet
from pointshift.errors import PointshiftError
from pointshift.evaluation.loop import describe, evaluate
from pointshift.evaluation.runs import write_run
from pointshift.evaluation.streams import showcase
from pointshift.network.checkpoint import load
from pointshift.network.config import Card
from pointshift.network.snapshots import Snapshots
from pointshift.pipeline.orders import Evaluate
from pointshift.tasks.workplace import Workplace


def run(order: Evaluate, place: Workplace) -> None:
    method, stream, model = order.method, order.stream, load(order.checkpoint.path)
    sets = [CloudSet(file.path, name) for file, name in zip(order.clouds, order.sets, strict=True)]
    _check_pins(order, model.card, sets)
    options = method.options | {"seed": stream.seed, "device": place.device}
    adapter = adapter_class(method.location)(model, options)
    episodes = stream.episodes([each.labels for each in sets])
    if name := order.showcase:
        episodes = [
            np.array([[i, showcase(s.labels, s.classes, name)]]) for i, s in enumerate(sets)
        ]
    about = describe(adapter, stream, method.name, order.checkpoint.path, order.split, len(sets[0]))
    with Snapshots(place.state_file, place.snapshot_seconds).guard() as snapshots:
        write_run(place.target, about, evaluate(adapter, sets, episodes, snapshots, place.name))


def _check_pins(order: Evaluate, card: Card, sets: list[CloudSet]) -> None:
    """A pin may name any file, and the report would show it as the one that it stands for."""
    if card.objective not in (None, order.method.objective):
        raise PointshiftError(
            f"{order.checkpoint.path}: was trained with the objective {card.objective}, and stands "
            f"for {order.method.objective}. Correct the pin."
        )
    for each in sets:
        if each.about.get("split", order.split) != order.split:
            raise PointshiftError(
                f"{each.path}: is of the {each.about['split']} split, and stands for the "
                f"{order.split} split. Correct the pin."
            )
