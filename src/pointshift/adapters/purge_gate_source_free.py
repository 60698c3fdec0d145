"""Purge-Gate with no source data: the class token's query stands in for the source's patches."""

from torch import Tensor
from torch.nn.functional import cosine_similarity

from pointshift.adapters.purge_gate import PurgeGate


class SourceFreePurgeGate(PurgeGate):
    def score(self, u: Tensor) -> Tensor:
        model, first = self.model, self.model.encoder.blocks[0]
        of_query, of_key, _ = first.qkv.weight.chunk(3)
        query = first.norm1(model.class_token + model.class_position) @ of_query.T
        return 1 - cosine_similarity(query, first.norm1(u) @ of_key.T, dim=-1)
