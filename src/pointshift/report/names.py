"""What a report's files are called, so that one can be asked for before it exists."""

import re
from pathlib import Path
from typing import NamedTuple

PUBLISHED = Path(__file__).with_name("published.csv")
CLAIMS, GAPS = "claims", "published-gaps"
GALLERY, TRAINING = "gallery", "training"
RECORDS = (
    *("report.html", "summary.txt", "claims.csv", "claims.txt", "accuracy.csv"),
    *("means.csv", "metrics.json", "checkpoints.json"),
)
FORMATS = {"tables": ("csv", "md", "tex"), "figures": ("png", "pdf")}


class Files(NamedTuple):
    """The suffixes after <experiment>-<dataset>. Some need several severities, or a timing."""

    tables: tuple[str, ...] = ("", "published")
    figures: tuple[str, ...] = ("",)


VIEW_FILES = {
    "table": Files(figures=("severity",)),
    "sweep": Files(),
    "speed": Files(),
    "steps": Files(),
    "scale": Files(),
    "length": Files(("", "corruptions", "decoder")),
    "streams": Files(figures=()),
    "tuning": Files(figures=()),
    "reconstructions": Files(tables=()),
    "marginals": Files((), ("mean", "features", "network")),
    "leaderboard": Files(("", "corruptions", "backbones", "published"), ("", "severity")),
}


def slug(name: str) -> str:
    """A user's name, as part of a file's."""
    return re.sub(r"[^\w-]", "_", name) or "_"


def file_stem(subject: str, dataset: str, suffix: str = "") -> str:
    return "-".join(each for each in (subject, slug(dataset), suffix) if each)
