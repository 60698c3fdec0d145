"""AdamW whose whole state is a fixed set of tensors.

So it can be reset in place, saved without a pickle and captured in a CUDA graph. The arithmetic
is torch's fused kernel.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class AdamW:
    def __init__(
        self, parameters: Iterable[tuple[str, nn.Parameter]], lr: float, weight_decay: float = 0.0
    ) -> None:
        self.lr, self.weight_decay = lr, weight_decay
        self.parameters = dict(parameters)
        self.state: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            parameter.requires_grad_(True)
            self.state[f"mean.{name}"] = torch.zeros_like(parameter)
            self.state[f"square.{name}"] = torch.zeros_like(parameter)
            self.state[f"step.{name}"] = torch.zeros((), device=parameter.device)

    def step(self, loss: Tensor) -> None:
        """One step down the gradient of `loss`."""
        found = torch.autograd.grad(loss, list(self.parameters.values()), allow_unused=True)
        grads = {n: g for n, g in zip(self.parameters, found, strict=True) if g is not None}
        for decayed in (True, False):
            names = [name for name in grads if self._decays(name) == decayed]
            if not names:
                continue
            with torch.no_grad():
                adamw(
                    [self.parameters[name] for name in names],
                    [grads[name].contiguous() for name in names],
                    [self.state[f"mean.{name}"] for name in names],
                    [self.state[f"square.{name}"] for name in names],
                    [],
                    [self.state[f"step.{name}"] for name in names],
                    fused=True,
                    capturable=loss.is_cuda,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.999,
                    lr=self.lr,
                    weight_decay=self.weight_decay if decayed else 0.0,
                    eps=1e-8,
                    maximize=False,
                )

    def _decays(self, name: str) -> bool:
        """Biases, norms and the class and mask tokens do not."""
        return self.parameters[name].ndim > 1 and not name.endswith("token")
