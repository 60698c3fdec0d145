"""The weights in a file from `torch.save`, read without running anything that it holds."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointshift.errors import PointshiftError

_WEIGHTS = ("base_model", "model_state_dict", "state_dict", "model_state", "model", "net")
# What DataParallel, torch.compile and training frameworks put into the names.
_WRAPPERS = re.compile(r"^((module|model|base_model|net|_orig_mod)\.)+|(?<=\.)_orig_mod\.")


def bare_name(name: str) -> str:
    return _WRAPPERS.sub("", name)


def unpickle(path: Path) -> dict[str, Tensor]:
    """The weights. Beyond tensors, only sets and the NumPy scalars of metrics are let in."""
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [set, np.dtype, *{type(np.dtype(code)) for code in "?bhilqBHILQefd"}]
    _check_archive(path)
    try:
        with torch.serialization.safe_globals(allowed):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise almost anything.
        wanted = re.search(r"GLOBAL (\S+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and wanted:
            raise PointshiftError(
                f"{path}: refused, because loading it would run code ({wanted[1]}). "
                "Use a file that holds only weights."
            ) from None
        raise PointshiftError(
            f"{path}: is truncated, damaged or not a checkpoint. Download or copy it again."
        ) from None
    entries = content if isinstance(content, dict) else {}
    found = {key: each for key, each in entries.items() if _are_weights(each)}
    named = [found[key] for key in _WEIGHTS if key in found]
    choices = [content] if _are_weights(content) else named[:1] or list(found.values())
    if len(choices) != 1:
        raise PointshiftError(
            f"{path}: holds {len(choices)} sets of weights, and one is needed. Save the network's "
            "state_dict alone, or under `base_model`."
        )
    return choices[0]


def _are_weights(value: Any) -> bool:
    pairs = value.items() if isinstance(value, dict) else ()
    return bool(pairs) and all(isinstance(k, str) and isinstance(v, Tensor) for k, v in pairs)


def _check_archive(path: Path) -> None:
    """torch saves a zip, and reads it without looking at its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            names, damaged = archive.namelist(), archive.testzip()
    except (zipfile.BadZipFile, NotImplementedError):  # Older files are plain pickles.
        return
    if any(name.endswith("/constants.pkl") for name in names):
        raise PointshiftError(
            f"{path}: is TorchScript, which holds code and is never loaded. Save the weights "
            "with torch.save(model.state_dict(), path)."
        )
    if damaged:
        raise PointshiftError(f"{path}: is damaged in {damaged}. Download or copy it again.")
