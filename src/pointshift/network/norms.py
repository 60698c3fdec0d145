"""BatchNorm, and the modes that adapters put a network's layers in."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd
from torch.nn.modules.instancenorm import _InstanceNorm

Moments = tuple[Tensor, Tensor]  # mean and variance, (C,) each
BATCH_NORMS = _BatchNorm
NORMS = _BatchNorm | _InstanceNorm | nn.LayerNorm | nn.GroupNorm | nn.RMSNorm


class Stochastic(nn.Module):
    """A layer that, as dropout does, draws random numbers in training mode."""


class BatchNorm(nn.BatchNorm1d):
    """torch's, which can also be folded into a linear layer."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def scale_and_shift(self, measure: Callable[[], Moments], rows: int) -> tuple[Tensor, Tensor]:
        """The scale and shift for a batch of `rows` rows, whose moments `measure` gives."""
        mean, variance = self.running_mean, self.running_var
        if self.training or mean is None:
            mean, variance = (each.type_as(self.weight) for each in measure())
            if self.training and self.track_running_stats and self.momentum is not None:
                self.num_batches_tracked.add_(1)
                self.running_mean.lerp_(mean.detach(), self.momentum)
                self.running_var.lerp_(variance.detach() * rows / (rows - 1), self.momentum)
        scale = self.weight * torch.rsqrt(variance + self.eps)
        return scale, self.bias - mean * scale


def over_rows(norm: nn.Module, x: Tensor) -> Tensor:
    """`norm` on (…, C) as (rows, C), which BatchNorm, LayerNorm and GroupNorm all take."""
    return norm(x.flatten(0, -2)).view_as(x)


def batch_norms(model: nn.Module) -> list[Any]:
    return [layer for layer in model.modules() if isinstance(layer, _BatchNorm)]


def use_batch_statistics(model: nn.Module) -> None:
    """Have every BatchNorm normalise with the current batch and store nothing."""
    for norm in batch_norms(model):
        norm.training, norm.track_running_stats = True, False
        norm.register_forward_pre_hook(unless_single_row)


def unless_single_row(norm: Any, inputs: tuple[Tensor, ...]) -> None:
    norm.training = inputs[0].numel() > norm.num_features


@contextmanager
def as_one_row(model: nn.Module) -> Iterator[None]:
    """A block in which a cloud goes twice. Two equal rows have no more statistics than one."""

    def unless_twins(norm: Any, inputs: tuple[Tensor, ...]) -> None:
        norm.training &= inputs[0].numel() > 2 * norm.num_features

    with ExitStack() as restore:
        for norm in batch_norms(model):
            restore.callback(setattr, norm, "training", norm.training)
            restore.enter_context(norm.register_forward_pre_hook(unless_twins))
        yield


def use_source_statistics(model: nn.Module) -> None:
    """Take back what an earlier adapter has told the BatchNorms to do with a stream."""
    for norm in batch_norms(model):
        for key, hook in list(norm._forward_pre_hooks.items()):
            if hook is unless_single_row:
                del norm._forward_pre_hooks[key]
                norm.track_running_stats = norm.running_mean is not None


def norm_parameters(model: nn.Module, kinds: Any = NORMS) -> list[tuple[str, nn.Parameter]]:
    """The scales and shifts of every norm layer."""
    return [
        pair
        for name, layer in model.named_modules()
        if isinstance(layer, kinds)
        for pair in layer.named_parameters(name, recurse=False)
    ]


def set_stochastic(model: nn.Module, on: bool) -> None:
    """Switch dropout and stochastic depth, and leave BatchNorm as it is."""
    for layer in model.modules():
        if isinstance(layer, Stochastic | _DropoutNd):
            layer.training = on
