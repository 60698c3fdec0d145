"""Optimisers whose whole state is a fixed set of tensors.

So they can be reset in place, saved without a pickle and captured in a CUDA graph.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

Parameters = Iterable[tuple[str, nn.Parameter]]
Gradients = dict[str, Tensor]


class Optimiser:
    def __init__(self, parameters: Parameters, lr: float) -> None:
        self.parameters = {name: each.requires_grad_(True) for name, each in parameters}
        self.lr: Any = lr  # A captured step reads a changing rate from a tensor.
        self.state: dict[str, Tensor] = {}

    def step(self, loss: Tensor) -> None:
        """One step down the gradient of `loss`."""
        self.apply(self.gradients(loss))

    def gradients(self, loss: Tensor) -> Gradients:
        """Of the parameters that `loss` depends on."""
        with torch.autocast("cuda", enabled=False):  # Each goes back in the type that it came in.
            found = torch.autograd.grad(loss, list(self.parameters.values()), allow_unused=True)
        return {n: g for n, g in zip(self.parameters, found, strict=True) if g is not None}

    def apply(self, grads: Gradients) -> None:
        raise NotImplementedError


class SGD(Optimiser):
    def __init__(self, parameters: Parameters, lr: float, momentum: float = 0.9) -> None:
        super().__init__(parameters, lr)
        self.momentum = momentum
        self.state = {name: torch.zeros_like(each) for name, each in self.parameters.items()}

    @torch.no_grad()
    def apply(self, grads: Gradients) -> None:
        for name, grad in grads.items():
            velocity = self.state[name].mul_(self.momentum).add_(grad)
            self.parameters[name].sub_(velocity, alpha=self.lr)


class AdamW(Optimiser):
    """The arithmetic is torch's fused kernel."""

    def __init__(self, parameters: Parameters, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, lr)
        self.weight_decay = weight_decay
        for name, parameter in self.parameters.items():
            self.state[f"mean.{name}"] = torch.zeros_like(parameter)
            self.state[f"square.{name}"] = torch.zeros_like(parameter)
            self.state[f"step.{name}"] = torch.zeros((), device=parameter.device)

    def apply(self, grads: Gradients) -> None:
        for decayed in (True, False):
            names = [name for name in grads if self._decays(name) == decayed]
            if not names:
                continue
            # Not through torch.optim, which takes a second to import its compiler.
            steps = [self.state[f"step.{name}"] for name in names]
            torch._foreach_add_(steps, 1)
            with torch.no_grad():
                torch._fused_adamw_(
                    [self.parameters[name] for name in names],
                    [grads[name].contiguous() for name in names],
                    [self.state[f"mean.{name}"] for name in names],
                    [self.state[f"square.{name}"] for name in names],
                    [],
                    steps,
                    lr=self.lr,
                    beta1=0.9,
                    beta2=0.999,
                    weight_decay=self.weight_decay if decayed else 0.0,
                    eps=1e-8,
                    amsgrad=False,
                    maximize=False,
                )

    def _decays(self, name: str) -> bool:
        """Biases, norms and the class and mask tokens do not."""
        return self.parameters[name].ndim > 1 and not name.endswith("token")
