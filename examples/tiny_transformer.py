"""A transformer of one's own. It offers its tokens, so LN-TTA and the purge-gates run on it."""

import torch
from torch import nn


class TinyTransformer(nn.Module):
    token_width = 32  # This says that it has the four methods below.

    def __init__(self, classes):
        super().__init__()
        width = self.token_width
        self.embed, self.position = nn.Linear(3, width), nn.Linear(3, width)
        self.class_token = nn.Parameter(torch.randn(1, 1, width))
        layers = (
            nn.TransformerEncoderLayer(width, 2, 64, 0.0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.blocks, self.last = nn.Sequential(*layers), nn.Linear(width, classes)

    def tokens(self, clouds):
        """(B, n, 3) → each patch's embedding and position: (B, patches, width) twice."""
        centres = clouds[:, :16]
        nearest = torch.cdist(centres, clouds).topk(16, largest=False).indices
        patches = clouds[:, None].take_along_dim(nearest[..., None], 2) - centres[:, :, None]
        return self.embed(patches).amax(2), self.position(centres)

    def encode(self, tokens, positions):
        """Any number of them, or none, after the class token."""
        first = self.class_token.expand(len(tokens), -1, -1)
        return self.blocks(torch.cat([first, tokens + positions], 1))

    def head(self, encoded):
        return self.last(encoded[:, 0])

    def query_and_keys(self, x):
        """Of the first attention. Only purge-gate-source-free asks for these."""
        first = self.blocks[0]
        query, key, _ = first.self_attn.in_proj_weight.chunk(3)
        return first.norm1(self.class_token) @ query.T, first.norm1(x) @ key.T

    def forward(self, clouds):
        return self.head(self.encode(*self.tokens(clouds)))
