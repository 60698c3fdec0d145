"""A user's method, as it was when own.safetensors was saved."""

from collections import deque

import torch

import pointshift as ps


class Own(ps.Adapter):
    def setup(self):
        self.head = self.model.classifier.requires_grad_()
        self.optimiser = torch.optim.Adam(self.head.parameters(), 0.01)
        self.means = deque(maxlen=2)

    def classify(self, batch):
        logits = self.backbone(batch)
        logits.square().mean().backward()  # The gradients add up.
        self.optimiser.step()
        self.head[1].train()
        self.means.append(logits.detach().mean(0))
        return logits + sum(self.means)
