"""SMART-PC (Bahri et al., ICML 2025): fit the skeleton of rotated copies of each cloud.

Online, the copies move BatchNorm's stored statistics, and with `steps: 0` that is all, as in the
paper's headline. With `episodic`, its standard mode, BatchNorm is frozen and weights are restored.
"""

import torch
from torch import Tensor

from pointshift.adapters.methods.learning import Learner, fingerprint
from pointshift.adapters.protocol import MOVING, SOURCE
from pointshift.geometry.patches import Patches
from pointshift.network.norms import batch_norms
from pointshift.network.optimisers import descend
from pointshift.network.rotations import rotated, rotations_about_up


class SmartPCAdapter(Learner):
    def setup(self) -> None:
        self.learn(each for each in self.model.named_parameters() if "classifier" not in each[0])
        # One copy gives the classifier no spread to measure.
        followed = self.model if self.options.views > 1 else self.model.embed
        self.norms = [] if self.episodic else batch_norms(followed)

    def classify(self, batch: Patches) -> Tensor:
        logits = []
        for i, cloud in enumerate(self.model.singles(batch)):
            with self.seeded(fingerprint(cloud) if self.episodic else self.seen + i):
                self._adapt(cloud)
            with torch.no_grad():
                logits.append(self.model(cloud))
            if self.episodic:
                self.rewind()
        return torch.cat(logits)

    def _adapt(self, cloud: Patches) -> None:
        options = self.options
        for norm in self.norms:
            norm.training, norm.momentum = True, options.momentum
        for _ in range(max(options.steps, 1)):
            rotations = rotations_about_up((360 * torch.rand(options.views)).tolist(), self.device)
            with self.adapting(), torch.set_grad_enabled(options.steps > 0):
                features, loss = self.model.features_and_loss(rotated(cloud, rotations))
                self.model.classifier(features.detach())
            if options.steps:
                descend(self.optimiser, loss)
        for norm in self.norms:
            norm.training = False

    def statistics(self) -> str:
        return MOVING if self.norms else SOURCE
