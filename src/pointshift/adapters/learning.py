"""What the methods that take gradient steps share."""

import torch
from torch import Tensor

from pointshift.adapters.base import Adapter
from pointshift.errors import PointshiftError
from pointshift.geometry.patches import Patches
from pointshift.network.optimiser import SGD, AdamW, Parameters


def entropy(logits: Tensor) -> Tensor:
    """(…, classes) → (…)"""
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


def mean_of(values: Tensor, kept: Tensor) -> Tensor:
    """The mean of the kept values, or 0 if there are none."""
    return (values * kept).sum() / kept.sum().clamp(min=1)


def fingerprint(cloud: Patches) -> bytes:
    """A seed from the cloud itself, for steps that must not depend on the clouds before it."""
    return cloud.centres.cpu().numpy().tobytes()


class Learner(Adapter):
    def learn(self, parameters: Parameters, momentum_only: bool = False) -> None:
        """Choose what the steps change, by AdamW or by SGD with momentum."""
        if not (parameters := list(parameters)):
            raise PointshiftError(
                "this network has none of the norm layers that this method adapts. Use another, "
                "such as memo."
            )
        lr, decay = self.options.lr, getattr(self.options, "weight_decay", 0.0)
        self.optimiser = SGD(parameters, lr) if momentum_only else AdamW(parameters, lr, decay)
        self.weights = [each.detach() for each in self.optimiser.parameters.values()]
        self.moving = [*self.weights, *self.optimiser.state.values()]
        self._start = [each.clone() for each in self.weights] if self.episodic else []

    def rewind(self) -> None:
        """Put the weights and the optimiser back, in place. Only an episodic method can."""
        torch._foreach_copy_(self.weights, self._start)
        torch._foreach_zero_(list(self.optimiser.state.values()))

    def state(self) -> dict[str, Tensor] | None:
        return self.optimiser.state
