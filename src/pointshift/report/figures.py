"""A figure, and the style that all of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import NullLocator, StrMethodFormatter

from pointshift.geometry.frames import turn

PAGE_WIDTH = 7.0  # inches, as in a two-column paper
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7b3294")
UNADAPTED = "#777777"
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A $ in a user's name is a dollar.
}
_VIEW = turn(0, np.radians(22)) @ turn(1, np.radians(-35))


@dataclass
class Figure:
    name: str  # of its files
    caption: str
    canvas: Canvas

    def data(self) -> list[dict[str, Any]]:
        """What each panel plots, apart from clouds of points and the faintest curves."""
        found = []
        for axes in self.canvas.axes:
            lines = [each.get_xydata() for each in axes.lines if each.get_linewidth() > 0.5]
            for each in (each for each in axes.collections if not each.get_rasterized()):
                dots = isinstance(each, PathCollection)
                lines += (
                    [each.get_offsets()] if dots else [p.vertices for p in each.get_paths() or ()]
                )
            shown: dict[str, Any] = {
                "lines": lines,
                "images": [each.get_array() for each in axes.images],
            }
            found.append({kind: list(map(_listed, arrays)) for kind, arrays in shown.items()})
        return found

    def write(self, folder: Path, shown: Callable[[str], str]) -> None:
        """`shown` gives a method's name in print."""
        legends = [*self.canvas.legends, *(each.get_legend() for each in self.canvas.axes)]
        texts = [text for each in self.canvas.axes for text in each.texts]
        for text in (*texts, *(text for each in legends if each for text in each.get_texts())):
            text.set_text(shown(text.get_text()))
        self.canvas.savefig(folder / f"{self.name}.png", dpi=170)
        self.canvas.set_layout_engine("none")  # The layout is done, and it is the slow part.
        self.canvas.savefig(folder / f"{self.name}.pdf", dpi=300, metadata={"CreationDate": None})


def _listed(values: Any) -> list[Any]:
    numbers = np.asarray(values, float).round(4) + 0.0
    return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()


def panels(
    rows: int = 1, columns: int = 1, height: float = 2.8, width: float = PAGE_WIDTH, **shared: Any
) -> tuple[Canvas, Any]:
    """A canvas and its axes (rows, columns)."""
    canvas = Canvas((width, height), layout="constrained")
    return canvas, canvas.subplots(rows, columns, squeeze=False, **shared)


def log_axis(axes: Any, ticks: list[float] | None = None) -> None:
    axes.set_xscale("log")
    if ticks is None:
        low, high = axes.get_xlim()
        ticks = [m * 10.0**e for e in range(-3, 6) for m in (1, 2, 5) if low <= m * 10.0**e <= high]
    axes.set_xticks(ticks)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def at_least(axes: Any, span: float = 10) -> None:
    """Widen the y axis, so that a point of accuracy does not fill it."""
    low, high = axes.get_ylim()
    spare = max(0, span - (high - low)) / 2
    axes.set_ylim(low - spare, high + spare)


def reach_of(*clouds: np.ndarray) -> float:
    """The half-width of a picture that holds all of `clouds`, as `draw_cloud` sees them."""
    return 1.03 * max(float(np.abs(each @ _VIEW[:2].T).max()) for each in clouds)


def label_points(axes: Any, points: dict[str, tuple[float, float]]) -> None:
    """Put each name at the nearest spot where it covers nothing and cannot be another point's."""
    axes.figure.draw_without_rendering()
    dots = axes.transData.transform(list(points.values()))
    taken: list[Any] = []
    spots = [(dx, dy) for dy in (0, 9, -9, 18, -18, 27, -27) for dx in (6, -6)]
    for number, (name, point) in enumerate(points.items()):
        for dx, dy in spots:
            side = "left" if dx > 0 else "right"
            text = axes.annotate(
                name, point, (dx, dy), textcoords="offset points", ha=side, va="center", fontsize=7
            )
            box = text.get_window_extent()
            gaps = np.linalg.norm(dots - dots.clip(box.min, box.max), axis=1)
            clear = not box.count_overlaps(taken) and gaps.min() > max(3, gaps[number] - 2)
            if (clear and box.x0 > axes.bbox.x0) or (dx, dy) == spots[-1]:
                break
            text.remove()
        taken.append(box)
        if dy:
            line = {"arrowstyle": "-", "color": "#999999", "linewidth": 0.5, "shrinkA": 0}
            axes.annotate("", point, (dx, dy), textcoords="offset points", arrowprops=line)


def draw_cloud(
    axes: Any, points: np.ndarray, colour: str | None = None, reach: float = 1.2
) -> None:
    """Seen from above and to one side, with y up. With no `colour`, nearer points are darker."""
    seen = points @ _VIEW.T
    seen = seen[seen[:, 2].argsort()]
    paint = {"color": colour} if colour else {"c": seen[:, 2], "cmap": "viridis_r"}
    axes.scatter(seen[:, 0], seen[:, 1], s=1.6, linewidths=0, rasterized=True, **paint)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()


def contact_sheet(
    clouds: dict[str, np.ndarray], most: int = 6, width: float = PAGE_WIDTH
) -> Canvas:
    """Named clouds side by side, all at one scale."""
    across = min(len(clouds), most)
    rows = -(-len(clouds) // across)
    canvas, grid = panels(rows, across, rows * min(width / across + 0.25, 3), width)
    reach = reach_of(*clouds.values())
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, (name, points) in zip(grid.flat, clouds.items(), strict=False):
        draw_cloud(axes, points, reach=reach)
        axes.set_title(name)
    return canvas
