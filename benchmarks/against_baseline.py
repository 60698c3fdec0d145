"""Time the package against the plain baseline, at full size and in one run.

    python benchmarks/against_baseline.py [--device cuda] [--rounds 5]

The two sides take turns. Our commands tell the allocator to keep freed memory, which plain code
does not, so the baseline runs in a process of its own. It is also timed in ours, to show that part.
"""

import argparse
import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from baseline import Baseline

import pointshift as ps
from pointshift.cli.process import keep_freed_memory
from pointshift.evaluation import timing, workloads
from pointshift.evaluation.loop import device_name
from pointshift.network.config import Architecture
from pointshift.network.devices import arithmetic, choose_device
from pointshift.training.recipe import Recipe

NOMINAL_FLOP = 186e9  # of a mate-online cloud, with its patches embedded once
CLOUD, STEP, VISIBLE = "mate-online, one cloud", "joint step, batch 32", "the same, embed: visible"
PREDICTION = "prediction, batch 32"


@functools.cache
def works(ours: bool, device: torch.device, precision: str) -> dict[str, timing.Work]:
    size = Architecture()
    model, clouds = workloads.untrained(size).to(device), workloads.sample_clouds(32, size.points)
    points, labels = torch.from_numpy(clouds).to(device), torch.arange(32, device=device)
    same = arithmetic(device, precision)
    if not ours:
        plain, learner = Baseline(model), Baseline(model)
        return {
            CLOUD: same(lambda: plain.mate(points[0])),
            STEP: same(lambda: learner.train_joint(points, labels)),
            PREDICTION: same(lambda: plain.predict(points)),
        }

    def adapting(method: str, count: int = 32) -> timing.Work:
        adapter = ps.adapt(model, method, device=device, precision=precision)
        return lambda: adapter(clouds[:count])

    def training(embed: str) -> timing.Work:
        recipe = Recipe("joint", embed=embed, precision=precision)
        return workloads.training_step(size, recipe, 32, device)

    return {
        "product": same(timing.product(device)[0]),
        CLOUD: adapting("mate-online", 1),
        STEP: training("all"),
        VISIBLE: training("visible"),
        PREDICTION: adapting("source"),
    } | {method: adapting(method) for method in ("batch-norm", "ln-tta", "restore")}


def run_there(name: str, device: torch.device, precision: str) -> None:
    timing.seconds(works(False, device, precision)[name], device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--precision", default="tf32")
    given = parser.parse_args()
    keep_freed_memory()
    setting = device, _ = choose_device(given.device), given.precision

    ours = works(True, *setting)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as elsewhere:
        every = {("ours", name): work for name, work in ours.items()}
        for name, work in works(False, *setting).items():
            every["kept", name] = work
            every["plain", name] = lambda n=name: elsewhere.submit(run_there, n, *setting).result()
        taken = timing.interleaved(every, device, given.rounds, at_least=1.5)

    rate, cloud = timing.product(device)[1] / taken["ours", "product"], taken["ours", CLOUD]
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, {rate / 1e9:.0f} GFLOP/s\n")
    print(f"{'seconds':<26}{'ours':>8}{'baseline':>16}{'with our allocator':>22}")
    for name in (CLOUD, STEP, VISIBLE, PREDICTION):
        mine = taken["ours", name]
        plain, kept = (taken[side, STEP if name == VISIBLE else name] for side in ("plain", "kept"))
        others = f"{plain:>9.3g}{plain / mine:>6.2f}×{kept:>15.3g}{kept / mine:>6.2f}×"
        print(f"{name:<26}{mine:>8.3g}{others}")
    print(
        f"\nmate-online: {NOMINAL_FLOP / cloud / rate:.1%} of the matrix rate, counting 186 GFLOP"
    )
    if done := workloads.flop(ours[CLOUD]):  # A CUDA graph hides its arithmetic from the counter.
        print(f"             {done / cloud / rate:.1%}, counting the {done / 1e9:.0f} that it does")
    for name, other in (("ln-tta", "batch-norm"), ("restore", PREDICTION)):
        print(
            f"{name} takes {taken['ours', name] / taken['ours', other]:.3f} of the time of {other}"
        )


if __name__ == "__main__":
    main()
