# Rebuild MATE and LN-TTA. params.yaml has the settings, and docs/workflow.md the design.
#
# Every output under store/ ends in a key: a hash of its job's settings, code and inputs. `pipeline`
# turns the settings into those keys, and tells each rule, by the key, its job's inputs and
# resources. A changed setting gives a new name, so a file that exists is never stale.

from snakemake.utils import min_version

from pointshift.pipeline.snakefile import Pipeline

min_version("9.27")

pipeline = Pipeline(workflow, config)


report: "workflow/report/workflow.rst"


wildcard_constraints:
    key="[0-9a-f]{16}",
    dataset="[^/]+",
    study="[^/]+",
    split="test|validation",


rule all:
    """Every experiment of the preset, and its report in results/."""
    input:
        pipeline.everything,


include: "workflow/rules/data.smk"
include: "workflow/rules/networks.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/papers.smk"


onstart:
    pipeline.start()


onsuccess:
    pipeline.finish(succeeded=True)


onerror:
    pipeline.finish(succeeded=False)
