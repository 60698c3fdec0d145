"""Every method under one protocol, with intervals, cost and needs."""

import numpy as np

from pointshift.corruptions.names import CLEAN
from pointshift.evaluation.scores import RESAMPLES, bootstrap, calibration_error
from pointshift.report.figures import COLOURS, UNADAPTED, Figure, label_points, log_axis, panels
from pointshift.report.protocol import protocol, timing_note
from pointshift.report.rows import Part, Row, difference
from pointshift.report.tables import Cell, Table
from pointshift.report.views.accuracy import (
    Block,
    accuracy_cell,
    by_corruption,
    by_severity,
    cost_cells,
)

COLUMNS = ["method", "accuracy", "95% interval", "gain", "behind the first", CLEAN, "ECE"]
_KINDS = (
    (UNADAPTED, "o", "does not adapt"),
    (COLOURS[0], "o", "adapts without gradients"),
    (COLOURS[1], "s", "takes gradient steps"),
)


def _difference(row: Row, other: Row | None) -> Cell:
    return Cell("" if other is None or other is row else str(difference(row, other) or ""))


def _calibration(row: Row) -> Cell:
    errors = [
        calibration_error(each["confidence"], each["correct"]) for each in row.select().values()
    ]
    return Cell(f"{np.mean(errors):.1f}")


def _needs(row: Row) -> Cell:
    special = ["special training"] * (row.plan.objective != "source")
    return Cell(", ".join([*row.plan.needs, *special]) or "nothing")


def leaderboard(part: Part) -> list[Block]:
    timed = bool(part.plan.timings)
    costs = cost_cells(part) if timed else [[] for _ in part.rows]
    ordered = sorted(
        zip(part.rows, costs, strict=True),
        key=lambda pair: (part.is_subset(pair[0]), -pair[0].accuracy()),
    )
    cells = []
    for row, cost in ordered:
        whole, (_, low, high) = not part.is_subset(row), bootstrap(row.by_object())
        cells.append([
            Cell(row.label if whole else f"{row.label} †"),
            accuracy_cell(row, ranked=whole),
            Cell(f"[{low:.1f}, {high:.1f}]"),
            _difference(row, part.unadapted(row)),
            _difference(ordered[0][0], row),
            accuracy_cell(row, CLEAN, ranked=whole),
            _calibration(row),
            *cost,
            _needs(row),
        ])  # fmt: skip
    notes = [
        "Accuracy is the mean over the corruptions, and gain is over the method's own unadapted "
        f"network. Intervals are from {RESAMPLES} bootstrap resamples of objects, paired for "
        "differences. ECE is the expected calibration error, averaged over the corruptions.",
        *protocol(part),
        *([timing_note(part)] if timed else []),
    ]
    if any(map(part.is_subset, part.rows)):
        notes.append("† On a subset of the clouds. Its differences are over those clouds alone.")
    columns = [*COLUMNS, *(["clouds/s", "peak MB"] * timed), "needs"]
    title = f"{part.title}: leaderboard (%)"
    table = Table(part.file_name(), title, columns, cells, notes, headline=4)
    figures = [_against_speed(part)] if timed else []
    return [table, *figures, by_corruption(part, "corruptions"), *by_severity(part)]


def _against_speed(part: Part) -> Figure:
    canvas, [[axes]] = panels(height=3.9)
    speeds, points = part.timings()[1]["clouds_per_second"], {}
    key = {}
    for row, speed in zip(part.rows, speeds, strict=True):
        value, low, high = bootstrap(row.by_object())
        learns = "gradients" in row.plan.needs
        colour, marker, kind = _KINDS[0 if row.plan.plain else 1 + learns]
        axes.vlines(speed, low, high, color=colour, alpha=0.25)
        key[kind] = axes.scatter(speed, value, 22, colour, marker=marker, zorder=3)
        points[row.label + " †" * part.is_subset(row)] = speed, value
    axes.set_xlim(speeds.min() / 1.5, speeds.max() * 3)
    log_axis(axes)
    axes.set(xlabel="clouds a second", ylabel="mean accuracy (%)")
    canvas.legend(key.values(), key, loc="outside upper center", ncols=len(key))
    label_points(axes, points)
    caption = f"{part.title}: accuracy against speed, with 95% intervals."
    caption += " † On a subset of the clouds." * any(map(part.is_subset, part.rows))
    return Figure(part.file_name(), caption, canvas)
