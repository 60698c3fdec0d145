"""`examples/make_scans.py` of version 0.1 imports this."""

from pointshift.formats.write import write_cloud

__all__ = ["write_cloud"]
