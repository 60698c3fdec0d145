"""No adaptation: the network as it was trained."""

from typing import Any

from torch import Tensor

from pointshift.adapters.base import Adapter


class Plain(Adapter):
    takes_any_module = True

    def classify(self, batch: Any) -> Tensor:
        return self.model(batch)
