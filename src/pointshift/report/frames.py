"""A study's results as pandas frames, for a notebook."""

from pathlib import Path

import pandas as pd

from pointshift.errors import PointshiftError, require
from pointshift.report.escape import FORMULAS

_WORDS = ("experiment", "dataset", "method", "variant", "corruption", "claim", "run", "class")


def results(folder: str | Path, table: str = "accuracy") -> pd.DataFrame:
    """accuracy, claims, means, or one of `tables/` by its name, as in main-modelnet40."""
    folder = Path(folder).expanduser()
    files = {file.stem: file for file in sorted(folder.glob("tables/*.csv"))}
    files |= {file.stem: file for file in sorted(folder.glob("*.csv"))}
    if not files:
        raise PointshiftError(f"{folder}: has no results. Give a study, such as results/small.")
    require(f"table in {folder}", table, files)
    texts = dict.fromkeys(_WORDS, str)
    frame = pd.read_csv(files[table], dtype=texts, keep_default_na=False, na_values=[""])
    return frame.assign(**{c: frame[c].fillna("").map(_as_written) for c in frame if c in texts})


def _as_written(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULAS) else text
