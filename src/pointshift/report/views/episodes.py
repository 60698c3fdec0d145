"""What happens within an episode of MATE-Standard."""

import numpy as np
from matplotlib.ticker import LogLocator, NullLocator

from pointshift.corruptions.names import CLEAN
from pointshift.errors import PointshiftError
from pointshift.report.figures import COLOURS, Figure, draw_cloud, panels
from pointshift.report.protocol import protocol
from pointshift.report.rows import Part, Row
from pointshift.report.tables import Cell, Table
from pointshift.report.views.accuracy import Block


def _recorded(row: Row, name: str, corruption: str | None = None) -> np.ndarray:
    cases = list(row.select(corruption).values())
    if name not in cases[0]:
        raise PointshiftError(f"{row.label} recorded no {name}. Set `record` in the protocol.")
    return np.concatenate([each[name] for each in cases])


def steps(part: Part) -> list[Block]:
    row = part.rows[0]
    names = [each for each in row.corruptions if each != CLEAN]
    halves = [half for half in (names[:8], names[8:]) if half]
    canvas, grid = panels(2, len(halves), height=5.2, sharex=True, sharey="row")
    for (top, bottom), half in zip(grid.T, halves, strict=True):
        for name in half:
            top.plot(100 * _recorded(row, "step_correct", name).mean(0), label=name)
            bottom.plot(_recorded(row, "step_losses", name).mean(0))
        top.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1)
        bottom.set_xlabel("step")
        bottom.locator_params(axis="x", integer=True, steps=[1, 2, 5])
    grid[0, 0].set_ylabel("accuracy (%)")
    grid[1, 0].set(ylabel="reconstruction loss", yscale="log")
    # The default labels are mathematics, which the style does not parse.
    grid[1, 0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    grid[1, 0].yaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())

    means = _recorded(row, "step_correct").mean(0), _recorded(row, "step_losses").mean(0)
    cells = [
        [Cell("accuracy (%)"), *(Cell(f"{100 * each:.1f}") for each in means[0])],
        [Cell("loss × 1000"), *(Cell(f"{1000 * each:.1f}") for each in means[1])],
    ]
    title = f"{part.title}: {row.label} after each step"
    table = Table(
        part.file_name(), title, ["step", *map(str, range(len(means[0])))], cells, protocol(part)
    )
    return [Figure(part.file_name(), f"{title}, for each corruption.", canvas), table]


def reconstructions(part: Part) -> list[Block]:
    row = part.rows[0]
    canvas, grid = panels(3, len(row.corruptions), height=4.6)
    for column, name in zip(grid.T, row.corruptions, strict=True):
        given, visible, guess = (
            _recorded(row, k, name)[0] for k in ("input", "visible", "reconstruction")
        )
        reach = 1.05 * float(np.abs(given).max())
        draw_cloud(column[0], given, "#555555", reach)
        draw_cloud(column[1], visible, COLOURS[1], reach)
        draw_cloud(column[2], guess, COLOURS[0], reach)
        draw_cloud(column[2], visible, COLOURS[1], reach)
        column[0].set_title(name)
    for axes, name in zip(grid[:, 0], ("input", "visible", "reconstruction"), strict=True):
        axes.text(-0.05, 0.5, name, transform=axes.transAxes, rotation=90, ha="right", va="center")
    caption = (
        f"{part.title}: the input's patches, those left visible, and the reconstruction of the "
        f"others after {row.abouts[0]['options']['steps']} steps."
    )
    return [Figure(part.file_name(), caption, canvas)]
