"""What the methods that take gradient steps share."""

import torch
from torch import Tensor, nn

from pointshift.adapters.adapter import Adapter
from pointshift.errors import PointshiftError, notice
from pointshift.geometry.patches import Patches
from pointshift.network.norms import batch_norms
from pointshift.network.optimisers import Parameters, adamw, parameters_of, sgd, tensors_of


def entropy(logits: Tensor) -> Tensor:
    """(…, classes) → (…)"""
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


def mean_of(values: Tensor, kept: Tensor) -> Tensor:
    """The mean of the kept values, or 0 if there are none."""
    return (values * kept).sum() / kept.sum().clamp(min=1)


def mention_no_batch_norm(model: nn.Module) -> None:
    if not batch_norms(model):
        notice(
            "This network has no BatchNorm, so this method changes nothing. Use tent, which "
            "adapts any norm layer, or restore."
        )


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
        self.optimiser = sgd(parameters, lr) if momentum_only else adamw(parameters, lr, decay)
        self.learning = parameters_of(self.optimiser)
        self.weights = [each.detach() for each in self.learning.values()]
        self.moving = [*self.weights, *tensors_of(self.optimiser).values()]
        self._start = [each.clone() for each in self.weights] if self.episodic else []

    def rewind(self) -> None:
        """Put the weights and the optimiser back, in place. Only an episodic method can."""
        torch._foreach_copy_(self.weights, self._start)
        torch._foreach_zero_(self.moving[len(self.weights) :])

    def state(self) -> dict[str, Tensor]:
        return tensors_of(self.optimiser)
