"""The stack of pre-norm blocks that the encoder and the decoder share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self, width: int, heads: int, drop_path: float) -> None:
        super().__init__()
        self.heads, self.drop_path = heads, drop_path
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.proj = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, skip: int = 0, qkv: Tensor | None = None) -> Tensor:
        """(B, T, width) → (B, T − skip, width): the first `skip` tokens are only attended to.

        A caller who has a cheaper way to the queries, keys and values passes them as `qkv`.
        """
        qkv = self.qkv(self.norm1(x)) if qkv is None else qkv
        q, k, v = (each.transpose(1, 2) for each in qkv.unflatten(2, (3, self.heads, -1)).unbind(2))
        if skip:
            x, q = x[:, skip:], q[:, :, skip:]
        attended = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self._add(x, self.proj(attended))
        return self._add(x, self.fc2(F.gelu(self.fc1(self.norm2(x)))))

    def _add(self, x: Tensor, branch: Tensor) -> Tensor:
        if not (self.training and self.drop_path):
            return x + branch
        kept = torch.rand(len(x), 1, 1, device=x.device) >= self.drop_path
        return torch.addcmul(x, branch, kept / (1 - self.drop_path))


class Stack(nn.Module):
    def __init__(self, width: int, depth: int, heads: int, drop_path: float) -> None:
        super().__init__()
        rates = (drop_path * i / max(depth - 1, 1) for i in range(depth))
        self.blocks = nn.ModuleList(Block(width, heads, rate) for rate in rates)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, x: Tensor, positions: Tensor, skip: int = 0, qkv: Tensor | None = None
    ) -> Tensor:
        """(B, T, width) → (B, T − skip, width). `qkv` is for the first block."""
        for block in self.blocks:
            x = block(x + positions, skip if block is self.blocks[-1] else 0, qkv)
            qkv = None
        return self.norm(x)
