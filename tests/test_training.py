from dataclasses import replace

import numpy as np
import pytest
import torch
from support import TINY

import pointshift as ps
from pointshift.datasets.store import CloudSet
from pointshift.evaluation.workloads import sample_clouds
from pointshift.network.building import build
from pointshift.network.config import Architecture
from pointshift.network.optimiser import AdamW
from pointshift.training.feed import Feed
from pointshift.training.loop import train
from pointshift.training.objectives import OBJECTIVES, architecture_for
from pointshift.training.recipe import Recipe
from pointshift.training.steps import take_step

QUICK = Recipe(epochs=8, warmup_epochs=1, lr=1e-2, batch_size=14, mask_ratio=0.5, augment=False)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_loss_falls(clean, objective):
    history = train(
        CloudSet(clean, "train"), TINY, replace(QUICK, objective=objective)
    ).card.history
    assert len(history) == 8
    assert sum(history[-1].values()) < 0.9 * sum(history[0].values())


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_step_at_full_size(objective):
    recipe = Recipe(objective)
    model = build(architecture_for(recipe, Architecture(), 40)).train()
    optimiser = AdamW(model.named_parameters(), 1e-3)
    terms = take_step(
        model, optimiser, torch.from_numpy(sample_clouds(2, 1024)), torch.arange(2), recipe
    )
    assert all(0 < each < 10 for each in terms.values())
    assert all(optimiser.state[f"step.{name}"] == 1 for name in optimiser.parameters)


def test_the_seed_decides(clean):
    def weights(seed):
        recipe = replace(
            QUICK, objective="joint", epochs=2, augment=True, embed="visible", seed=seed
        )
        return train(CloudSet(clean, "train"), TINY, recipe, device="cpu").embed.first.weight

    assert torch.equal(weights(0), weights(0)) and not torch.equal(weights(0), weights(1))


def test_the_trained_network_classifies(clean, checkpoint):
    test, model = CloudSet(clean, "test"), ps.load(checkpoint)
    assert (
        ps.adapt(model)([test[i] for i in range(40)]).argmax(1).numpy() == test.labels
    ).mean() > 0.8
    assert (model.card.classes, model.card.radius) == (test.classes, 1)


def test_the_schedule():
    rates = [Recipe().rate(epoch) for epoch in (0, 5, 10, 155, 300)]
    assert rates == pytest.approx([1e-6, 5.005e-4, 1e-3, 5.005e-4, 1e-6])


def test_each_step_draws_1024_of_1200_points(clean):
    feed, rng = Feed(CloudSet(clean, "validation"), 1024), np.random.default_rng(0)
    draws = feed.batch(np.zeros(20, int), rng).numpy()
    assert len(np.unique(draws[0], axis=0)) == 1024
    assert len(np.unique(draws.reshape(-1, 3), axis=0)) == 1200


def test_a_loss_that_turns_nan(clean):
    with pytest.raises(ps.PointshiftError, match=r"the loss became NaN .* Lower `lr`"):
        train(CloudSet(clean, "train"), TINY, replace(QUICK, lr=1e30))
