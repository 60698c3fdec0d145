"""EATA (Niu et al., ICML 2022): ETA, held near the weights that matter on clean clouds.

The penalty is fisher_weight × Σ F (θ − θ₀)². F is the mean over batches of clean clouds of the
squared gradient of the cross-entropy against the network's own answers.
"""

from torch import Tensor
from torch.nn.functional import cross_entropy

from pointshift.adapters.eta import Eta
from pointshift.adapters.training_set import TrainingSet


class Eata(Eta):
    def study(self, training_set: TrainingSet) -> None:
        self.setup()
        points, found = self.backbone.architecture.points, []
        batches = training_set.batches(self.batch_size, self.options.studied, points, self.device)
        for clouds, _ in batches:
            logits = self.backbone(self.prepare(clouds))
            found.append(self.optimiser.gradients(cross_entropy(logits, logits.argmax(1))))
        self.fisher = {name: sum(e[name] ** 2 for e in found) / len(found) for name in found[0]}
        self.first = {name: self.optimiser.parameters[name].detach() for name in self.fisher}

    def penalty(self) -> Tensor:
        now = self.optimiser.parameters
        moved = (f * (now[name] - self.first[name]) ** 2 for name, f in self.fisher.items())
        return self.options.fisher_weight * sum(each.sum() for each in moved)
