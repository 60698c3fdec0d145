"""T3A (Iwasawa and Matsuo, NeurIPS 2021): replace the last layer with templates of test features.

A class's template is the unit-length sum of its unit-length supports: the features of lowest
entropy that the layer gave that class. The layer's own rows are the first supports.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.methods.learning import entropy
from pointshift.network.norms import use_batch_statistics


class T3A(Adapter):
    def setup(self) -> None:
        self.supports: Tensor | None = None  # The first batch shows which layer is the last.
        if self.options.batch_norm == "batch":
            use_batch_statistics(self.model)

    def classify(self, batch: Any) -> Tensor:
        with self.adapting():
            features, last = self.backbone.ending(batch)
        features = features.type_as(last.weight)
        if self.supports is None:
            self.supports = last.weight[self._class_limit.numbers or slice(None)]
        supports = torch.cat([self.supports, features])
        logits = self._class_limit(last(supports))
        order = entropy(logits).argsort(stable=True)
        members = one_hot(logits.argmax(1)[order], logits.shape[1])
        kept = (members.cumsum(0) * members).sum(1) <= self.options.supports
        self.supports = supports[order][kept]
        templates = normalize(members[kept].T.type_as(features) @ normalize(self.supports))
        return features @ templates.T

    def state(self) -> dict[str, Tensor]:
        return {} if self.supports is None else {"supports": self.supports}

    def load_state(self, saved: dict[str, Tensor]) -> None:
        self.supports = saved.get("supports")
