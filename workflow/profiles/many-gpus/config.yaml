# One machine with several GPUs. The workflow counts them; CUDA_VISIBLE_DEVICES narrows the choice.
# Each job has one to itself. Lower a rule's gpu_percent to have its jobs share.
cores: all
keep-going: true
set-resources:
  train:
    gpu_percent: 100
  evaluate:
    gpu_percent: 100
