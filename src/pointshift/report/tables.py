"""A table, and its forms: CSV, Markdown, LaTeX and plain text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pointshift.report import escape


@dataclass
class Cell:
    text: str
    score: float | None = None  # the cells of a column that have one are ranked by it
    rank: int = 0  # 1 for the best, 2 for the second


@dataclass
class Table:
    name: str  # of its files
    title: str
    columns: list[str]
    rows: list[list[Cell]]  # the first cell of each is its label
    notes: list[str] = field(default_factory=list)
    headline: int = 0  # if set, the summary of a run always shows this many of its columns

    def __post_init__(self) -> None:
        for column in zip(*self.rows, strict=True):
            rank(column)

    def write(self, folder: Path) -> None:
        forms = {
            "csv": escape.as_csv(
                [self.columns, *([cell.text for cell in row] for row in self.rows)]
            ),
            "md": self.markdown(),
            "tex": self.latex(),
        }
        for suffix, text in forms.items():
            (folder / f"{self.name}.{suffix}").write_text(text, encoding="utf-8", newline="")

    def markdown(self) -> str:
        header, *rows = self._marked(escape.markdown, "**%s**", "<u>%s</u>")
        rule = [":--", *["--:"] * (len(header) - 1)]
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        parts = [
            f"**{escape.markdown(self.title)}**",
            "\n".join(lines),
            *map(escape.markdown, self.notes),
        ]
        return "\n\n".join(parts) + "\n"

    def latex(self) -> str:
        marked = self._marked(escape.latex, r"\textbf{%s}", r"\underline{%s}")
        header, *rows = (" & ".join(row) + r" \\" for row in marked)
        lines = [
            "% Needs the packages booktabs and adjustbox.",
            r"\begin{table*}\centering",
            r"\begin{adjustbox}{max width=\textwidth}",
            r"\begin{tabular}{l" + "r" * (len(self.columns) - 1) + "}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\caption{" + escape.latex(" ".join([f"{self.title}.", *self.notes])) + "}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def text(self) -> str:
        rows = [row[: self.headline or None] for row in self._marked(escape.terminal, "%s", "%s")]
        if len(rows[0]) > 2 * len(rows):  # Too wide for a terminal, so it goes on its side.
            rows = [list(column) for column in zip(*rows, strict=True)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for label, *cells in rows
        ]
        return "\n".join([escape.terminal(self.title), *lines]) + "\n"

    def _marked(self, safe: Callable[[str], str], best: str, second: str) -> list[list[str]]:
        forms = ("%s", best, second)
        body = [[forms[cell.rank] % safe(cell.text) for cell in row] for row in self.rows]
        return [[safe(each) for each in self.columns], *body]


def rank(cells: Iterable[Cell]) -> None:
    """Mark the best and the second best. Scores that print the same tie."""
    scored = [(round(cell.score, 1), cell) for cell in cells if cell.score is not None]
    levels = sorted({score for score, _ in scored}, reverse=True)[: min(2, len(scored) - 1)]
    for score, cell in scored:
        cell.rank = levels.index(score) + 1 if score in levels else 0
