"""The losses. Each takes patches and labels (B,), and gives its named terms, which are summed."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pointshift.errors import require
from pointshift.geometry.operations import pick
from pointshift.geometry.patches import Patches
from pointshift.network.config import Architecture
from pointshift.network.model import PointMAE, draw_masks
from pointshift.network.rotations import turned, turns_about_up
from pointshift.training.recipe import Recipe

Terms = dict[str, Tensor]


def source(model: PointMAE, patches: Patches, labels: Tensor, recipe: Recipe) -> Terms:
    return {"classification": cross_entropy(model(patches), labels)}


def joint(model: PointMAE, patches: Patches, labels: Tensor, recipe: Recipe) -> Terms:
    encoded, loss = _masked(model, patches, recipe)
    return {
        "classification": cross_entropy(model.classifier(model.pool(encoded)), labels),
        "reconstruction": recipe.reconstruction_weight * loss,
    }


def rotation(model: PointMAE, patches: Patches, labels: Tensor, recipe: Recipe) -> Terms:
    which = torch.randint(len(recipe.angles), labels.shape, device=labels.device)
    copies = turned(patches, turns_about_up(recipe.angles, labels.device)[which])
    return source(model, patches, labels, recipe) | {
        "rotation": cross_entropy(model.rotation_head(model.features(copies)), which)
    }


def reconstruction(model: PointMAE, patches: Patches, labels: Tensor, recipe: Recipe) -> Terms:
    return {"reconstruction": _masked(model, patches, recipe)[1]}


def _masked(model: PointMAE, patches: Patches, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """The encoded visible patches, and the loss of reconstructing the others from them."""
    batch, count, _ = patches.centres.shape
    visible, hidden = draw_masks(batch, count, recipe.mask_ratio, model.device)
    if recipe.embed == "visible":
        encoded = model.encode(*model.tokens(Patches(*(pick(each, visible) for each in patches))))
    else:
        encoded = model.encode(*model.tokens(patches), visible)
    return encoded, model.reconstruction_loss(encoded, patches, visible, hidden)


OBJECTIVES: dict[str, Callable[[PointMAE, Patches, Tensor, Recipe], Terms]] = {
    each.__name__: each for each in (source, joint, rotation, reconstruction)
}


def architecture_for(recipe: Recipe, size: Architecture, classes: int) -> Architecture:
    """`size` with only the heads that the objective trains."""
    require("objective", recipe.objective, OBJECTIVES)
    objective = OBJECTIVES[recipe.objective]
    return replace(
        size,
        classes=0 if objective is reconstruction else classes,
        decoder_depth=size.decoder_depth if objective in (joint, reconstruction) else 0,
        turns=len(recipe.angles) if objective is rotation else 0,
    )
