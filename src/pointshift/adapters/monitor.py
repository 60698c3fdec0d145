"""Watching one stream: its health, and the input on which an adapter goes wrong in silence."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.health import NARROW, Health, Watch, classes_in
from pointshift.adapters.protocol import SOURCE, BaseAdapter
from pointshift.errors import notice
from pointshift.network.backbone import copy_of
from pointshift.network.wrapped import as_backbone

FAR = 3.0  # times the training clouds' size, either way. No corruption goes beyond 2.
SMALL_BATCH = 8
_RESCALE = "Centre and scale each cloud as in training, and drop points that mark a missing value."


class Monitor:
    """What holds for the whole stream is said once."""

    def __init__(self, adapter: BaseAdapter) -> None:
        self.adapter, self.watch, self.said = adapter, Watch(), set[str]()

    def oversized(self, clouds: list[Tensor]) -> list[int]:
        """The clouds that would swamp any statistics or step. Other doubts only get a word."""
        adapter, card = self.adapter, self.adapter._backbone.card
        shares = adapter.statistics() != SOURCE
        if shares and len(set(map(len, clouds))) > 1 and self._first("repeats"):
            with adapter.seeded("repeats"), self._unadapted_may_fail():
                self._of_repeats(clouds)
        reach = adapter._backbone.architecture.points and (card.reach or card.radius)
        if not reach or (adapter.rescales() and card.radius):
            return []
        reaches = torch.stack([each[:, :3].norm(dim=1).max() for each in clouds]).tolist()
        usual = f"from the origin, where the training clouds reached {reach:g}"
        if large := [i for i, each in enumerate(reaches) if each > FAR * reach]:
            notice(
                f"cloud {large[0]} reaches {reaches[large[0]]:.3g} {usual}. Such clouds "
                f"({len(large)} of {len(clouds)}) are classified with no adaptation. {_RESCALE}"
            )
        if card.radius and min(reaches) < card.radius / FAR and self._first("small"):
            smallest = reaches.index(min(reaches))
            notice(f"cloud {smallest} reaches only {min(reaches):.3g} {usual}. {_RESCALE}")
        return large

    def note(self, clouds: list[Tensor], logits: Tensor, judged: bool) -> None:
        self.watch.note(clouds, logits)
        if judged and clouds and self.adapter._by_batch:
            self._of_batch(clouds[: self.adapter.batch_size], logits[: self.adapter.batch_size])
        if judged and self.watch.due:
            with self._unadapted_may_fail():
                self._of_health(self.health())

    def health(self) -> Health:
        leans = self.adapter.statistics() != SOURCE
        return self.watch.health(self.adapter.seen, self.unadapted, leans)

    @torch.no_grad()
    def unadapted(self, clouds: list[Tensor]) -> Tensor:
        device, original = self.adapter.device, self.adapter._original
        network = as_backbone(original if device.type == "cpu" else copy_of(original).to(device))
        batches = ([c.to(device) for c in clouds[i : i + 32]] for i in range(0, len(clouds), 32))
        return self.adapter._class_limit(torch.cat([network(b).float().cpu() for b in batches]))

    def saved(self, store: Callable[[Tensor], str]) -> dict[str, Any]:
        watch = self.watch
        answers = {"count": watch.count, "answers": watch.answers, "unadapted": watch.unadapted}
        return answers | {"waiting": list(map(store, watch.waiting)), "notices": sorted(self.said)}

    def take_up(self, saved: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        watch, self.said = self.watch, set(saved["notices"])
        watch.count, watch.answers = saved["count"], list(saved["answers"])
        watch.unadapted, watch.waiting = saved["unadapted"], [tensors[n] for n in saved["waiting"]]

    def _of_repeats(self, clouds: list[Tensor]) -> None:
        if as_backbone(self.adapter._original).minds_repeats(clouds):
            notice(
                "The clouds differ in size, so shorter ones repeat their points, and that changes "
                "this network's answers. Resample them to one count, or give the network "
                "`takes_lengths`: see docs/backbones.md."
            )

    def _of_batch(self, clouds: list[Tensor], logits: Tensor) -> None:
        if len(clouds) < SMALL_BATCH and self._first("batch"):
            notice(
                f"This method relies on batch statistics, and {len(clouds)} clouds are too few for "
                f"them. Give it {SMALL_BATCH} or more at once, with a batch_size to match, or "
                "use restore-2, which takes one at a time."
            )
        # It costs a prediction, so only the first batch that is large enough is judged.
        if len(clouds) >= SMALL_BATCH and self._first("mixture"):
            with self._unadapted_may_fail():
                self._of_mixture(self.unadapted(clouds), logits)

    def _of_mixture(self, plain: Tensor, adapted: Tensor) -> None:
        """Batch statistics spread a batch over the training classes, whatever it holds."""
        before, after = plain.argmax(1).numpy(), adapted.argmax(1).numpy()
        changed = int((before != after).sum())
        if 3 * changed > len(before) and classes_in(after) > 1.5 * classes_in(before):
            self.said.add(NARROW)
            notice(
                f"Batch statistics need a mixture of classes, and unadapted, the network finds "
                f"about {classes_in(before):.0f} among the first {len(before)} clouds. They "
                f"changed {changed} of its answers. If your clouds do come from so few classes, "
                "those are wrong: shuffle in others, or use source, with `classes`."
            )

    def _of_health(self, health: Health) -> None:
        if not health.warning or not self._first(health.warning):
            return
        cause, cure = "The adapter may be collapsing", "Reset it"
        if health.warning == NARROW:
            cause = "The stream may have too few classes for stream statistics"
            cure = "Use source, with `classes`"
        notice(
            f"{cause}: its last {health.recent} answers use about {health.classes:.0f} classes "
            f"where the unadapted ones use {health.unadapted_classes:.0f}, and "
            f"{health.moved:.0%} have changed. {cure}, or check with `pointshift compare`."
        )

    @contextmanager
    def _unadapted_may_fail(self) -> Iterator[None]:
        """A user's network may run only as its method feeds it. That must not fail the call."""
        try:
            yield
        except Exception as error:
            if self._first("unchecked"):
                notice(f"The adapter's health is not watched: the network alone fails ({error}).")

    def _first(self, topic: str) -> bool:
        first = topic not in self.said
        self.said.add(topic)
        return first
