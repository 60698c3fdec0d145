"""MATE-Standard: many steps on each cloud, each time from the trained weights."""

import torch
from torch import Tensor

from pointshift.adapters.methods.learning import fingerprint
from pointshift.adapters.methods.mate import MATE
from pointshift.geometry.operations import pick
from pointshift.geometry.patches import Patches


class MATEStandard(MATE):
    episodic = True

    def classify(self, batch: Patches) -> Tensor:
        return torch.cat([self._episode(batch.rows(i, i + 1)) for i in range(len(batch.points))])

    def _episode(self, cloud: Patches) -> Tensor:
        trace, seed = [], fingerprint(cloud)
        with self.seeded(seed):
            for _ in range(self.options.steps):
                trace += self._trace(cloud, seed)
                self.step(*cloud, *self.masks())
            trace += self._trace(cloud, seed)
            if self.options.record == "reconstruction":
                self._record_reconstruction(cloud)
        if trace:
            logits, losses = map(torch.stack, zip(*trace, strict=True))
            self._record(step_logits=logits, step_losses=losses)
        logits = self.predict(cloud)
        self.rewind()
        return logits

    @torch.no_grad()
    def _trace(self, cloud: Patches, seed: bytes) -> list[tuple[Tensor, Tensor]]:
        if self.options.record != "steps":
            return []
        # The same masks after every step: the curve is smooth, and the steps' own masks untouched.
        with self.seeded("trace", seed):
            return [(self.predict(cloud)[0], self.loss(cloud, *self.masks()))]

    @torch.no_grad()
    def _record_reconstruction(self, cloud: Patches) -> None:
        visible, hidden = (each[:1] for each in self.masks())
        encoded = self.model.encode(*self.model.tokens(cloud), visible)
        guess = self.model.decoder(encoded[:, 1:], cloud.centres, visible, hidden)
        placed = cloud.points + cloud.centres[:, :, None]
        self._record(
            input=placed.reshape(-1, 3),
            visible=pick(placed, visible).reshape(-1, 3),
            reconstruction=(guess + pick(cloud.centres, hidden)[:, :, None]).reshape(-1, 3),
        )

    def _record(self, **values: Tensor) -> None:
        for name, value in values.items():
            self.records.setdefault(name, []).append(value.float())
