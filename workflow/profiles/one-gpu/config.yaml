# One machine with one GPU. A training has it whole; evaluations share it, two at a time.
cores: all
keep-going: true
resources:
  gpu_percent: 100
set-resources:
  evaluate:
    gpu_percent: 50
