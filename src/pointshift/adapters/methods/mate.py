"""The step that both forms of MATE (Mirza et al., ICCV 2023) take.

It hides most patches of a cloud, in many different ways, and teaches everything but the classifier
to reconstruct them. The views are of one cloud and BatchNorm is frozen, so the patches are
embedded once and gathered for each view. That is exact.
"""

import torch
from torch import Tensor

from pointshift.adapters.methods.learning import Learner
from pointshift.errors import notice
from pointshift.geometry.patches import Patches
from pointshift.network.backbones.point_mae import draw_masks
from pointshift.network.fast.graphs import graphed
from pointshift.network.optimisers import descend


class MATE(Learner):
    def setup(self) -> None:
        model = self.model
        if model.card.objective != "joint":
            notice(
                f"This checkpoint ({model.card.origin}) is not known to be jointly trained. "
                "MATE needs a trained decoder, and does harm without one."
            )
        self.masks()  # A ratio that hides nothing is refused now.
        frozen = (
            "classifier",
            "rotation_head",
            *([] if self.options.update_decoder else ["decoder"]),
        )
        chosen = [pair for pair in model.named_parameters() if not pair[0].startswith(frozen)]
        self.learn(chosen)
        self.step = graphed(self._step, self.moving)
        self._predict_one = graphed(lambda *cloud: model(Patches(*cloud)), [])

    def masks(self) -> tuple[Tensor, Tensor]:
        options = self.options
        return draw_masks(
            options.views, self.model.architecture.patches, options.mask_ratio, self.device
        )

    def loss(self, cloud: Patches, visible: Tensor, hidden: Tensor) -> Tensor:
        encoded = self.model.encode(*self.model.tokens(cloud), visible)
        return self.model.reconstruction_loss(encoded, cloud, visible, hidden)

    @torch.no_grad()
    def predict(self, clouds: Patches) -> Tensor:
        return self._predict_one(*clouds) if len(clouds.points) == 1 else self.model(clouds)

    def _step(self, points: Tensor, centres: Tensor, visible: Tensor, hidden: Tensor) -> Tensor:
        """One AdamW step on one cloud. Returns the loss before it."""
        with self.adapting():
            loss = self.loss(Patches(points, centres), visible, hidden)
        descend(self.optimiser, loss)
        return loss.detach()
