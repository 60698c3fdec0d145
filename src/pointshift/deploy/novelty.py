"""A score for "none of these classes", from 0 to 1. It ranks scans, and is no probability."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from pointshift.network.backbone import Backbone
from pointshift.network.heads import described, head_of, linears


class Novelty:
    """By the nearest labelled scan of a fine-tuned network, or else by the chance of any class but
    the best of those that are `possible`. The network is unadapted, so no scan sways another's."""

    def __init__(self, backbone: Backbone, possible: Sequence[int] = ()) -> None:
        self.backbone, self.possible = backbone, list(possible) or slice(None)
        self.exemplars = torch.tensor(backbone.card.exemplars)
        self.ends: list[torch.nn.Module] = []

    def __call__(self, clouds: list[Tensor]) -> Tensor:
        if not len(self.exemplars):
            chances = described(self.backbone, clouds, []).logits.softmax(1)
            return 1 - chances[:, self.possible].amax(1)
        self.ends = self.ends or linears(head_of(self.backbone, clouds[0]))
        mean, spread, labelled = self.exemplars[0], self.exemplars[1], self.exemplars[2:]
        features = (described(self.backbone, clouds, self.ends).features - mean) / spread
        return (1 - (F.normalize(features) @ labelled.T).amax(1)).clamp(0, 1)
