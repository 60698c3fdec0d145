"""What each method is called, needs and accepts. The planner reads this without torch."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Method:
    module: Any  # "package.module" or "file.py", with ":Class" if it has several; or the class
    objective: str = "source"  # of the checkpoint that it starts from
    options: dict[str, Any] = field(default_factory=dict)  # with their defaults
    needs: tuple[str, ...] = ()  # of NEEDS; special training follows from the objective
    independent: bool = False  # no cloud depends on another, so that a run can be split


NEEDS = ("gradients", "source data", "batch")
COMMON_OPTIONS = {
    "seed": 0,
    "device": "auto",
    "short_clouds": "keep",
    "clean": False,
    "precision": "tf32",
    "geometry": "auto",
}
PLAIN = "pointshift.adapters.plain"

_BATCH = {"batch_size": 32}
_STEP = {"lr": 5e-5, "weight_decay": 0.05, "views": 48, "steps": 1, "stochastic": True}
_MATE = _STEP | {"mask_ratio": 0.9, "update_decoder": True}
_TENT = _BATCH | {"lr": 1e-3, "steps": 1, "episodic": False, "stochastic": False}
_DUA = {"views": 48, "mask_ratio": 0.0, "steps": 1, "stochastic": True}
_DUA |= {"momentum": 0.1, "momentum_decay": 0.94, "momentum_floor": 0.005}
_T3A = _BATCH | {"supports": 100, "batch_norm": "stored", "stochastic": False}
_SVWA = _TENT | {"batch_size": 128, "views": 6, "view_points": 0, "chained": False}
_PURGE = _BATCH | {"purges": [0, 2, 4, 8, 16, 32]}
_RESTORE = _BATCH | {"views": 2, "memory": 1024, "prior": 128}
_RESTORE |= dict.fromkeys(("outliers", "smooth", "even", "level", "rescale", "statistics"), True)


def _ours(module: str, objective: str, options: dict[str, Any], *needs: str) -> Method:
    return Method(f"pointshift.adapters.{module}", objective, options, needs)


METHODS = {
    "source": Method(PLAIN, "source"),
    "joint": Method(PLAIN, "joint"),
    "rotation": Method(PLAIN, "rotation"),
    "rescale": _ours("rescale", "source", {}),
    "mate-online": _ours("mate_online", "joint", _MATE | {"stride": 1}, "gradients"),
    "mate-standard": Method(
        "pointshift.adapters.mate_standard",
        "joint",
        _MATE | {"steps": 20, "record": "nothing"},
        needs=("gradients",),
        independent=True,
    ),
    "dua": _ours("dua", "source", _DUA),
    "ttt-rot": _ours("ttt_rot", "rotation", _STEP | {"lr": 1e-7, "episodic": False}, "gradients"),
    "batch-norm": _ours("batch_norm", "source", _BATCH, "batch"),
    "tent": _ours("tent", "source", _TENT, "gradients", "batch"),
    "ln-tta": _ours("ln_tta", "source", _BATCH | {"gain": "full", "batch_norm": "batch"}, "batch"),
    "t3a": _ours("t3a", "source", _T3A),
    "purge-gate": _ours("purge_gate", "source", _PURGE, "source data", "batch"),
    "purge-gate-source-free": _ours("purge_gate_source_free", "source", _PURGE, "batch"),
    "svwa": _ours("svwa", "source", _SVWA, "gradients", "batch"),
    "restore": _ours("restore", "source", _RESTORE),
}
