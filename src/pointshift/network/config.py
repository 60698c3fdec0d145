"""What describes a network. The defaults are the full size of the papers."""

from dataclasses import dataclass, field
from typing import Any

from pointshift.errors import PointshiftError

POINT_MAE = "point-mae"
# What a backbone offers and a method requires. Each level includes those before it.
LEVELS = {
    "logits": "logits",
    "features": "a last Linear layer",
    "tokens": "Point-MAE's patch tokens",
}
BUILT_IN = {
    "pointnet": "pointshift.network.pointnet:PointNet",
    "pointnet-plain": "pointshift.network.pointnet:PlainPointNet",
    "dgcnn": "pointshift.network.dgcnn:DGCNN",
}


def suffices(offered: str, required: str) -> bool:
    return list(LEVELS).index(offered) >= list(LEVELS).index(required)


@dataclass(frozen=True)
class Design:
    """A backbone that is a plain module, made by `module(classes, **arguments)`."""

    name: str  # one of BUILT_IN, or the user's own
    classes: int = 40  # 0 where it is not known
    points: int = 1024  # of a training cloud; 0 where that is not known
    arguments: dict[str, Any] = field(default_factory=dict)
    member: str = ""  # its class, where a user's module has several
    level: str = field(default="features", compare=False)
    # A user's own. Its code counts and not its path, and no checkpoint may say what to import.
    module: str = field(default="", compare=False)

    @property
    def location(self) -> str:
        return f"{self.module}:{self.member}" if self.module else BUILT_IN.get(self.name, "")

    @property
    def code(self) -> tuple[str, ...]:
        return (self.location.partition(":")[0],)


@dataclass(frozen=True)
class Architecture:
    """Point-MAE's."""

    classes: int = 40  # 0 for a network with no classifier
    width: int = 384
    depth: int = 12
    heads: int = 6
    decoder_depth: int = 4  # 0 for a network with no decoder
    embed_width: int = 128  # the patch embedding's layers are 1, 2 and 4 times this wide
    position_width: int = 128
    head_width: int = 256
    turns: int = 0  # outputs of the rotation head; 0 for none
    points: int = 1024
    patches: int = 64
    patch_size: int = 32
    drop_path: float = 0.1
    dropout: float = 0.5
    spheres: bool = False  # whether it is SMART-PC's form, whose decoder gives a skeleton

    @property
    def level(self) -> str:
        return "features" if self.spheres else "tokens"

    def __post_init__(self) -> None:
        if self.heads < 1 or self.width % self.heads:
            raise PointshiftError(
                f"{self.heads} heads do not divide a width of {self.width}. Set `heads`."
            )
        if not (2 <= self.patches <= self.points and self.patch_size <= self.points):
            raise PointshiftError(
                f"{self.points} points cannot make {self.patches} patches of {self.patch_size}. "
                "Change `patches`, `patch_size` or `points`."
            )


Size = Design | Architecture


@dataclass
class Card:
    """What a checkpoint records about its training."""

    classes: list[str] = field(default_factory=list)
    objective: str | None = None  # None where a file does not say
    radius: float | None = 1.0  # of the training clouds; None if they kept their own sizes
    reach: float | None = None  # the farthest of their points from the origin, where it is known
    up: str | None = None  # the axis that pointed up in the training files, where it is known
    angles: list[float] = field(default_factory=list)  # of the rotation head, in degrees
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # defaults, by method
    training: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)  # one entry an epoch
    origin: str = "trained"
