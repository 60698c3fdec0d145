"""AdaBN: normalise with the statistics of the test batch, and change nothing else."""

from pointshift.adapters.methods.learning import mention_no_batch_norm
from pointshift.adapters.methods.plain import Plain
from pointshift.network.norms import use_batch_statistics


class AdaBN(Plain):
    def setup(self) -> None:
        mention_no_batch_norm(self.model)
        use_batch_statistics(self.model)
