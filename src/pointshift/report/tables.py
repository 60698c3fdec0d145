"""A table, and its forms: CSV, Markdown, LaTeX and plain text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pointshift.report import escape


@dataclass(frozen=True)
class Cell:
    text: str
    score: float | None = None  # the cells of a column that have one are ranked by it


@dataclass
class Table:
    name: str  # of its files
    title: str
    columns: list[str]
    rows: list[list[Cell]]  # the first cell of each is its label
    notes: list[str] = field(default_factory=list)
    headline: int = 0  # if set, the summary of a run always shows this many of its columns
    across: bool = False  # rank within each row, and not within each column
    labels: int = 1  # the first columns, which hold words

    @property
    def texts(self) -> pd.DataFrame:
        return pd.DataFrame([[cell.text for cell in row] for row in self.rows], dtype=object)

    @property
    def ranks(self) -> pd.DataFrame:
        """1 for the best and 2 for the second, else 0. Scores that print the same tie."""
        printed = [[c.score and round(c.score, 1) for c in row] for row in self.rows]
        scores = pd.DataFrame(printed, dtype=float)
        scores = scores.T if self.across else scores
        ranks = scores.rank(method="dense", ascending=False)
        ranks = ranks.where(ranks <= (scores.count() - 1).clip(upper=2), 0).astype(int)
        return ranks.T if self.across else ranks

    def write(self, folder: Path, split: str) -> None:
        # CSV has no title in which to name the split.
        plain = self.texts.assign(split=split).set_axis([*self.columns, "split"], axis=1)
        forms = {"csv": escape.as_csv(plain), "md": self.markdown(), "tex": self.latex()}
        for suffix, text in forms.items():
            (folder / f"{self.name}.{suffix}").write_text(text, encoding="utf-8", newline="")

    def markdown(self) -> str:
        body = self._marked(escape.markdown, "**%s**", "<u>%s</u>").to_markdown(
            index=False, disable_numparse=True, colalign=self._sides()
        )
        parts = [f"**{escape.markdown(self.title)}**", body, *map(escape.markdown, self.notes)]
        return "\n\n".join(parts) + "\n"

    def latex(self) -> str:
        marked = self._marked(escape.latex, r"\textbf{%s}", r"\underline{%s}")
        sides = "".join(side[0] for side in self._sides())
        lines = [
            "% Needs the packages booktabs and adjustbox.",
            r"\begin{table*}\centering",
            r"\begin{adjustbox}{max width=\textwidth}",
            marked.style.hide().to_latex(column_format=sides, hrules=True).rstrip(),
            r"\end{adjustbox}",
            r"\caption{" + escape.latex(" ".join([f"{self.title}.", *self.notes])) + "}",
            rf"\label{{tab:{self.name}}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def text(self) -> str:
        shown = self._marked(escape.terminal, "%s", "%s").iloc[:, : self.headline or None]
        sides = self._sides()[: shown.shape[1]]
        if not self.headline and shown.shape[1] > 2 * (len(shown) + 1):  # Too wide: on its side.
            shown = shown.set_index(shown.columns[0]).T.reset_index(names=shown.columns[0])
            sides = ["left", *["right"] * (shown.shape[1] - 1)]
        body = shown.to_markdown(
            index=False, tablefmt="plain", disable_numparse=True, colalign=sides
        )
        return f"{escape.terminal(self.title)}\n{body}\n"

    def _sides(self) -> list[str]:
        return ["left" if at < self.labels else "right" for at in range(len(self.columns))]

    def _marked(self, safe: Callable[[str], str], best: str, second: str) -> pd.DataFrame:
        texts, ranks = self.texts.map(safe), self.ranks
        for rank, form in ((1, best), (2, second)):
            texts = texts.mask(ranks == rank, texts.map(form.__mod__))
        return texts.set_axis([safe(each) for each in self.columns], axis=1)
