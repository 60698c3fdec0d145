"""A control: centre and scale each cloud as in training, and adapt nothing.

Most corruptions refit the cloud, so part of their damage is only a change of size.
"""

from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.methods.plain import Plain
from pointshift.geometry.frames import to_sphere


class Rescale(Plain):
    moves_points = True

    def prepare(self, clouds: list[Tensor]) -> Any:
        radius = self.backbone.card.radius
        scaled = (to_sphere(cloud.cpu().numpy(), radius) for cloud in clouds)
        return super().prepare([torch.from_numpy(each).float().to(self.device) for each in scaled])
