"""The input on which an adapter would go wrong in silence, and what is said of it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pointshift.adapters.health import COLLAPSING, NARROW, Health, classes_in
from pointshift.errors import notice
from pointshift.network.backbone import Backbone
from pointshift.network.config import Card

FAR = 3.0  # times the training clouds' size, either way. No corruption goes beyond 2.
SMALL_BATCH = 8
_RESCALE = "Centre and scale each cloud as in training, and drop points that mark a missing value."


class Cautions:
    """One stream's. What holds for the whole stream is said once."""

    def __init__(self, card: Card | None) -> None:
        self.reach = card and (card.reach or card.radius)
        self.radius = card and card.radius  # None where small clouds are usual
        self._said: set[str] = set()

    def oversized(self, clouds: list[Tensor]) -> list[int]:
        """The clouds that would swamp any statistics or step. Tiny ones only get a word."""
        if not self.reach:
            return []
        reaches = torch.stack([each[:, :3].norm(dim=1).max() for each in clouds]).tolist()
        usual = f"from the origin, where the training clouds reached {self.reach:g}"
        large = [i for i, each in enumerate(reaches) if each > FAR * self.reach]
        if large:
            notice(
                f"cloud {large[0]} reaches {reaches[large[0]]:.3g} {usual}. Such clouds "
                f"({len(large)} of {len(clouds)}) are classified with no adaptation. {_RESCALE}"
            )
        if self.radius and min(reaches) < self.radius / FAR and self.first("small"):
            smallest = reaches.index(min(reaches))
            notice(f"cloud {smallest} reaches only {min(reaches):.3g} {usual}. {_RESCALE}")
        return large

    def of_batch(self, count: int) -> None:
        if count < SMALL_BATCH and self.first("batch"):
            notice(
                f"This method relies on batch statistics, and {count} clouds are too few for "
                f"them. Give it {SMALL_BATCH} or more at once, with a batch_size to match, or "
                "use restore-2, which takes one at a time."
            )

    def judges_mixture(self, count: int) -> bool:
        """It costs a prediction, so only the first batch that is large enough is judged."""
        return count >= SMALL_BATCH and self.first("mixture")

    def judges_repeats(self, clouds: list[Tensor]) -> bool:
        return len(set(map(len, clouds))) > 1 and self.first("repeats")

    def of_mixture(self, plain: Tensor, adapted: Tensor) -> None:
        """Batch statistics spread a batch over the training classes, whatever it holds."""
        before, after = plain.argmax(1).numpy(), adapted.argmax(1).cpu().numpy()
        changed = int((before != after).sum())
        if 3 * changed > len(before) and classes_in(after) > 1.5 * classes_in(before):
            self._said.add(NARROW)
            notice(
                f"Batch statistics need a mixture of classes, and unadapted, the network finds "
                f"about {classes_in(before):.0f} among the first {len(before)} clouds. They "
                f"changed {changed} of its answers. If your clouds do come from so few classes, "
                "those are wrong: shuffle in others, or use source, with `classes`."
            )

    def of_health(self, health: Health) -> None:
        if not health.warning or not self.first(health.warning):
            return
        cause = {
            NARROW: "The stream may have too few classes for stream statistics",
            COLLAPSING: "The adapter may be collapsing",
        }[health.warning]
        cure = "Use source, with `classes`" if health.warning == NARROW else "Reset it"
        notice(
            f"{cause}: its last {health.recent} answers use about {health.classes:.0f} classes "
            f"where the unadapted ones use {health.unadapted_classes:.0f}, and "
            f"{health.moved:.0%} have changed. {cure}, or check with `pointshift compare`."
        )

    def first(self, topic: str) -> bool:
        first = topic not in self._said
        self._said.add(topic)
        return first


def of_repeats(network: Backbone, clouds: list[Tensor]) -> None:
    if network.minds_repeats(clouds):
        notice(
            "The clouds differ in size, so shorter ones repeat their points, and that changes this "
            "network's answers. Resample them to one count, or give the network `takes_lengths`: "
            "see docs/backbones.md."
        )


def of_statistics(norms: Sequence[object]) -> None:
    if not norms:
        notice(
            "This network has no BatchNorm, so this method changes nothing. Use tent, which "
            "adapts any norm layer, or restore."
        )
