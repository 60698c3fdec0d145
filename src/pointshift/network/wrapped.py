"""Any module that maps clouds to logits, as a backbone: PointNet, DGCNN, or a user's own."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pointshift.errors import PointshiftError
from pointshift.geometry.operations import farthest_points, pick
from pointshift.geometry.patches import resample
from pointshift.network.backbone import Backbone
from pointshift.network.config import Card, Design
from pointshift.network.ragged import Ragged, marked, unstacked

DENSE = 2  # times the training clouds' points, beyond which a cloud is thinned


class Wrapped(Backbone):
    """The module may take (B, n, 3) or (B, 3, n), and may give a tuple that starts with the logits,
    or a mapping with `logits`. A mapping's `penalty` is added to the training loss."""

    architecture: Design

    def __init__(self, module: nn.Module, design: Design, card: Card) -> None:
        super().__init__(design, card)
        if isinstance(module, torch.jit.ScriptModule):
            raise PointshiftError(
                "a TorchScript module hides its layers' types. Pass the module that it came from."
            )
        self.module, self.training = module, module.training
        self.orderless = getattr(module, "orderless", False)
        self.fewest_points = getattr(module, "fewest_points", 1)
        self._takes_lengths = getattr(module, "takes_lengths", False)
        self.takes_columns = own = not design.built_in
        # A user's own module shows both of these on its first batch.
        self._transposes, self._ends_so = None if own else False, not own
        if width := getattr(module, "token_width", 0):
            self.architecture = replace(design, level="tokens")
            like = next(module.parameters())
            self.register_buffer("source_statistics", torch.zeros(2, width, device=like.device))
        elif design.level == "tokens":
            raise PointshiftError(
                f"the backbone {design.name} has `level: tokens`, but no `token_width`. See "
                "docs/backbones.md."
            )

    def group(self, clouds: Tensor | Sequence[Tensor], short_clouds: str = "keep") -> Tensor:
        """Clouds go as they are, as in ModelNet40-C. Those shorter than the rest repeat points."""
        if isinstance(clouds, Tensor) and not isinstance(clouds, Ragged):
            return self._fitted(clouds, short_clouds)
        fitted = [self._fitted(each[None], short_clouds)[0] for each in unstacked(clouds)]
        order = torch.arange(max(map(len, fitted)), device=fitted[0].device)
        batch = torch.stack([each[order % len(each)] for each in fitted])
        return marked(batch, list(map(len, fitted))) if self._takes_lengths else batch

    def singles(self, batch: Tensor) -> list[Tensor]:
        return [each[None] for each in unstacked(batch)]

    def minds_repeats(self, clouds: list[Tensor]) -> bool:
        if self._takes_lengths or self.architecture.built_in:
            return False
        short, long = min(clouds, key=len), max(clouds, key=len)
        padded = self.group([short, long])[0]
        # A module that fails on the short cloud has no other answer than the padded one's.
        with suppress(RuntimeError, PointshiftError), torch.no_grad():
            return not _same_answer(self([padded, padded]), self([short, short]))
        return False

    def forward(self, clouds: Tensor | Sequence[Tensor]) -> Tensor:
        return _logits(self._output(self.group(clouds)))

    def loss(self, batch: Tensor, labels: Tensor) -> Tensor:
        output = self._output(batch)
        penalty = output.get("penalty", 0) if isinstance(output, Mapping) else 0
        return cross_entropy(_logits(output), labels) + penalty

    def ending(self, batch: Tensor) -> tuple[Tensor, nn.Linear]:
        ran: dict[str, Any] = {}

        def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            ran.update(features=inputs[0], last=layer)

        linears = (each for each in self.modules() if isinstance(each, nn.Linear))
        with ExitStack() as hooks:
            for layer in linears:
                hooks.enter_context(layer.register_forward_pre_hook(record))
            logits = self.forward(batch)  # before any hook of an adapter
        if not (self._ends_so or (ran and _same_answer(ran["last"](ran["features"]), logits))):
            raise PointshiftError(
                "this method needs a network whose logits come from a torch.nn.Linear. Use one "
                "that needs only logits, such as tent; in params.yaml, give the backbone "
                "`level: logits`."
            )
        self._ends_so = True
        return ran["features"], ran["last"]

    def tokens(self, batch: Tensor, copies: int = 1) -> tuple[Tensor, Tensor]:
        return self._output(batch, "tokens")

    def head(self, encoded: Tensor) -> Tensor:
        return _logits(self._part("head")(encoded))

    def query_and_keys(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._part("query_and_keys")(x)

    def _encode(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self._part("encode")(tokens, positions)

    def _part(self, name: str) -> Any:
        if not hasattr(self.module, name):
            raise PointshiftError(
                f"this method calls `{name}`, which {type(self.module).__name__} lacks. Add it, as "
                "docs/backbones.md says."
            )
        return getattr(self.module, name)

    def _fitted(self, clouds: Tensor, short_clouds: str) -> Tensor:
        count, given = self.architecture.points, clouds.shape[1]
        if count and given > DENSE * count:
            clouds = pick(clouds, farthest_points(clouds[..., :3], count, self.geometry))
        elif given < count and short_clouds != "keep":
            clouds = resample(clouds, count, short_clouds, self.geometry)
        return clouds.to(next(self.parameters(), clouds).dtype)

    def _output(self, batch: Tensor, part: str = "") -> Any:
        call, more = self._part(part) if part else self.module, {}
        if isinstance(batch, Ragged):
            # Filled in place, since a copy from the host would wait for the device.
            lengths = [torch.full((), each, device=batch.device) for each in batch.lengths]
            more["lengths"] = torch.stack(lengths)
            batch = batch.as_subclass(Tensor)
        if self._transposes is not None:
            return call(batch.transpose(1, 2) if self._transposes else batch, **more)
        failures = []
        for transposes in (False, True):
            try:
                output = call(batch.transpose(1, 2) if transposes else batch, **more)
            except (RuntimeError, AssertionError) as error:
                failures.append(error)
                continue
            self._transposes = transposes
            return output
        raise PointshiftError(
            f"{type(self.module).__name__} takes neither clouds {tuple(batch.shape)} nor their "
            f"transpose ({failures[0]}). Give it clouds of the shape that it was made for."
        ) from failures[0]


def _same_answer(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(
        first.softmax(1), second.softmax(1), atol=1e-3, equal_nan=True
    )


def _logits(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits")
    output = getattr(output, "logits", output)
    output = output[0] if isinstance(output, tuple | list) else output
    if not isinstance(output, Tensor):
        raise PointshiftError(
            "the network gave no logits. Return them alone, first in a tuple, or under `logits`."
        )
    return output


def as_backbone(model: nn.Module) -> Backbone:
    """A bare module is wrapped, and not copied."""
    if isinstance(model, Backbone):
        return model
    if not isinstance(model, nn.Module):
        raise PointshiftError(
            f"a {type(model).__name__} is no network. Pass one from `pointshift.load`, or a "
            "torch.nn.Module."
        )
    name = type(model).__name__
    return Wrapped(model, Design(name, classes=0, points=0), Card(origin=name))
