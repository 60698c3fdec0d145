"""A control: centre and scale each cloud as in training, and adapt nothing.

Most corruptions refit the cloud, so part of their damage is only a change of size.
"""

import torch
from torch import Tensor

from pointshift.adapters.plain import Plain
from pointshift.geometry.frames import to_sphere
from pointshift.geometry.patches import Patches


class Rescale(Plain):
    takes_any_module = False

    def prepare(self, clouds: list[Tensor]) -> Patches:
        scaled = (to_sphere(cloud.cpu().numpy(), self.model.card.radius) for cloud in clouds)
        return super().prepare([torch.from_numpy(each).float().to(self.device) for each in scaled])
