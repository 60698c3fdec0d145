"""Where a report's figures come from, as its runs recorded it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pointshift.report.manifest import Manifest
from pointshift.report.rows import Part


def facts(manifest: Manifest, parts: list[Part]) -> dict[str, str]:
    rows = [row for part in parts for row in part.rows]
    abouts = [about for row in rows for about in row.abouts]
    found = {
        "Devices": {f"{each['device']}, {each['precision']}" for each in abouts},
        "Versions": {
            f"{name} {number}" for each in abouts for name, number in each["versions"].items()
        },
        "Seeds": set(map(str, manifest.seeds)),
        "Data checksums": {f"{name}: {each}" for name, each in manifest.checksums.items()}
        or {"all data is generated"},
        "Checkpoints": {
            f"{Path(path).name} ({row.abouts[0]['card']['origin']})"
            for row in rows
            for path in row.plan.checkpoints.values()
        },
        "Pinned": {f"{job}: {file}" for job, file in manifest.pins.items()} or {"nothing"},
    }
    return {name: "\n".join(sorted(values)) for name, values in found.items()}


def settings(parts: list[Part]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for part in parts:
        dataset, damage = part.plan.dataset.name, part.plan.dataset.damage
        given = {k: v for k, v in asdict(damage).items() if k != "seed"} if damage else {}
        found[f"{dataset} / corruptions"] = {"given arrays": not damage} | given
        for row in part.rows:
            about = row.abouts[0]
            network = about["size"] | about["card"]["training"]
            found[f"{dataset} / network {row.plan.network}"] = network
            scope: dict[str, Any] = {
                "objects": len(row.objects),
                "corruptions": len(row.corruptions),
            }
            scope |= {"severity": row.severities[-1], "data": part.plan.objects}
            found[f"{dataset} / {part.plan.experiment} / {row.label}"] = about["options"] | scope
    return found


def line(values: dict[str, Any]) -> str:
    return json.dumps(values).replace('"', "").strip("{}")
