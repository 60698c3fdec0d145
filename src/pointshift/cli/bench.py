"""pointshift bench"""

from typing import Annotated

import typer

from pointshift.cli import options as o
from pointshift.errors import require
from pointshift.progress import say, track


def bench(
    only: Annotated[
        list[str] | None,
        typer.Option(help="adapters, training, geometry or corruptions. Repeatable."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option("--method", "-m", help="Time only these adapters. Repeatable."),
    ] = None,
    preset: Annotated[str, typer.Option(help="Whose network to time.")] = "paper",
    rounds: Annotated[int, typer.Option(min=1, help="Runs to take the median of.")] = 3,
    device: o.Device = "auto",
    precision: Annotated[str, typer.Option(help="On a GPU: fp32, tf32 or bf16.")] = "tf32",
    form: o.OutputFormat = None,
) -> None:
    """Time the adapters, a training step, the geometry and the corruptions."""
    import torch

    from pointshift.adapters.options import COMMON
    from pointshift.cli.output import show
    from pointshift.evaluation import timing, workloads
    from pointshift.evaluation.loop import device_name
    from pointshift.network.config import Architecture
    from pointshift.network.devices import arithmetic, choose_device
    from pointshift.settings import folders, yaml_text

    groups = only or (["adapters"] if method else list(workloads.GROUPS))
    for group in groups:
        require("group", group, workloads.GROUPS)
    require("precision", precision, COMMON["precision"].choices)
    presets = yaml_text.read(folders.template() / "params.yaml")[0]["presets"]
    require("preset", preset, presets)
    size, where = Architecture(**presets[preset]["network"]), choose_device(device)

    cases = list(workloads.cases(groups, method or [], size, where, precision))
    multiply, product_flop = timing.product(where)
    works = {case.name: case.work for case in cases} | {"": arithmetic(where, precision)(multiply)}
    say(f"Timing {len(cases)} cases, {rounds} times each, in turn")
    seconds = timing.interleaved(works, where, rounds)
    rate = product_flop / seconds[""]
    say(f"{device_name(where)}, {torch.get_num_threads()} threads: {rate / 1e9:.0f} GFLOP/s")

    rows = []
    for case in track(cases, "counting memory and arithmetic", len(cases)):
        taken, flop = seconds[case.name], workloads.flop(case.work)
        rows.append({
            "name": case.name,
            "clouds_per_second": float(f"{case.clouds / taken:.3g}"),
            "latency_ms": round(1000 * taken, 2),
            "peak_mb": round(timing.peak_memory(case.work, where) / 1e6, 1) or None,
            "percent_of_rate": round(100 * flop / taken / rate) if flop else None,
        })  # fmt: skip
    show(rows, form)
