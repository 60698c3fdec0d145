"""The protocol that every method follows."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pointshift.adapters.cautions import Cautions
from pointshift.adapters.undo import spoilt, undone_on_failure
from pointshift.errors import PointshiftError
from pointshift.geometry.shapes import checked_cloud, in_range
from pointshift.network.devices import arithmetic, choose_device, seeded
from pointshift.network.model import PointMAE
from pointshift.network.norms import batch_norms, set_stochastic
from pointshift.seeds import seed_for


class Adapter:
    """A classifier that adapts to the clouds that it is given.

    A method overrides `classify`, and usually `setup`. It may change `self.model` as it likes:
    that is a copy, which starts frozen and in evaluation mode.
    """

    takes_any_module = False  # whether it needs nothing but norm layers and logits
    episodic = False  # whether it forgets each cloud or batch once it has classified it
    # Whether a call can be undone, which costs a copy of what it changes, and whether its batches
    # are judged. A benchmark chooses its batches and ends at a failure, so it switches this off.
    guarded = True
    model: Any

    def __init__(self, model: nn.Module, options: dict[str, Any]) -> None:
        self.options = SimpleNamespace(**options)
        self.device = choose_device(options["device"])
        self.batch_size: int = options.get("batch_size", 32)
        self.episodic = options.get("episodic", self.episodic)
        with torch.inference_mode(False):
            self._original = deepcopy(model).cpu().eval().requires_grad_(False)
        if isinstance(self._original, PointMAE):
            self._original.geometry = options["geometry"]
        self.reset()

    def setup(self) -> None:
        """Get ready for a new stream."""

    def prepare(self, clouds: list[Tensor]) -> Any:
        """One batch of (n, 3) clouds, as `self.model` takes it."""
        if isinstance(self.model, PointMAE):
            return self.model.group(clouds, self.options.short_clouds)
        if len({len(cloud) for cloud in clouds}) > 1:
            raise PointshiftError("the clouds differ in size. Resample them for your own network.")
        return torch.stack(clouds)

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
            self.model = deepcopy(self._original).to(self.device)
            self.setup()
        self._cautions = Cautions(self.model.card if isinstance(self.model, PointMAE) else None)
        self._by_batch = any(norm.training for norm in batch_norms(self.model))

    def __call__(self, points: Any) -> Tensor:
        """(B, n, 3), or a list of (n, 3) → logits (B, classes), detached, on the CPU.

        A call that fails leaves the adapter as it was.
        """
        guard = undone_on_failure(self) if self.guarded else nullcontext()
        with torch.inference_mode(False), torch.enable_grad(), guard:
            self.records, clouds = {}, self._clouds(points)
            spoilt_before = self.guarded and spoilt(self)
            aside = self._cautions.oversized(clouds) if self._sensitive() else []
            stream = [i for i in range(len(clouds)) if i not in aside]
            logits = self._adapted([clouds[i] for i in stream]) if stream else []
            logits += [self._unadapted([clouds[i]]).to(self.device) for i in aside]
            result = torch.cat(logits).cpu()[np.argsort(stream + aside)]
            if not result.isfinite().all() or (self.guarded and spoilt(self) > spoilt_before):
                raise PointshiftError(
                    f"{type(self).__name__}: the loss or the logits became NaN within the first "
                    f"{self.seen} clouds. Lower `lr`, or centre and scale the clouds as in "
                    "training."
                )
        return result

    def rescales(self) -> bool:
        """Whether it brings each cloud to the training clouds' size, as its own `prepare` may."""
        return self.options.clean or type(self).prepare is not Adapter.prepare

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
                self._cautions.of_mixture(self._unadapted(first), logits[0])
        return logits

    def _checked(self, logits: Tensor, count: int) -> Tensor:
        """Rows too many or too few would be scored against other clouds' labels."""
        shape = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        classes = self.model.architecture.classes if isinstance(self.model, PointMAE) else None
        if len(shape) != 2 or shape != (count, classes or shape[1]):
            raise PointshiftError(
                f"{type(self).__name__}: classify gave {shape} for {count} clouds. Return a "
                f"tensor of logits with the shape ({count}, {classes or 'classes'})."
            )
        return logits.detach().float()

    def _unadapted(self, clouds: list[Tensor]) -> Tensor:
        return torch.cat([self._original(each[None].cpu()) for each in clouds])

    def _sensitive(self) -> bool:
        """Whether a cloud's size reaches the network."""
        return not (self.rescales() and self._cautions.radius)

    def _clouds(self, points: Any) -> list[Tensor]:
        if getattr(points, "ndim", 3) != 3 or not hasattr(points, "__len__") or not len(points):
            raise PointshiftError(
                "an adapter takes (B, n, 3) points, or a list of (n, 3) clouds, and at least one "
                "cloud. For a single cloud, pass [cloud]."
            )
        ours = isinstance(self.model, PointMAE)
        fewest = self.model.architecture.patch_size if ours else 1
        clouds = [checked_cloud(each, f"cloud {i}", fewest) for i, each in enumerate(points)]
        clouds = [in_range(each, f"cloud {i}") for i, each in enumerate(clouds)]
        if self.options.clean:
            from pointshift.geometry.cleaning import clean  # Most runs never need it.

            size, radius = (
                (self.model.architecture.points, self.model.card.radius) if ours else (None, 1.0)
            )
            clouds = [clean(cloud, size, radius) for cloud in clouds]
        return [torch.from_numpy(np.array(each, np.float32)).to(self.device) for each in clouds]
