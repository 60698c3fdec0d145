"""MEMO (Zhang et al., NeurIPS 2022): make changed copies of one cloud agree, predict, and forget.

The loss is the entropy of the views' mean softmax, and every weight learns. The first view is the
cloud. As in CloudFixer, each other is rotated upright, jittered, or stretched and shifted.
"""

import torch
from torch import Tensor

from pointshift.adapters.methods.learning import Learner, entropy
from pointshift.network.optimisers import descend
from pointshift.network.rotations import rotations_about_up


def changed(cloud: Tensor) -> Tensor:
    match int(torch.randint(3, ())):
        case 0:
            return cloud @ rotations_about_up([360 * float(torch.rand(()))], cloud.device)[0]
        case 1:
            return cloud + (0.01 * torch.randn_like(cloud)).clamp(-0.02, 0.02)
    return cloud * cloud.new_empty(3).uniform_(2 / 3, 3 / 2) + cloud.new_empty(3).uniform_(
        -0.2, 0.2
    )


class MEMO(Learner):
    episodic = moves_points = keeps_size = True

    def setup(self) -> None:
        self.learn(self.model.named_parameters())

    def prepare(self, clouds: list[Tensor]) -> list[Tensor]:
        return clouds

    def classify(self, batch: list[Tensor]) -> Tensor:
        return torch.cat([self._episode(cloud) for cloud in batch])

    def _episode(self, cloud: Tensor) -> Tensor:
        with self.seeded(cloud.cpu().numpy().tobytes()):
            for _ in range(self.options.steps):
                views = [cloud, *(changed(cloud) for _ in range(self.options.views - 1))]
                logits = self.backbone(super().prepare(views))
                descend(self.optimiser, entropy(logits.log_softmax(1).logsumexp(0)))
        with torch.no_grad():
            logits = self.backbone(super().prepare([cloud]))
        self.rewind()
        return logits
