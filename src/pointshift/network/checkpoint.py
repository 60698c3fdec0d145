"""Checkpoints: safetensors, with the architecture and the card as JSON in the header."""

from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor

from pointshift.errors import PointshiftError, check_version
from pointshift.network.config import Architecture, Card
from pointshift.network.devices import seeded
from pointshift.network.model import PointMAE
from pointshift.network.released import read_released
from pointshift.network.tensor_files import read_tensors, write_tensors

FORMAT_VERSION = 2  # Version 1's card has no `up` or `reach`.


def save(model: PointMAE, path: str | Path) -> None:
    """Write `model` so that `load` gives it back."""
    about = {"size": asdict(model.architecture), "card": asdict(model.card)}
    write_tensors(path, model.state_dict(), {"version": FORMAT_VERSION} | about)


def load(
    path: str | Path,
    *,
    patches: int | None = None,
    heads: int | None = None,
    points: int | None = None,
) -> PointMAE:
    """Read one of our checkpoints, or one released with MATE or Point-MAE.

    Released files do not store `patches`, `heads` and `points`: they default to 64, 6 and 1024.
    """
    path = Path(path)
    if not path.is_file():
        raise PointshiftError(f"{path}: no such checkpoint. Check the path.")
    with path.open("rb") as file:
        ours = file.read(9)[8:] == b"{" or path.suffix == ".safetensors"
    size, card, tensors = _read(path) if ours else read_released(path, heads or 6)
    size = replace(
        size,
        patches=patches or size.patches,
        heads=heads or size.heads,
        points=points or size.points,
    )
    with seeded(torch.device("cpu"), 0):
        model = PointMAE(size, card)
    _check(path, model.state_dict(), tensors)
    model.load_state_dict(tensors)
    return model.eval()


def _read(path: Path) -> tuple[Architecture, Card, dict[str, Tensor]]:
    tensors, header = read_tensors(path)
    if not header or "version" not in header:
        raise PointshiftError(
            f"{path}: is not a checkpoint of pointshift's. Use one of ours, or MATE's .pth."
        )
    check_version(path, header["version"], FORMAT_VERSION)
    return Architecture(**header["size"]), Card(**header["card"]), tensors


def _check(path: Path, expected: dict[str, Tensor], found: dict[str, Tensor]) -> None:
    for name in sorted(expected.keys() | found.keys()):
        if name not in found:
            problem = "is missing"
        elif name not in expected:
            problem = "is unknown"
        elif found[name].shape != expected[name].shape:
            problem = f"has shape {tuple(found[name].shape)}, not {tuple(expected[name].shape)}"
        elif not found[name].isfinite().all():
            problem = "holds NaN or infinity"
        else:
            continue
        raise PointshiftError(f"{path}: the tensor {name} {problem}. Get an intact checkpoint.")
