"""The settings of a network and its training, which several levels may each change."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from pointshift.network.config import Architecture
from pointshift.settings.kinds import (
    Amount,
    Count,
    Keyed,
    Named,
    Natural,
    Number,
    Options,
    Positive,
    Section,
    Several,
    Share,
)
from pointshift.training.recipe import Recipe


class Network(Section):
    width: Count = Architecture.width
    depth: Count = Architecture.depth
    heads: Count = Architecture.heads
    decoder_depth: Count = Architecture.decoder_depth
    embed_width: Count = Architecture.embed_width
    position_width: Count = Architecture.position_width
    head_width: Count = Architecture.head_width
    points: Count = Architecture.points
    patches: Count = Architecture.patches
    patch_size: Count = Architecture.patch_size
    drop_path: Share = Architecture.drop_path
    dropout: Share = Architecture.dropout


class Training(Section):
    epochs: Count = Recipe.epochs
    min_steps: Natural = Recipe.min_steps
    warmup_epochs: Amount = Recipe.warmup_epochs
    lr: Positive = Recipe.lr
    weight_decay: Amount = Recipe.weight_decay
    batch_size: Several = Recipe.batch_size
    mask_ratio: Share = Recipe.mask_ratio
    reconstruction_weight: Amount = Recipe.reconstruction_weight
    embed: Literal["all", "visible"] = "all"
    augment: bool = Recipe.augment
    angles: tuple[Number, ...] = Field(tuple(Recipe().angles), min_length=2)
    start: str | None = None
    network: Network = Network()


Trained = Literal["all", "source", "joint", "rotation", "reconstruction"]


class Level(Section):
    """What the top level, a dataset and an experiment's recipe may each say."""

    network: Network = Network()
    training: Annotated[Mapping[Trained, Training], Keyed] = {}
    options: Named[Options] = {}


class Setup(NamedTuple):
    """One training, with every level applied."""

    architecture: Architecture
    recipe: Recipe
    start: str | None


def setup_for(base: Recipe, levels: Sequence[Level], last: Level) -> Setup:
    """An objective's entry wins over `all`, a later level over an earlier, and `last` over all."""
    network: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    for group in (levels, [last]):
        for level in group:
            network |= level.network.given()
        for key in ("all", base.objective):
            for each in (t for level in group for name, t in level.training.items() if name == key):
                network |= each.network.given()
                changes |= each.given("network")
    start = changes.pop("start", None)
    changes["angles"] = list(changes.get("angles", base.angles))
    return Setup(Architecture(**network), Recipe(**vars(base) | changes), start)
