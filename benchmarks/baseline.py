"""Point-MAE and MATE written plainly, as the papers describe them.

This is the baseline that speed is measured against, and the oracle that the tests hold the fast
path to: 48 copies through the whole network, FPS as a torch loop, 1×1 convolutions, unfused AdamW,
and weights reloaded for each episodic cloud. It shares no computation with the package.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointshift.network.backbones.point_mae import PointMAE

CONVOLUTIONS = ("embed.first", "embed.second", "embed.third", "embed.fourth", "decoder.predict")


def farthest_points(points: Tensor, count: int) -> Tensor:
    rows = torch.arange(len(points), device=points.device)
    chosen = torch.zeros(len(points), count, dtype=torch.int64, device=points.device)
    gaps = torch.full_like(points[..., 0], torch.inf)
    for i in range(1, count):
        gaps = torch.minimum(gaps, (points - points[rows, chosen[:, i - 1], None]).square().sum(2))
        chosen[:, i] = gaps.argmax(1)
    return chosen


def take(values: Tensor, index: Tensor) -> Tensor:
    rows = torch.arange(len(values), device=values.device)
    return values[rows.view(-1, *[1] * (index.ndim - 1)), index]


def squares(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :, None] - b[:, None]).square().sum(3)


class Baseline:
    """The weights of `model`, under their names, and the network as functions of them."""

    def __init__(self, model: PointMAE, lr: float = 5e-5, weight_decay: float = 0.05) -> None:
        self.size, self.lr, self.weight_decay = model.architecture, lr, weight_decay
        self.trained = deepcopy(model.state_dict())
        self.names = [name for name, _ in model.named_parameters()]
        self.training = self.stochastic = False
        self.reload()

    def reload(self) -> None:
        self.weights = deepcopy(self.trained)
        for name in self.names:
            self.weights[name] = nn.Parameter(self.weights[name])
        spared = [n for n in self.names if self.weights[n].ndim == 1 or n.endswith("token")]
        groups = [
            {"params": [self.weights[n] for n in spared], "weight_decay": 0},
            {"params": [self.weights[n] for n in self.names if n not in spared]},
        ]
        self.optimiser = torch.optim.AdamW(groups, self.lr, weight_decay=self.weight_decay)

    def layer(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        if name in CONVOLUTIONS:
            return F.conv1d(x, weight[..., None], bias)
        if f"{name}.running_mean" in self.weights:
            stored = self.weights[f"{name}.running_mean"], self.weights[f"{name}.running_var"]
            return F.batch_norm(x, *stored, weight, bias, self.training)
        if weight.ndim == 1:
            return F.layer_norm(x, weight.shape, weight, bias)
        return F.linear(x, weight, bias)

    def group(self, clouds: Tensor) -> tuple[Tensor, Tensor]:
        centres = take(clouds, farthest_points(clouds, self.size.patches))
        members = squares(centres, clouds).topk(self.size.patch_size, largest=False).indices
        return take(clouds, members) - centres[:, :, None], centres

    def embed(self, patches: Tensor) -> Tensor:
        x = self.layer("embed.first", patches.flatten(0, 1).transpose(1, 2))
        x = self.layer("embed.second", self.layer("embed.first_norm", x).relu_())
        x = self.layer("embed.third", torch.cat([x.max(2, keepdim=True).values.expand_as(x), x], 1))
        x = self.layer("embed.fourth", self.layer("embed.third_norm", x).relu_())
        return x.max(2).values.unflatten(0, patches.shape[:2])

    def position(self, name: str, centres: Tensor) -> Tensor:
        return self.layer(f"{name}.2", F.gelu(self.layer(f"{name}.0", centres)))

    def stack(self, name: str, depth: int, x: Tensor, positions: Tensor) -> Tensor:
        for i in range(depth):
            block, x = f"{name}.blocks.{i}", x + positions
            rate = self.size.drop_path * i / max(depth - 1, 1)
            qkv = self.layer(f"{block}.qkv", self.layer(f"{block}.norm1", x))
            q, k, v = qkv.unflatten(2, (3, self.size.heads, -1)).permute(2, 0, 3, 1, 4)
            attention = (q @ k.transpose(2, 3) / q.shape[3] ** 0.5).softmax(3)
            attended = (attention @ v).transpose(1, 2).flatten(2)
            x = x + self.drop_path(self.layer(f"{block}.proj", attended), rate)
            hidden = F.gelu(self.layer(f"{block}.fc1", self.layer(f"{block}.norm2", x)))
            x = x + self.drop_path(self.layer(f"{block}.fc2", hidden), rate)
        return self.layer(f"{name}.norm", x)

    def drop_path(self, x: Tensor, rate: float) -> Tensor:
        if not (self.stochastic and rate):
            return x
        return x * (torch.rand(len(x), 1, 1, device=x.device) >= rate) / (1 - rate)

    def encode(self, patches: Tensor, centres: Tensor, visible: Tensor | None = None) -> Tensor:
        tokens = self.embed(patches)
        if visible is not None:
            tokens, centres = take(tokens, visible), take(centres, visible)
        token, place = (
            self.weights[n].expand(len(tokens), 1, -1) for n in ("class_token", "class_position")
        )
        positions = torch.cat([place, self.position("position", centres)], 1)
        return self.stack("encoder", self.size.depth, torch.cat([token, tokens], 1), positions)

    def classify(self, encoded: Tensor) -> Tensor:
        x = torch.cat([encoded[:, 0], encoded[:, 1:].max(1).values], 1)
        for i in (0, 4):
            x = self.layer(f"classifier.{i + 1}", self.layer(f"classifier.{i}", x)).relu()
            x = F.dropout(x, self.size.dropout, self.stochastic)
        return self.layer("classifier.8", x)

    def losses(self, clouds: Tensor, visible: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The reconstruction loss, and the encoded visible patches."""
        patches, centres = self.group(clouds)
        encoded = self.encode(patches, centres, visible)
        x = torch.cat(
            [encoded[:, 1:], self.weights["decoder.mask_token"].expand(*hidden.shape, -1)], 1
        )
        positions = self.position(
            "decoder.position", take(centres, torch.cat([visible, hidden], 1))
        )
        x = self.stack("decoder.stack", self.size.decoder_depth, x, positions)[
            :, visible.shape[1] :
        ]
        guess = self.layer("decoder.predict", x.transpose(1, 2)).transpose(1, 2)
        gaps = squares(
            guess.reshape(-1, self.size.patch_size, 3), take(patches, hidden).flatten(0, 1)
        )
        return gaps.min(1).values.mean() + gaps.min(2).values.mean(), encoded

    def masks(self, views: int, device: torch.device) -> tuple[Tensor, Tensor]:
        order = torch.rand(views, self.size.patches, device=device).argsort(1)
        return order[:, int(0.9 * self.size.patches) :], order[:, : int(0.9 * self.size.patches)]

    def descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    @torch.no_grad()
    def predict(self, clouds: Tensor) -> Tensor:
        self.training = self.stochastic = False
        return self.classify(self.encode(*self.group(clouds)))

    def mate(
        self, cloud: Tensor, views: int = 48, steps: int = 1, episodic: bool = False
    ) -> Tensor:
        """Adapt to one (n, 3) cloud, and classify it."""
        if episodic:
            self.reload()
        self.training, self.stochastic = False, True
        for _ in range(steps):
            self.descend(
                self.losses(cloud.repeat(views, 1, 1), *self.masks(views, cloud.device))[0]
            )
        return self.predict(cloud[None])

    def train_joint(self, clouds: Tensor, labels: Tensor) -> None:
        self.training = self.stochastic = True
        loss, encoded = self.losses(clouds, *self.masks(len(clouds), clouds.device))
        self.descend(loss + F.cross_entropy(self.classify(encoded), labels))
