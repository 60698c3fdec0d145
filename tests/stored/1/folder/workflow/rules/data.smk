rule download:
    """Fetch a source into the cache that all checkouts share."""
    output:
        flow.output("download"),
    log:
        "work/logs/download/{job}.log",
    priority: flow.priority("download")
    conda:
        "../../envs/cpu.yaml"
    threads: flow.resource("download", "threads")
    resources:
        mem_mb=flow.resource("download", "mem_mb"),
        runtime=flow.resource("download", "runtime"),
        gpu_percent=0,
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"


rule prepare:
    """Turn a source into a clean set, and hold out its validation split."""
    input:
        flow.inputs("prepare"),
    output:
        flow.output("prepare"),
    log:
        "work/logs/prepare/{job}.log",
    priority: flow.priority("prepare")
    conda:
        "../../envs/cpu.yaml"
    threads: flow.resource("prepare", "threads")
    resources:
        mem_mb=flow.resource("prepare", "mem_mb"),
        runtime=flow.resource("prepare", "runtime"),
        gpu_percent=0,
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"


rule corrupt:
    """Corrupt a split, or take corrupted sets from published arrays."""
    input:
        flow.inputs("corrupt"),
    output:
        flow.output("corrupt"),
    log:
        "work/logs/corrupt/{job}.log",
    priority: flow.priority("corrupt")
    conda:
        "../../envs/cpu.yaml"
    threads: flow.resource("corrupt", "threads")
    resources:
        mem_mb=flow.resource("corrupt", "mem_mb"),
        runtime=flow.resource("corrupt", "runtime"),
        gpu_percent=0,
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"
