"""Time the package against the plain baseline, at full size and in one run.

    python benchmarks/against_baseline.py [--device cuda] [--rounds 5]

Both sides get the same allocator settings and the same precision.
"""

import argparse

import torch
from baseline import Baseline

import pointshift as ps
from pointshift.cli.process import keep_freed_memory
from pointshift.evaluation import benchmark, timing
from pointshift.evaluation.loop import device_name
from pointshift.network.config import Architecture
from pointshift.network.devices import arithmetic, choose_device
from pointshift.training.recipe import Recipe

NOMINAL_FLOP = 186e9  # of a mate-online cloud, with its patches embedded once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--precision", default="tf32")
    given = parser.parse_args()
    keep_freed_memory()

    size, device = Architecture(), choose_device(given.device)
    model, clouds = benchmark.untrained(size).to(device), benchmark.sample_clouds(32, size.points)
    points, labels = torch.from_numpy(clouds).to(device), torch.arange(32, device=device)
    plain, learner = Baseline(model), Baseline(model)
    same = arithmetic(device, given.precision)
    multiply, product_flop = timing.product(device)

    def ours(method: str, count: int) -> timing.Work:
        adapter = ps.adapt(model, method, device=device, precision=given.precision)
        return lambda: adapter(clouds[:count])

    def training(embed: str) -> timing.Work:
        recipe = Recipe("joint", embed=embed, precision=given.precision)
        return benchmark.training_step(size, recipe, 32, device)

    works = {
        "plain cloud": same(lambda: plain.mate(points[0])),
        "mate-online, one cloud": ours("mate-online", 1),
        "product": same(multiply),
        "plain step": same(lambda: learner.train_joint(points, labels)),
        "joint step, batch 32": training("all"),
        "the same, embed: visible": training("visible"),
        "plain prediction": same(lambda: plain.predict(points)),
        "prediction, batch 32": ours("source", 32),
        "batch-norm": ours("batch-norm", 32),
        "ln-tta": ours("ln-tta", 32),
        "restore": ours("restore", 32),
    }
    taken = timing.interleaved(works, device, given.rounds, at_least=2)
    rate, cloud = product_flop / taken["product"], taken["mate-online, one cloud"]

    print(f"{device_name(device)}, {torch.get_num_threads()} threads, {rate / 1e9:.0f} GFLOP/s\n")
    print(f"{'':<26}{'baseline':>10}{'ours':>10}{'faster':>8}")
    for name, reference in (
        ("mate-online, one cloud", "plain cloud"),
        ("joint step, batch 32", "plain step"),
        ("the same, embed: visible", "plain step"),
        ("prediction, batch 32", "plain prediction"),
    ):
        theirs, mine = taken[reference], taken[name]
        print(f"{name:<26}{theirs:>9.4g}s{mine:>9.4g}s{theirs / mine:>7.2f}×")
    done = benchmark.flop(works["mate-online, one cloud"])
    print(
        f"\nmate-online: {NOMINAL_FLOP / cloud / rate:.0%} of the matrix rate, counting 186 GFLOP"
    )
    if done:  # A CUDA graph hides its arithmetic from the counter.
        print(f"             {done / cloud / rate:.0%}, counting the {done / 1e9:.0f} that it does")
    print(f"ln-tta takes {taken['ln-tta'] / taken['batch-norm']:.3f} of batch-norm's time")
    print(f"restore takes {taken['restore'] / taken['prediction, batch 32']:.2f} of a prediction's")


if __name__ == "__main__":
    main()
