"""Checkpoints: safetensors, with the architecture and the card as JSON in the header."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pointshift.errors import PointshiftError, check_version
from pointshift.files import atomic
from pointshift.network.config import Architecture, Card
from pointshift.network.devices import seeded
from pointshift.network.model import PointMAE
from pointshift.network.released import read_released

FORMAT_VERSION = 1


def save(model: PointMAE, path: str | Path) -> None:
    """Write `model` so that `load` gives it back."""
    header = {
        "version": FORMAT_VERSION,
        "size": asdict(model.architecture),
        "card": asdict(model.card),
    }
    tensors = {name: each.detach().cpu().contiguous() for name, each in model.state_dict().items()}
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        save_file(tensors, partial, {"pointshift": json.dumps(header)})
        partial.chmod(mode)  # safetensors makes its files private, whatever the umask.


def load(path: str | Path, *, patches: int | None = None, heads: int | None = None) -> PointMAE:
    """Read one of our checkpoints, or one released with MATE or Point-MAE.

    Released files do not store `patches` and `heads`: they default to 64 and 6.
    """
    path = Path(path)
    if not path.is_file():
        raise PointshiftError(f"{path}: no such checkpoint. Check the path.")
    with path.open("rb") as file:
        ours = file.read(9)[8:] == b"{" or path.suffix == ".safetensors"
    size, card, tensors = _read(path) if ours else read_released(path, heads or 6)
    size = replace(size, patches=patches or size.patches, heads=heads or size.heads)
    with seeded(torch.device("cpu"), 0):
        model = PointMAE(size, card)
    _check(path, model.state_dict(), tensors)
    model.load_state_dict(tensors)
    return model.eval()


def _read(path: Path) -> tuple[Architecture, Card, dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["pointshift"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError) as error:
        raise PointshiftError(
            f"{path}: is truncated or damaged ({error}). Copy it again, or delete it and retrain."
        ) from None
    except KeyError:
        raise PointshiftError(
            f"{path}: was not written by pointshift. Use one of our checkpoints, or MATE's .pth."
        ) from None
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
