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
    requires: str = "logits"  # of the backbone: logits, features or tokens


TRAINING_SET = "training set"
NEEDS = ("gradients", "source data", "batch", TRAINING_SET)
COMMON_OPTIONS = {
    "seed": 0,
    "device": "auto",
    "short_clouds": "keep",
    "clean": False,
    "classes": [],
    "precision": "tf32",
    "geometry": "auto",
}
OWN_CLASSES = "own_classes"  # marks the options of a user's method that has its own `classes`
PLAIN = "pointshift.adapters.plain"

_BATCH = {"batch_size": 32}
_STEP = {"lr": 5e-5, "weight_decay": 0.05, "views": 48, "steps": 1, "stochastic": True}
_MATE = _STEP | {"mask_ratio": 0.9, "update_decoder": True}
_TTT = _STEP | {"lr": 1e-7, "episodic": False}
_LN_TTA = _BATCH | {"gain": "full", "batch_norm": "batch"}
_TENT = _BATCH | {"lr": 1e-3, "steps": 1, "episodic": False, "stochastic": False}
_DUA = {"views": 48, "mask_ratio": 0.0, "steps": 1, "stochastic": True}
_DUA |= {"momentum": 0.1, "momentum_decay": 0.94, "momentum_floor": 0.005}
_T3A = _BATCH | {"supports": 100, "batch_norm": "stored", "stochastic": False}
_SVWA = _TENT | {"batch_size": 128, "views": 6, "view_points": 0, "chained": False}
_PURGE = _BATCH | {"purges": [0, 2, 4, 8, 16, 32]}
_RESTORE = _BATCH | {"views": 2, "memory": 1024, "prior": 128}
_RESTORE |= dict.fromkeys(("outliers", "smooth", "even", "level", "rescale", "statistics"), True)
_RESTORE_2 = _BATCH | {"memory": 1024, "prior": 64, "sharpness": 10.0, "without": []}
_LABELS = {"batch_size": 64, "lr": 1e-4, "steps": 5, "stochastic": False}
_SHOT = _LABELS | {"form": "clusters", "label_weight": 0.5, "weight_decay": 0.01}
_RELIABLE = {"batch_size": 64, "lr": 2.5e-4, "margin": 0.4}
_SAR = _RELIABLE | {"radius": 0.05, "reset_below": 0.2}
_ETA = _RELIABLE | {"redundancy": 0.05}
_EATA = _ETA | {"fisher_weight": 2000.0, "studied": 2000}
_MEMO = {"lr": 1e-6, "weight_decay": 0.01, "views": 64, "steps": 1}
_LAME = {"batch_size": 64, "affinity": "rbf", "neighbours": 5}
_BFTT3D = {"batch_size": 128, "components": 200, "sharpness": 205.0, "studied": 0}
_SMART = _STEP | {"momentum": 0.1, "episodic": False}


def _ours(module: str, options: dict[str, Any], *needs: str, **more: Any) -> Method:
    return Method(f"pointshift.adapters.{module}", options=options, needs=needs, **more)


_ON_JOINT = {"objective": "joint", "requires": "tokens"}
METHODS = {
    "source": Method(PLAIN, "source"),
    "joint": Method(PLAIN, "joint"),
    "rotation": Method(PLAIN, "rotation"),
    "skeleton": Method(PLAIN, "skeleton"),
    "rescale": _ours("rescale", {}),
    "mate-online": _ours("mate_online", _MATE | {"stride": 1}, "gradients", **_ON_JOINT),
    "mate-standard": _ours(
        "mate_standard",
        _MATE | {"steps": 20, "record": "nothing"},
        "gradients",
        independent=True,
        **_ON_JOINT,
    ),
    "dua": _ours("dua", _DUA),
    "ttt-rot": _ours("ttt_rot", _TTT, "gradients", objective="rotation", requires="tokens"),
    "batch-norm": _ours("batch_norm", _BATCH, "batch"),
    "tent": _ours("tent", _TENT, "gradients", "batch"),
    "ln-tta": _ours("ln_tta", _LN_TTA, "batch", requires="tokens"),
    "t3a": _ours("t3a", _T3A, requires="features"),
    "purge-gate": _ours("purge_gate", _PURGE, "source data", "batch", requires="tokens"),
    "purge-gate-source-free": _ours("purge_gate_source_free", _PURGE, "batch", requires="tokens"),
    "svwa": _ours("svwa", _SVWA, "gradients", "batch"),
    "pseudo-label": _ours("pseudo_label", _LABELS, "gradients", "batch"),
    "shot": _ours("shot", _SHOT, "gradients", "batch", requires="features"),
    "sar": _ours("sar", _SAR, "gradients", "batch"),
    "eta": _ours("eta", _ETA, "gradients", "batch"),
    "eata": _ours("eata", _EATA, "gradients", "batch", TRAINING_SET),
    "memo": _ours("memo", _MEMO, "gradients", independent=True),
    "lame": _ours("lame", _LAME, "batch", requires="features"),
    "bftt3d": _ours("bftt3d", _BFTT3D, "batch", TRAINING_SET),
    "smart-pc": _ours("smart_pc", _SMART, "gradients", objective="skeleton"),
    "restore": _ours("restore", _RESTORE),
    "restore-2": _ours("restore_2", _RESTORE_2),
}
