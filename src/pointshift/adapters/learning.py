"""What the methods that take gradient steps share."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from pointshift.adapters.base import Adapter
from pointshift.geometry.patches import Patches
from pointshift.network.optimiser import AdamW


def entropy(logits: Tensor) -> Tensor:
    """(…, classes) → (…)"""
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


def fingerprint(cloud: Patches) -> bytes:
    """A seed from the cloud itself, for steps that must not depend on the clouds before it."""
    return cloud.centres.cpu().numpy().tobytes()


class Learner(Adapter):
    def learn(self, parameters: Iterable[tuple[str, nn.Parameter]]) -> None:
        """Choose what the steps change. Only an episodic method can `rewind`."""
        decay = getattr(self.options, "weight_decay", 0.0)
        self.optimiser = AdamW(parameters, self.options.lr, decay)
        self.weights = [each.detach() for each in self.optimiser.parameters.values()]
        self.moving = [*self.weights, *self.optimiser.state.values()]
        self._start = [each.clone() for each in self.weights] if self.episodic else []

    def rewind(self) -> None:
        """Put the weights and the optimiser back, in place."""
        torch._foreach_copy_(self.weights, self._start)
        torch._foreach_zero_(list(self.optimiser.state.values()))

    def state(self) -> dict[str, Tensor]:
        return self.optimiser.state
