"""A method that takes gradient steps: it raises the squares of each cloud's probabilities."""

import torch

import pointshift as ps
from pointshift.network.norms import norm_parameters, use_batch_statistics


class Sharpen(ps.Adapter):
    def setup(self):
        use_batch_statistics(self.model)
        learning = [each.requires_grad_() for _, each in norm_parameters(self.model)]
        self.optimiser = torch.optim.Adam(learning, self.options.lr)

    def classify(self, batch):
        logits = self.backbone(batch)  # the logits of any network
        self.optimiser.zero_grad()
        (-logits.softmax(1).square().sum(1).mean()).backward()
        self.optimiser.step()
        return logits
