# One stage: Snakemake owns the graph, and records what it makes in the .dvc files of mirror/ and
# results/. The stage has no outputs, since DVC may delete those. See docs/workflow.md.
stages:
  pointshift:
    cmd: snakemake --cores all
    always_changed: true   # Only Snakemake knows what is stale.
params:
  - params.yaml
# These two are copies from the study that params.yaml names.
metrics:
  - results/metrics.json
plots:
  - accuracy:
      template: bar_horizontal
      title: Mean accuracy over the corruptions (%)
      x: accuracy
      y:
        results/means.csv: run
