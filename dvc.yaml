# One stage: Snakemake owns the graph, and DVC stores what it makes. See docs/workflow.md.
stages:
  pointshift:
    cmd: snakemake --cores all
    # Only Snakemake knows what is stale, so DVC always asks it.
    always_changed: true
    params:
      - params.yaml:
    outs:
      - store:
          persist: true
      - results:
          persist: true
metrics:
  - results/${preset}/metrics.json
plots:
  - accuracy:
      template: bar_horizontal
      title: Mean accuracy over the corruptions (%)
      x: accuracy
      y:
        results/${preset}/means.csv: run
