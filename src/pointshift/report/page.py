"""Writing a report: every table and figure as files, and all of them on one page."""

import base64
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import matplotlib as mpl

from pointshift.progress import track
from pointshift.report import claims, escape, provenance, published
from pointshift.report.figures import STYLE, Figure
from pointshift.report.manifest import Manifest
from pointshift.report.records import write_records
from pointshift.report.rows import Part
from pointshift.report.tables import Table
from pointshift.report.views import (
    accuracy,
    backgrounds,
    classes,
    differences,
    episodes,
    leaderboard,
    length,
    marginals,
    scale,
    sweeps,
    unfinished,
)
from pointshift.report.views.accuracy import Block

VIEWS: dict[str, Callable[[Part], list[Block]]] = {
    view.__name__: view
    for view in (
        accuracy.table,
        sweeps.sweep,
        sweeps.speed,
        sweeps.streams,
        sweeps.tuning,
        episodes.steps,
        episodes.reconstructions,
        marginals.marginals,
        leaderboard.leaderboard,
        scale.scale,
        length.length,
    )
}


@dataclass
class Section:
    name: str
    title: str
    paper: str = ""
    blocks: list[Block] = field(default_factory=list)

    @property
    def tables(self) -> list[Table]:
        return [each for each in self.blocks if isinstance(each, Table)]


def write_report(manifest: Manifest, folder: Path, commit: str) -> str:
    """Fill `folder` from the runs that `manifest` lists. Returns its summary as text."""
    for name in ("tables", "figures"):
        (folder / name).mkdir(parents=True)
    parts = [Part.load(each) for each in manifest.parts]
    write_records(parts, folder)
    findings = [claims.judge(each, parts) for each in manifest.claims]
    _write(folder / "claims.csv", escape.as_csv(claims.as_frame(findings)))

    with mpl.rc_context(STYLE):
        opening = Section("claims", "Do the papers' findings hold?")
        opening.blocks += [claims.as_table(findings, manifest)] if findings else []
        if manifest.published and parts and manifest.backgrounds:
            opening.blocks.append(published.gaps(parts, manifest.split))
        experiments = _experiments(manifest, parts)
        data = Section("data-and-training", "The data and the trainings")
        data.blocks = [
            figure for each in manifest.backgrounds for figure in backgrounds.figures(each)
        ]
        sections = [each for each in (opening, *experiments, data) if each.blocks]
        blocks = [block for section in sections for block in section.blocks]
        for block in track(blocks, "writing", len(blocks)):
            if isinstance(block, Table):
                block.write(folder / "tables", manifest.split)
            else:
                block.write(folder / "figures")

    def image(figure: Figure) -> str:
        return base64.b64encode((folder / "figures" / f"{figure.name}.png").read_bytes()).decode()

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html.j2")
    causes = list(dict.fromkeys(gap.cause for part in manifest.parts for gap in part.gaps))
    tally = Counter(each.verdict for each in findings)
    text = page.render(
        manifest=manifest,
        sections=sections,
        causes=causes,
        image=image,
        tally={verdict: tally[verdict] for verdict in reversed(claims.VERDICTS) if tally[verdict]},
        provenance={"Commit": commit or "none"} | provenance.facts(manifest, parts),
        settings=provenance.settings(parts),
    )
    _write(folder / "report.html", text)

    # On a terminal the end stays in sight, so the claims come last there.
    tables = [t for s in experiments for t in s.tables if s is experiments[0] or t.headline]
    heading = f"Preset {manifest.preset}, {manifest.split} split\n"
    judged = [f"{t.text()}{claims.scope(manifest)}\n" for t in opening.tables if t.headline]
    _write(folder / claims.SUMMARY, "\n".join([heading, *judged]))
    shown = [heading, *(t.text() for t in tables), *([] if manifest.preview else judged)]
    shown += [f"Missing rows. {escape.terminal(cause)}\n" for cause in causes]
    _write(folder / "summary.txt", summary := "\n".join(shown))
    return summary


def _experiments(manifest: Manifest, parts: list[Part]) -> list[Section]:
    sections: dict[str, Section] = {}
    for part in track(parts, "drawing", len(parts)):
        plan = part.plan
        empty = Section(plan.experiment, plan.title or plan.experiment, plan.paper)
        section = sections.setdefault(plan.experiment, empty)
        view = VIEWS[plan.view]
        section.blocks += unfinished.unfinished(part, view) if plan.gaps else view(part)
        if not part.rows:
            continue
        section.blocks += differences.differences(part) + classes.by_class(part)
        section.blocks += published.comparison(part) if manifest.published else []
    return list(sections.values())


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="")
