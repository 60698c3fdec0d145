"""Writing a report: every table and figure as files, and all of them on one page."""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl

from pointshift.progress import track
from pointshift.report.figures import STYLE, Figure
from pointshift.report.published import comparison
from pointshift.report.records import write_records
from pointshift.report.rows import Part, Row
from pointshift.report.tables import Table
from pointshift.report.views import accuracy, background, episodes, leaderboard, marginals, sweeps
from pointshift.report.views.accuracy import Block

VIEWS: dict[str, Callable[[Part], list[Block]]] = {
    view.__name__: view
    for view in (
        accuracy.table,
        sweeps.sweep,
        sweeps.speed,
        sweeps.streams,
        episodes.steps,
        episodes.reconstructions,
        marginals.marginals,
        leaderboard.leaderboard,
    )
}


def write_report(
    manifest: dict[str, Any], folder: Path, commit: str, checksums: dict[str, str]
) -> str:
    """Fill `folder` from the runs that `manifest` lists. Returns its summary as text."""
    for name in ("tables", "figures"):
        (folder / name).mkdir(parents=True)
    datasets = {each["name"]: each for each in manifest["datasets"]}
    parts = [
        Part(entry, datasets[entry["dataset"]], [Row.load(row) for row in entry["rows"]])
        for entry in manifest["parts"]
    ]
    write_records(parts, folder)

    sections: dict[str, dict[str, Any]] = {}
    with mpl.rc_context(STYLE):
        for part in track(parts, "drawing", len(parts)):
            blocks = VIEWS[part.entry["view"]](part) + (
                comparison(part) if manifest["published"] else []
            )
            section = sections.setdefault(part.entry["name"], part.entry | {"blocks": []})
            section["blocks"] += [_written(block, folder) for block in blocks]
        figures = []
        for dataset in datasets.values():
            rows = [row for part in parts if part.dataset is dataset for row in part.rows]
            figures += [background.gallery(dataset), *background.training(dataset, rows)]
        shown = [_written(figure, folder) for figure in figures]
    data = {"name": "data-and-training", "title": "The data and the trainings", "blocks": shown}

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    provenance = {"Commit": commit or "none"} | _provenance(manifest, parts, checksums)
    page = pages.get_template("page.html.j2").render(
        manifest=manifest,
        sections=[*sections.values(), data],
        provenance=provenance,
        settings=_settings(parts),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    tables = [
        block["table"].text()
        for number, section in enumerate(sections.values())
        for block in section["blocks"]
        if "table" in block and (number == 0 or block["table"].headline)
    ]
    summary = "\n".join([f"Preset {manifest['preset']}, {manifest['split']} split", *tables])
    (folder / "summary.txt").write_text(summary, encoding="utf-8")
    return summary


def _written(block: Table | Figure, folder: Path) -> dict[str, Any]:
    """Write the block's files, and return what the page needs of it."""
    if isinstance(block, Table):
        block.write(folder / "tables")
        return {"table": block}
    block.write(folder / "figures")
    image = base64.b64encode((folder / "figures" / f"{block.name}.png").read_bytes()).decode()
    return {
        "image": image,
        "caption": block.caption,
        "width": round(130 * block.canvas.get_figwidth()),
    }


def _provenance(
    manifest: dict[str, Any], parts: list[Part], checksums: dict[str, str]
) -> dict[str, str]:
    abouts = [about for part in parts for row in part.rows for about in row.abouts]
    facts = {
        "Devices": {f"{each['device']}, {each['precision']}" for each in abouts},
        "Versions": {
            f"{name} {number}" for each in abouts for name, number in each["versions"].items()
        },
        "Seeds": set(map(str, manifest["seeds"])),
        "Data checksums": {f"{name}: {each}" for name, each in checksums.items()}
        or {"all data is generated"},
        "Checkpoints": {
            f"{Path(each['checkpoint']).name} ({each['card']['origin']})" for each in abouts
        },
        "Pinned": {f"{job}: {file}" for job, file in manifest["pins"].items()} or {"nothing"},
    }
    return {name: "\n".join(sorted(values)) for name, values in facts.items()}


def _settings(parts: list[Part]) -> dict[str, str]:
    """The resolved settings, as the runs recorded them."""
    found = {}
    for part in parts:
        dataset = part.dataset["name"]
        found[f"{dataset} / corruptions"] = part.dataset["damage"]
        for row in part.rows:
            about = row.abouts[0]
            found[f"{dataset} / network {row.entry['objective']}"] = (
                about["size"] | about["card"]["training"]
            )
            found[f"{dataset} / {part.entry['name']} / {row.label}"] = about["options"]
    return {name: json.dumps(each).replace('"', "").strip("{}") for name, each in found.items()}
