"""The four statements of LN-TTA's supplement, on the LayerNorm that the network uses."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import layer_norm
from torch.testing import assert_close

from pointshift.evaluation.marginals import of_mix

tokens = st.lists(st.floats(-10, 10), min_size=2, max_size=40).map(
    lambda x: torch.tensor(x).double()
)
epsilons = st.floats(1e-5, 1)
laws = st.sampled_from(["normal", "laplace", "logistic", "gumbel"])


def h(x, eps):
    return layer_norm(x, x.shape[-1:], eps=eps)


def batch(law, seed, size, shift, scale):
    return torch.from_numpy(getattr(np.random.default_rng(seed), law)(shift, scale, (size, size)))


@given(tokens, st.floats(-10, 10), st.floats(-10, 10), epsilons)
def test_lemma_1(x, a, b, eps):
    r = x.var(correction=0)
    assert_close(h(x + b, eps), h(x, eps))
    assert_close(h(a * x, eps), h(x, eps) * a * (r + eps).sqrt() / (a * a * r + eps).sqrt())


@given(tokens, epsilons)
def test_proposition_1(x, eps):
    r = x.var(correction=0)
    assert h(x, eps).mean().abs() < 1e-9
    assert_close(h(x, eps).square().mean(), r / (r + eps))


@settings(max_examples=12)
@given(laws, st.integers(0, 99), st.floats(-5, 5), st.floats(0.1, 5))
def test_theorem_1(law, seed, shift, scale):
    errors = []
    for size in (32, 128, 512):
        variance, mean = torch.var_mean(h(batch(law, seed, size, shift, scale), 0), 0, correction=0)
        errors.append(np.array([mean.abs().mean(), (variance - 1).abs().mean()]))
    assert (errors[0] > errors[1]).all() and (errors[1] > errors[2]).all()
    assert (errors[2] < 0.1).all()


@settings(max_examples=12)
@given(laws, st.integers(0, 99), st.floats(0.3, 3), epsilons)
def test_corollary_2(law, seed, scale, eps):
    x = batch(law, seed, 1024, 2, scale)
    gamma, beta = torch.linspace(0.5, 2, 1024).double(), torch.linspace(-3, 3, 1024).double()
    variance, mean = torch.var_mean(layer_norm(x, (1024,), gamma, beta, eps), 0, correction=0)
    assert (mean - beta).abs().mean() < 0.05
    assert (variance / (gamma**2 * x.var() / (x.var() + eps)) - 1).abs().mean() < 0.07


def test_the_drawn_densities_are_standard_after_layer_norm():
    curves = of_mix(512, 128)
    x, step = curves["middles"], 0.25
    assert (curves["after"][0] * step).sum() == pytest.approx(1, abs=0.01)
    assert (curves["after"][0] * x**2 * step).sum() == pytest.approx(1, abs=0.05)
    assert (curves["before"][0] * x**2 * step).sum() > 2
