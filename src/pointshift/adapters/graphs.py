"""Running a step as a CUDA graph, once it has agreed with the plain step."""

from collections.abc import Callable

import torch
from torch import Tensor

from pointshift.errors import notice
from pointshift.network.devices import seeded

Step = Callable[..., Tensor]
TOLERANCE = 0.05  # Atomic additions and bf16 keep even two plain steps from agreeing closely.


def capture(step: Step, inputs: tuple[Tensor, ...]) -> Step:
    static = [each.clone() for each in inputs]
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # Libraries make their workspaces on first use.
        for _ in range(3):
            step(*static)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = step(*static)

    def replay(*inputs: Tensor) -> Tensor:
        for place, value in zip(static, inputs, strict=True):
            place.copy_(value)
        graph.replay()
        return output.clone()

    return replay


def checked(
    step: Step,
    inputs: tuple[Tensor, ...],
    moving: list[Tensor],
    accelerate: Callable[[Step, tuple[Tensor, ...]], Step] = capture,
) -> Step:
    """The accelerated step, if its output and its changes to `moving` are the plain step's."""
    device, before = inputs[0].device, [each.clone() for each in moving]

    def put_back() -> None:
        for tensor, value in zip(moving, before, strict=True):
            tensor.copy_(value)

    def effect(candidate: Step) -> list[Tensor]:
        put_back()
        with seeded(device, 0):
            output = candidate(*inputs).float().flatten()
        changes = [(now - then).norm() for now, then in zip(moving, before, strict=True)]
        return [output, torch.stack(changes)] if changes else [output]

    expected = effect(step)
    try:
        with seeded(device, 0):
            fast = accelerate(step, inputs)
        pairs = zip(effect(fast), expected, strict=True)
        if all((found - wanted).norm() <= TOLERANCE * wanted.norm() for found, wanted in pairs):
            return fast
        reason = "disagrees with the plain step"
    except RuntimeError as error:
        reason = f"failed ({error})"
    finally:
        put_back()
    notice(f"The CUDA graph {reason}. Using the plain step, which is slower.")
    return step


def graphed(step: Step, moving: list[Tensor]) -> Step:
    """`step`, as a graph for each shape of input on a GPU. `moving` is all that it changes."""
    known: dict[tuple[torch.Size, ...], Step] = {}

    def run(*inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return step(*inputs)
        shapes = tuple(each.shape for each in inputs)
        if shapes not in known:
            known[shapes] = checked(step, inputs, moving)
        return known[shapes](*inputs)

    return run
