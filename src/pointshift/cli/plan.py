"""pointshift plan"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from pointshift.cli import options as o
from pointshift.progress import duration

if TYPE_CHECKING:
    from pointshift.pipeline.plan import Plan


def plan(
    more: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    preset: Annotated[str | None, typer.Option(help="Short for --config preset=NAME.")] = None,
    config: o.Config = None,
    jobs: Annotated[bool, typer.Option(help="List every job that has to run, and why.")] = False,
    measure: Annotated[
        bool, typer.Option(help="Benchmark this device, and give the hours.")
    ] = False,
) -> None:
    """Show the jobs, downloads, disk and compute that a preset still needs."""
    from pointshift.pipeline import needs, yaml_text
    from pointshift.pipeline.plan import make_plan
    from pointshift.pipeline.settings import PARAMS, load_settings

    overrides = yaml_text.assignments([*(config or []), *(more or [])])
    made = make_plan(load_settings(PARAMS, overrides | ({"preset": preset} if preset else {})))
    pending = made.pending()
    print(f"Preset {made.settings['preset']}: {made.settings['about']}\n")
    _jobs(made, jobs)
    for job in (job for job in pending if job.rule == "download"):
        print(f"Download: {job.target.name}, {needs.download_bytes(job) / needs.GB:.2f} GB")
    for folder, size in needs.disk_bytes(made).items():
        print(f"Disk: about {size / needs.GB:.2f} GB in {folder}")
    if pending:
        _compute(made, measure)
    for problem in needs.missing(made):
        print(f"Missing. {problem}")


def _jobs(made: "Plan", every: bool) -> None:
    from pointshift.pipeline.staleness import NEW, reasons

    pending = made.pending()
    planned, left = (Counter(job.rule for job in each) for each in (made.needed(), pending))
    print(f"{'rule':<12}{'jobs':>6}{'to run':>8}")
    for rule, count in planned.items():
        print(f"{rule:<12}{count:>6}{left[rule]:>8}")
    why = reasons(pending)
    shown = [job for job in pending if every or why[job.output] != NEW]
    print()
    for job in shown:
        print(f"{job.name}: {why[job.output]}")
    if len(shown) < len(pending):
        print(f"{len(pending) - len(shown)} jobs have not run yet; --jobs lists them.")
    print("" if pending else "Everything is up to date.")


def _compute(made: "Plan", measure: bool) -> None:
    from pointshift.pipeline import needs

    jobs = [job for job in made.pending() if job.task in ("train", "evaluate")]
    loads = {job.output: needs.workload(made, job) for job in jobs}
    known = [(job, load) for job in jobs if (load := loads[job.output])]
    trained = sum(load for job, load in known if job.task == "train")
    runs = [(job, load) for job, load in known if job.task == "evaluate"]
    print(
        f"Compute: {trained:,} training clouds, {sum(load for _, load in runs):,} predictions and "
        f"{sum(needs.gradient_steps(*each) for each in runs):,} adaptation steps"
    )
    if len(known) < len(jobs):
        print(f"That leaves out {len(jobs) - len(known)} jobs: give their dataset its `sizes`.")
    if not measure:
        print("Time: --measure turns that into hours on this device.")
        return
    from pointshift.cli.estimate import Estimator

    estimator, seconds = Estimator(made), Counter[str]()
    for job, load in known:
        name = job.settings.get("method", "training")
        seconds[name] += round(load * estimator.seconds_a_cloud(job))
    print(f"Time on {estimator.name}, one job after another, without data preparation:")
    for name, total in [*seconds.most_common(), ("in all", seconds.total())]:
        print(f"  {name:<24}{duration(total):>10}")
