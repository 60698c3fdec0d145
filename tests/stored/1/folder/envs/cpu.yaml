# What the jobs need on a CPU. The workflow brings pointshift's own code along.
# For `surface: poisson`, add open3d under pip; for LAS files, laspy[lazrs].
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - pip
  - pip:
      - embreex==4.4.0.post1
      - h5py==3.16.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - PyYAML==6.0.5
      - rich==15.0.0
      - safetensors==0.8.0
      - scipy==1.17.1
      - typer==0.29.5
