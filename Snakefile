# Rebuild MATE and LN-TTA. params.yaml has the settings, and docs/workflow.md the design.

from snakemake.utils import min_version

from pointshift.pipeline.flow import Flow

min_version("9.27")

flow = Flow(workflow, config)


report: "workflow/report/workflow.rst"


localrules:
    all,
    download,
    results,


rule all:
    input:
        flow.targets,


include: "workflow/rules/data.smk"
include: "workflow/rules/networks.smk"
include: "workflow/rules/report.smk"


onstart:
    flow.start()


onsuccess:
    flow.finish(succeeded=True)


onerror:
    flow.finish(succeeded=False)
