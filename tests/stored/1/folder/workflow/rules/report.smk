rule illustrate:
    """Compute what the gallery and the marginals draw."""
    input:
        flow.inputs("illustrate"),
    output:
        flow.output("illustrate"),
    log:
        "work/logs/illustrate/{job}.log",
    priority: flow.priority("illustrate")
    conda:
        "../../envs/cpu.yaml"
    threads: flow.resource("illustrate", "threads")
    resources:
        mem_mb=flow.resource("illustrate", "mem_mb"),
        runtime=flow.resource("illustrate", "runtime"),
        gpu_percent=0,
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"


rule report:
    """Make the tables, the figures and the page from the runs."""
    input:
        flow.inputs("report"),
    output:
        report(
            directory(flow.output("report")),
            htmlindex="report.html",
            caption="../report/results.rst",
        ),
    log:
        "work/logs/report/{job}.log",
    priority: flow.priority("report")
    conda:
        "../../envs/cpu.yaml"
    threads: flow.resource("report", "threads")
    resources:
        mem_mb=flow.resource("report", "mem_mb"),
        runtime=flow.resource("report", "runtime"),
        gpu_percent=0,
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"


rule results:
    """Copy the keyed report to results/<preset>/."""
    input:
        ancient(flow.report or []),
    output:
        temp(touch("work/published/{token}")),
    log:
        "work/logs/results/{token}.log",
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
        gpu_percent=0,
    params:
        pointshift=flow.command,
        results=flow.results,
    shell:
        "{params.pointshift} publish {input:q} {params.results:q} 2>{log:q}"
