"""AdaBN: normalise with the statistics of the test batch, and change nothing else."""

from pointshift.adapters.plain import Plain
from pointshift.network.norms import use_batch_statistics


class BatchStatistics(Plain):
    def setup(self) -> None:
        use_batch_statistics(self.model)
