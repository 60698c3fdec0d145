"""LN-TTA (Yazdanpanah et al., WACV 2026): rewrite the encoder's LayerNorms, once, with no data.

The class token alone goes through the encoder. Where a LayerNorm gives y for it, m = mean(y) and
s = sqrt(mean(y²)). That layer's scale γ and shift β then become

    full:    γ′ = aγ,  β′ = aβ + m − a·mean(β),  with a = s / sqrt(mean(γ²))
    simple:  γ′ = sγ,  β′ = sβ + m
"""

from contextlib import ExitStack

from torch import Tensor, nn

from pointshift.adapters.methods.plain import Plain
from pointshift.errors import PointshiftError
from pointshift.network.backbone import Backbone
from pointshift.network.norms import use_batch_statistics


def prototypes(network: Backbone) -> dict[nn.LayerNorm, tuple[Tensor, Tensor]]:
    """m and s for each LayerNorm of the encoder, in the order in which they run."""
    found = {}

    def record(norm: nn.LayerNorm, _: object, y: Tensor) -> None:
        if y.numel():
            found[norm] = y.mean(), y.square().mean().sqrt()

    none = next(network.parameters()).new_empty(1, 0, network.source_statistics.shape[1])
    with ExitStack() as hooks:
        for norm in (layer for layer in network.modules() if isinstance(layer, nn.LayerNorm)):
            hooks.enter_context(norm.register_forward_hook(record))
        network.encode(none, none)
    if not found:
        raise PointshiftError(
            "ln-tta needs an encoder with a class token and LayerNorms. Use tent on this one."
        )
    return found


class LNTTA(Plain):
    def setup(self) -> None:
        changes = []
        for norm, (m, s) in prototypes(self.backbone).items():
            if self.options.gain == "full":
                s = s / norm.weight.square().mean().sqrt()
                m = m - s * norm.bias.mean()
            norm.weight.mul_(s)
            norm.bias.mul_(s).add_(m)
            changes.append((s - 1).abs())
        self.facts["largest change of a LayerNorm's scale (%)"] = 100 * float(max(changes))
        if self.options.batch_norm == "batch":
            use_batch_statistics(self.model)
