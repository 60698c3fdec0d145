# What the jobs need on an NVIDIA GPU. pip's torch for Linux brings CUDA and Triton with it.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - gcc   # Triton compiles a launcher in C.
  - pip
  - pip:
      - torch==2.13.0
      - charset-normalizer==3.5.3
      - embreex==4.4.0.post1; sys_platform != "linux" or platform_machine != "aarch64"
      - filelock==4.7.0
      - h5py==3.16.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - psutil==7.2.2
      - pydantic==2.14.4
      - python-neo-lzf==0.3.5
      - PyYAML==6.0.5
      - requests==2.34.2
      - rich==15.0.0
      - safetensors==0.8.0
      - scipy==1.17.1
      - tabulate==0.10.0
      - tqdm==4.70.2
      - typer==0.29.5
      - urllib3==2.8.1
