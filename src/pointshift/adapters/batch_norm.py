"""AdaBN: normalise with the statistics of the test batch, and change nothing else."""

from pointshift.adapters.cautions import of_statistics
from pointshift.adapters.plain import Plain
from pointshift.network.norms import batch_norms, use_batch_statistics


class BatchStatistics(Plain):
    def setup(self) -> None:
        of_statistics(batch_norms(self.model))
        use_batch_statistics(self.model)
