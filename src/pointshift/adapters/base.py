"""The protocol that every method follows."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pointshift.adapters.cautions import Cautions, of_repeats
from pointshift.adapters.declarations import OWN_CLASSES
from pointshift.adapters.health import Health, Watch
from pointshift.adapters.intake import clouds_from
from pointshift.adapters.limits import Limit, unlimit
from pointshift.adapters.training_set import TrainingSet
from pointshift.adapters.undo import spoilt, undone_on_failure
from pointshift.errors import PointshiftError, notice
from pointshift.network.backbone import copy_of
from pointshift.network.devices import arithmetic, choose_device, seeded
from pointshift.network.norms import batch_norms, set_stochastic
from pointshift.network.wrapped import as_backbone
from pointshift.seeds import seed_for


class Adapter:
    """A classifier that adapts to the clouds that it is given.

    A method overrides `classify`, and usually `setup`. It may change `self.model` as it likes:
    that is a copy, which starts frozen and in evaluation mode. `self.backbone` is the same network
    behind the interface that all networks share.
    """

    moves_points = False  # whether it reads or changes the geometry, and so takes only x, y and z
    keeps_size = False  # whether its own `prepare` leaves a cloud as large as it was
    episodic = False  # whether it forgets each cloud or batch once it has classified it
    # Whether a call can be undone, which costs a copy of what it changes, and whether its batches
    # are judged. A benchmark chooses its batches and ends at a failure, so it switches this off.
    guarded = True
    by_cloud = False  # whether it steps on one cloud at a time, which leaves a large GPU idle
    _method_name = ""  # its name, by which a saved one is made again
    model: Any
    backbone: Any
    _backbone: Any

    def __init__(
        self, model: nn.Module, options: dict[str, Any], training_set: TrainingSet | None = None
    ) -> None:
        self.options = SimpleNamespace(**options)
        self.device = choose_device(options["device"])
        self.batch_size: int = options.get("batch_size", 32)
        self.episodic = options.get("episodic", self.episodic)
        with torch.inference_mode(False):
            self._original = copy_of(model).cpu().eval().requires_grad_(False)
        unlimit(self._original)
        limited = () if OWN_CLASSES in options else options.get("classes", ())
        self._class_limit = Limit(limited, as_backbone(self._original).card.classes)
        if training_set is not None:
            with torch.inference_mode(False), torch.enable_grad(), self.seeded("study"):
                self._renew()
                self.study(training_set)
        self.reset()

    def study(self, training_set: TrainingSet) -> None:
        """Keep what is needed of the training set. It runs once, on a copy of its own."""

    def setup(self) -> None:
        """Get ready for a new stream."""

    def prepare(self, clouds: list[Tensor]) -> Any:
        """One batch of (n, 3) clouds, as `self.model` takes it."""
        return self._backbone.group(clouds, self.options.short_clouds)

    def classify(self, batch: Any) -> Tensor:
        """Adapt to one prepared batch, and return its logits (B, classes)."""
        raise NotImplementedError

    def state(self) -> dict[str, Tensor] | None:
        """The tensors, beyond the model's, that carry over from batch to batch.

        A method that lists them all, and changes them only in place, can resume in mid-stream.
        """
        return None

    def reset(self) -> None:
        """Forget every cloud seen so far."""
        self.seen = 0
        self.facts: dict[str, float] = {}  # what `setup` found, for the report
        self.records: dict[str, list[Tensor]] = {}  # extras of the last call, one entry a cloud
        with torch.inference_mode(False), self.seeded("setup"):
            self._renew()
            self.setup()
        self._cautions = Cautions(
            self._backbone.card if self._backbone.architecture.points else None
        )
        self._by_batch = any(norm.training for norm in batch_norms(self.model))
        self._health_watch = Watch()

    def __call__(self, points: Any) -> Tensor:
        """(B, n, 3), or a list of (n, 3) → logits (B, classes), detached, on the CPU.

        A call that fails leaves the adapter as it was.
        """
        guard = undone_on_failure(self) if self.guarded else nullcontext()
        with torch.inference_mode(False), guard:
            return self._begin_call(points)()

    def health(self) -> Health:
        """How the last clouds' answers compare with those of the unadapted network."""
        return self._health_watch.health(self.seen, self._unadapted, self._leans_on_stream())

    def save(self, path: str | Path) -> None:
        """Write all that `pointshift.resume` needs to go on from here."""
        # By name, so that a change to the file's format makes no run stale.
        import_module("pointshift.adapters.saving").save_adapter(self, path)

    def rescales(self) -> bool:
        """Whether it brings each cloud to the training clouds' size, as its own `prepare` may."""
        return self.options.clean or not (self.keeps_size or type(self).prepare is Adapter.prepare)

    def statistics(self) -> str:
        """What BatchNorm normalises with, in the words of the report."""
        return "batch statistics" if self._by_batch else "stored statistics"

    def seeded(self, *parts: str | int | bytes) -> AbstractContextManager[None]:
        """A block whose random numbers depend only on the seed and on `parts`."""
        return seeded(self.device, seed_for("adapter", self.options.seed, *parts))

    @contextmanager
    def adapting(self) -> Iterator[None]:
        """A block with dropout and stochastic depth on, if the option `stochastic` says so."""
        set_stochastic(self.model, self.options.stochastic)
        try:
            yield
        finally:
            set_stochastic(self.model, False)

    def _renew(self) -> None:
        self.model = copy_of(self._original).to(self.device)
        # Ours stays whole if a method gives the name `backbone` to something else.
        self.backbone = self._backbone = as_backbone(self.model)
        self._backbone.geometry, self._backbone.adapted = self.options.geometry, False
        if self._class_limit.numbers:
            self._backbone.register_forward_hook(self._class_limit.hook)

    def _begin_call(self, points: Any) -> Callable[[], Tensor]:
        """Give the device its work. What this returns waits for the logits, and checks them."""
        self.records = {}
        arrays = clouds_from(points, self._backbone, self.moves_points, self.options.clean)
        on_host = [torch.from_numpy(each) for each in arrays]
        clouds = [each.to(self.device) for each in on_host]
        spoilt_before = self.guarded and spoilt(self)
        aside = self._cautions.oversized(on_host) if self._sensitive() else []
        if self._cautions.judges_repeats(on_host):
            with self.seeded("repeats"), self._checking():
                of_repeats(as_backbone(self._original), on_host)
        stream = [i for i in range(len(clouds)) if i not in aside]
        with torch.enable_grad():
            logits = self._adapted([clouds[i] for i in stream]) if stream else []
        logits += [self._unadapted([on_host[i]]).to(self.device) for i in aside]

        def finish() -> Tensor:
            result = torch.cat(logits).cpu()[np.argsort(stream + aside)]
            if not result.isfinite().all() or (self.guarded and spoilt(self) > spoilt_before):
                raise PointshiftError(
                    f"{type(self).__name__}: the loss or the logits became NaN within the first "
                    f"{self.seen} clouds. Lower `lr`, or centre and scale the clouds as in "
                    "training."
                )
            for values in self.records.values():
                values[:] = [each.cpu() if isinstance(each, Tensor) else each for each in values]
            self._note_answers([on_host[i] for i in stream], result[stream])
            return result

        return finish

    def _note_answers(self, clouds: list[Tensor], logits: Tensor) -> None:
        self._backbone.adapted = True
        self._health_watch.note(clouds, logits)
        if self._health_watch.due and self.guarded:
            with self._checking():
                self._cautions.of_health(Adapter.health(self))

    @contextmanager
    def _checking(self) -> Iterator[None]:
        """A user's network may run only as its method feeds it. That must not fail the call."""
        try:
            yield
        except Exception as error:
            if self._cautions.first("unchecked"):
                notice(f"The adapter's health is not watched: the network alone fails ({error}).")

    def _leans_on_stream(self) -> bool:
        """Whether it takes the stream's statistics for those of the training mix of classes."""
        return self.statistics() != "stored statistics"

    def _adapted(self, clouds: list[Tensor]) -> list[Tensor]:
        logits = []
        for start in range(0, len(clouds), self.batch_size):
            batch = clouds[start : start + self.batch_size]
            with self.seeded(self.seen), arithmetic(self.device, self.options.precision):
                logits.append(self._checked(self.classify(self.prepare(batch)), len(batch)))
            self.seen += len(batch)
        if self.guarded and self._by_batch:
            first = clouds[: self.batch_size]
            self._cautions.of_batch(len(first))
            if self._cautions.judges_mixture(len(first)):
                with self._checking():
                    self._cautions.of_mixture(self._unadapted(first), logits[0])
        return logits

    def _checked(self, logits: Tensor, count: int) -> Tensor:
        """Rows too many or too few would be scored against other clouds' labels."""
        shape = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        classes = self._backbone.architecture.classes
        if len(shape) != 2 or shape != (count, classes or shape[1]):
            raise PointshiftError(
                f"{type(self).__name__}: classify gave {shape} for {count} clouds. Return a "
                f"tensor of logits with the shape ({count}, {classes or 'classes'})."
            )
        return self._class_limit(logits.detach().float())

    def _unadapted(self, clouds: list[Tensor]) -> Tensor:
        plain = self._original if self.device.type == "cpu" else copy_of(self._original)
        network, count = as_backbone(plain.to(self.device)), -(-len(clouds) // 32)
        batches = (
            [clouds[i].to(self.device) for i in each]
            for each in np.array_split(range(len(clouds)), count)
        )
        with torch.no_grad():
            return self._class_limit(torch.cat([network(each).float().cpu() for each in batches]))

    def _sensitive(self) -> bool:
        """Whether a cloud's size reaches the network."""
        return not (self.rescales() and self._cautions.radius)
