"""LN-TTA (Yazdanpanah et al., WACV 2026): rewrite the encoder's LayerNorms, once, with no data.

The class token alone goes through the encoder. Where a LayerNorm gives y for it, m = mean(y) and
s = sqrt(mean(y²)). That layer's scale γ and shift β then become

    full:    γ′ = aγ,  β′ = aβ + m − a·mean(β),  with a = s / sqrt(mean(γ²))
    simple:  γ′ = sγ,  β′ = sβ + m
"""

from torch import Tensor, nn

from pointshift.adapters.plain import Plain
from pointshift.network.model import PointMAE
from pointshift.network.norms import use_batch_statistics


def prototypes(model: PointMAE) -> dict[nn.LayerNorm, tuple[Tensor, Tensor]]:
    """m and s for each LayerNorm of the encoder, in the order in which they run."""
    found = {}

    def record(norm: nn.LayerNorm, _: object, y: Tensor) -> None:
        found[norm] = y.mean(), y.square().mean().sqrt()

    norms = [layer for layer in model.encoder.modules() if isinstance(layer, nn.LayerNorm)]
    hooks = [norm.register_forward_hook(record) for norm in norms]
    model.encoder(model.class_token, model.class_position)
    for hook in hooks:
        hook.remove()
    return found


class LayerNormTTA(Plain):
    def setup(self) -> None:
        changes = []
        for norm, (m, s) in prototypes(self.model).items():
            if self.options.gain == "full":
                s = s / norm.weight.square().mean().sqrt()
                m = m - s * norm.bias.mean()
            norm.weight.mul_(s)
            norm.bias.mul_(s).add_(m)
            changes.append((s - 1).abs())
        self.facts["largest change of a LayerNorm's scale (%)"] = 100 * float(max(changes))
        if self.options.batch_norm == "batch":
            use_batch_statistics(self.model)
