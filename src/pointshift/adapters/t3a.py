"""T3A (Iwasawa and Matsuo, NeurIPS 2021): replace the last layer with templates of test features.

A class's template is the unit-length sum of its unit-length supports: the features of lowest
entropy that the layer gave that class. The layer's own rows are the first supports.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from pointshift.adapters.base import Adapter
from pointshift.adapters.learning import entropy
from pointshift.geometry.patches import Patches
from pointshift.network.norms import use_batch_statistics


class Templates(Adapter):
    def setup(self) -> None:
        self.body, self.last = self.model.classifier[:-1], self.model.classifier[-1]
        self.supports = self.last.weight.clone()
        if self.options.batch_norm == "batch":
            use_batch_statistics(self.model)

    def classify(self, batch: Patches) -> Tensor:
        with self.adapting():
            features = self.body(self.model.features(batch)).float()
        supports = torch.cat([self.supports, features])
        logits = self.last(supports)
        order = entropy(logits).argsort(stable=True)
        members = one_hot(logits.argmax(1)[order], logits.shape[1])
        kept = (members.cumsum(0) * members).sum(1) <= self.options.supports
        self.supports = supports[order][kept]
        templates = normalize(members[kept].T.float() @ normalize(self.supports))
        return features @ templates.T
