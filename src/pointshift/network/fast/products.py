"""Large matrix products on the CPU. Small ones, and those on a GPU, are torch's own.

`torch.backends.mkldnn.enabled = False` is the way back to torch's for all of them.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointshift.geometry.tracing import is_traced
from pointshift.machine import processor_name
from pointshift.network.fast.conditions import untouched

LARGE = 2**21  # multiplications, below which a call costs more than it saves
TALL = 64  # rows for each column, beyond which a transposed copy does
PIECE = 1024  # rows of a feed-forward layer at a time, which stay in cache
# On AMD's processors torch's usual library, MKL, leaves AVX-512 unused. oneDNN uses it.
BY_ONEDNN = "AMD" in processor_name() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def is_large(x: Tensor, weight: Tensor) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    large = x.ndim > 1 and x.numel() * len(weight) >= LARGE
    return plain and large and bool(torch.backends.mkldnn.enabled)


def _times(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not BY_ONEDNN:
        return F.linear(x, weight, bias)
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    bias = None if bias is None else bias.contiguous()  # It would read past the strides.
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """gradᵀ·x. oneDNN copies a transposed first operand, so that is the narrower one."""
    if len(x) > TALL * min(grad.shape[1], x.shape[1]):
        return grad.T @ x
    return _times(grad.T, x.T) if grad.shape[1] <= x.shape[1] else _times(x.T, grad.T).T


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None, weight)
        return _times(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _times(grad, weight.T) if wanted[0] else None,
            _weight_gradient(grad, x) if wanted[1] else None,
            grad.sum(0) if wanted[2] else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if BY_ONEDNN and not is_traced() and is_large(x, weight):
        return _Linear.apply(x.flatten(0, -2), weight, bias).unflatten(0, x.shape[:-1])
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _FeedForward(torch.autograd.Function):
    """Of the four wide tensors that autograd would make, only one is ever held whole."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
        wide = [_times(each, w1, b1) for each in x.split(PIECE)]
        ctx.save_for_backward(x, w1, w2, *wide)
        return torch.cat([_times(F.gelu(each), w2, b2) for each in wide])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w1, w2, *wide = ctx.saved_tensors
        backs, totals = [], list[Tensor]()
        for rows, hidden, later in zip(x.split(PIECE), wide, grad.split(PIECE), strict=True):
            inner = torch.ops.aten.gelu_backward(_times(later, w2.T), hidden)
            backs.append(_times(inner, w1.T))
            if any(ctx.needs_input_grad[1:]):
                parts = [_weight_gradient(inner, rows), inner.sum(0)]
                parts += [_weight_gradient(later, F.gelu(hidden)), later.sum(0)]
                totals = [a.add_(b) for a, b in zip(totals, parts, strict=False)] or parts
        return (torch.cat(backs), *totals) if totals else (torch.cat(backs), None, None, None, None)


def feed_forward(x: Tensor, first: nn.Linear, second: nn.Linear) -> Tensor:
    """second(gelu(first(x)))."""
    if not (untouched((first, second), Linear) and is_large(x, first.weight)):
        return second(F.gelu(first(x)))
    weights = first.weight, first.bias, second.weight, second.bias
    return _FeedForward.apply(x.flatten(0, -2), *weights).unflatten(0, x.shape[:-1])
