"""Whether torch is recording the operations, which it cannot do through numba or Triton."""

import torch


def is_traced() -> bool:
    """As under `torch.export`, `torch.onnx.export`, `torch.compile` and `torch.func`."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
    )
