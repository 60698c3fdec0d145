"""A network's head: its last layers, which see one row for each cloud."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby, takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pointshift.network.backbone import Backbone
from pointshift.network.norms import BATCH_NORMS
from pointshift.progress import Progress

COPIES, BATCH = 3, 32


class Description(NamedTuple):
    pooled: Tensor  # (clouds, width), the input of the head's first Linear
    features: Tensor  # that of its last
    logits: Tensor


@torch.no_grad()
def head_of(backbone: Backbone, cloud: Tensor) -> list[Any]:
    """Its Linear and BatchNorm layers in the order in which they run, found on one (n, 3) cloud."""
    ran: list[tuple[nn.Module, bool]] = []

    def note(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        width = layer.in_features if isinstance(layer, nn.Linear) else layer.num_features
        ran.append((layer, inputs[0].numel() == COPIES * width))

    with ExitStack() as hooks:
        for layer in backbone.modules():
            if isinstance(layer, nn.Linear | BATCH_NORMS):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        backbone([cloud.to(backbone.device)] * COPIES)
    return [layer for layer, _ in takewhile(lambda each: each[1], reversed(ran))][::-1]


@torch.no_grad()
def described(backbone: Backbone, clouds: Sequence[Tensor], ends: list[Any]) -> Description:
    """`ends` are the head's Linear layers. With none, the logits stand for both features."""
    rows: list[list[Tensor]] = []
    progress, inputs = Progress("describing", len(clouds)), dict[nn.Module, Tensor]()
    with ExitStack() as hooks:
        for layer in ends:
            hook = layer.register_forward_pre_hook(lambda at, given: inputs.update({at: given[0]}))
            hooks.enter_context(hook)
        # Only clouds of one size share a batch, so that none depends on its neighbours.
        for _, alike in groupby(clouds, len):
            for batch in torch.stack(list(alike)).to(backbone.device).split(BATCH):
                logits = backbone(batch)
                found = [inputs[ends[0]], inputs[ends[-1]]] if ends else [logits, logits]
                rows.append([e[: len(batch)].flatten(1).float().cpu() for e in (*found, logits)])
                progress.update(len(batch))
    return Description(*map(torch.cat, zip(*rows, strict=True)))


def linears(head: list[Any]) -> list[Any]:
    return [layer for layer in head if isinstance(layer, nn.Linear)]


def set_outputs(layer: nn.Linear, count: int) -> None:
    """Give it that many rows, of zeros."""
    layer.out_features, zeros = count, layer.weight.new_zeros
    layer.weight = nn.Parameter(zeros(count, layer.in_features))
    if layer.bias is not None:
        layer.bias = nn.Parameter(zeros(count))
