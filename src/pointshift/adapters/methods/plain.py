"""No adaptation: the network as it was trained."""

from typing import Any

from torch import Tensor

from pointshift.adapters.adapter import Adapter


class Plain(Adapter):
    def classify(self, batch: Any) -> Tensor:
        return self.backbone(batch)
