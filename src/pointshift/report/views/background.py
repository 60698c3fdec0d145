"""What the experiments rest on: the corrupted data, and the trainings."""

import re
from pathlib import Path
from typing import Any

from pointshift.evaluation.runs import read_run
from pointshift.report.figures import Figure, contact_sheet, panels
from pointshift.report.rows import Row


def _file_name(kind: str, dataset: dict[str, Any]) -> str:
    return f"{kind}-" + re.sub(r"[^\w-]", "_", dataset["name"])


def gallery(dataset: dict[str, Any]) -> Figure:
    about, clouds = read_run(Path(dataset["gallery"]))
    canvas = contact_sheet({name: clouds[name]["points"] for name in about["order"]})
    caption = f"{dataset['title']}: one {about['class']} under each corruption."
    if any("," in name for name in about["order"]):
        caption += (
            f" Scans are of surface: {dataset['damage']['surface']} with scan_frame: "
            f"{dataset['damage']['scan_frame']}; the last panels show the other frame."
        )
    return Figure(_file_name("gallery", dataset), caption, canvas)


def training(dataset: dict[str, Any], rows: list[Row]) -> list[Figure]:
    cards = {row.entry["objective"]: row.abouts[0]["card"] for row in rows}
    cards = {objective: card for objective, card in cards.items() if card["history"]}
    if not cards:
        return []
    canvas, [grid] = panels(1, len(cards), height=2.1, width=min(7, 3.2 * len(cards)))
    for axes, (objective, card) in zip(grid, cards.items(), strict=True):
        for term in card["history"][0]:
            losses = [epoch[term] for epoch in card["history"]]
            axes.plot(range(1, len(losses) + 1), losses, label=term, marker=".", markersize=2)
        held = card["training"].get("validation_accuracy")
        axes.set(
            xlabel="epoch",
            ylim=(0, None),
            title=objective + (f": {held:.1f}% on validation" if held else ""),
        )
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    grid[0].set_ylabel("loss")
    caption = f"{dataset['title']}: each term of the training loss, for the first seed."
    return [Figure(_file_name("training", dataset), caption, canvas)]
