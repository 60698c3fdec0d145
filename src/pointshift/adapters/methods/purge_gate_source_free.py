"""Purge-Gate with no source data: the class token's query stands in for the source's patches."""

from torch import Tensor
from torch.nn.functional import cosine_similarity

from pointshift.adapters.methods.purge_gate import PurgeGate


class SourceFreePurgeGate(PurgeGate):
    def score(self, u: Tensor) -> Tensor:
        query, keys = self.backbone.query_and_keys(u)
        return 1 - cosine_similarity(query, keys, dim=-1)
