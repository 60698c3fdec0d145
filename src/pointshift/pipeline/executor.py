"""Where Snakemake's `workflow` runs its jobs, and how many of them fit there."""

from typing import Any

from pointshift import machine


def on_cluster(workflow: Any) -> bool:
    plugin = workflow.executor_plugin
    return bool(plugin and plugin.common_settings.non_local_exec)


def under_conda(workflow: Any) -> bool:
    return any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)


def fit_machine(workflow: Any) -> None:
    limits = {"gpu_percent": 100 * len(machine.gpus())}
    if on_cluster(workflow):
        # `--cores all` counts the submitting host's, which says nothing of the nodes.
        if most := workflow.resource_settings.max_threads:
            workflow.register_resource("_cores", most)
    else:
        limits["mem_mb"] = machine.memory_limit() or 0
        cores, asked = machine.core_limit(), workflow.resource_settings.cores
        if cores and asked and cores < asked:
            workflow.register_resource("_cores", cores)
    for name, limit in limits.items():
        if limit and name not in workflow.global_resources:
            workflow.register_resource(name, limit)
