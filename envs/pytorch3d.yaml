# The peer for benchmarks/against_pytorch3d.py. This build is too old to share our environment.
channels:
  - conda-forge
dependencies:
  - python=3.9
  - pytorch3d=0.7.4=cpu*
  - numpy<2
