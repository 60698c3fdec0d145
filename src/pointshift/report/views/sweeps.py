"""Mean accuracy as one option, or the stream, changes."""

from collections import defaultdict
from itertools import cycle

from pointshift.errors import PointshiftError
from pointshift.report.figures import Figure, label_points, log_axis, panels
from pointshift.report.protocol import protocol, timing_note
from pointshift.report.rows import Part, Row, label_for
from pointshift.report.tables import Cell, Table, rank
from pointshift.report.views.accuracy import Block, accuracy_cell, cost_cells


def _lines(part: Part, varied: list[str]) -> dict[str, list[Row]]:
    lines = defaultdict(list)
    for row in part.rows:
        lines[label_for(row.entry["method"], row.entry["variant"], varied)].append(row)
    return lines


def sweep(part: Part) -> list[Block]:
    option = part.entry["swept"]
    if option is None:
        raise PointshiftError(
            f"the experiment {part.entry['name']} has this view but no `sweep`. Add one."
        )
    lines = _lines(part, [option])
    values = [row.entry["listed"][option] for row in next(iter(lines.values()))]
    cells = [[Cell(label), *map(accuracy_cell, rows)] for label, rows in lines.items()]
    title = f"{part.title}: mean accuracy (%) by {option}"
    table = Table(part.file_name(), title, [option, *map(str, values)], cells, protocol(part))
    if len(cells) == 1:
        rank(cells[0])

    canvas, [[axes]] = panels(width=4.2, height=2.6)
    for (label, rows), marker in zip(lines.items(), cycle("ox+s"), strict=False):
        scores = [row.accuracy() for row in rows]
        axes.plot(values, scores, marker=marker, markersize=5, fillstyle="none", label=label)
    if all(isinstance(each, int) for each in values):
        axes.set_xticks(values)
        if 0 < 16 * min(values) <= max(values):
            log_axis(axes, values)
    axes.set(xlabel=option, ylabel="mean accuracy (%)")
    axes.legend()
    return [table, Figure(part.file_name(), f"{title}.", canvas)]


def speed(part: Part) -> list[Block]:
    """Accuracy against clouds a second."""
    option, speeds = part.entry["swept"], part.timings()[1]["clouds_per_second"]
    pairs = zip(part.rows, cost_cells(part), strict=True)
    cells = [[Cell(row.label), accuracy_cell(row), *costs] for row, costs in pairs]
    columns, notes = (
        ["method", "mean accuracy", "clouds/s", "peak MB"],
        [*protocol(part), timing_note(part)],
    )
    table = Table(part.file_name(), f"{part.title}: accuracy (%) and speed", columns, cells, notes)

    canvas, [[axes]] = panels(width=4.2, height=2.6)
    speed_of = {id(row): each for row, each in zip(part.rows, speeds, strict=True)}
    marked = []
    for label, rows in _lines(part, [option]).items():
        points = [(speed_of[id(row)], row.accuracy()) for row in rows]
        axes.plot(*zip(*points, strict=True), marker="o", linewidth=0.5, label=label)
        texts = (str(row.entry["listed"].get(option, "")) for row in rows)
        marked.append(dict(zip(texts, points, strict=True)))
    axes.set(xlabel="clouds a second", ylabel="mean accuracy (%)")
    axes.margins(0.1)
    axes.legend()
    for each in marked:
        label_points(axes, each)
    caption = f"{part.title}: accuracy against speed. Each point is marked with its {option}."
    return [table, Figure(part.file_name(), caption, canvas)]


def streams(part: Part) -> list[Block]:
    variants = part.entry["streams"]
    varied = [pair.partition("=")[0] for variant in variants for pair in variant.split(";")]
    names = [
        ", ".join(sorted(each.replace("stream=", "").split(";"))) or "standard" for each in variants
    ]
    cells = [
        [Cell(label), *map(accuracy_cell, rows)] for label, rows in _lines(part, varied).items()
    ]
    notes = [*protocol(part), "A method that has no batch size is the same at any."]
    title = f"{part.title}: mean accuracy (%) by stream"
    return [Table(part.file_name(), title, ["method", *names], cells, notes)]
