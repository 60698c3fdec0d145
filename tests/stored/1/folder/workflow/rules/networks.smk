rule train:
    """Train a checkpoint, or convert released weights."""
    input:
        flow.inputs("train"),
    output:
        flow.output("train"),
    log:
        "work/logs/train/{job}.log",
    priority: flow.priority("train")
    conda:
        flow.environment("train")
    threads: flow.resource("train", "threads")
    resources:
        mem_mb=flow.resource("train", "mem_mb"),
        runtime=flow.resource("train", "runtime"),
        gpu_percent=flow.resource("train", "gpu_percent"),
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"


rule evaluate:
    """Run one method over corrupted sets, and keep every cloud's logits."""
    input:
        flow.inputs("evaluate"),
    output:
        flow.output("evaluate"),
    log:
        "work/logs/evaluate/{job}.log",
    priority: flow.priority("evaluate")
    conda:
        flow.environment("evaluate")
    threads: flow.resource("evaluate", "threads")
    resources:
        mem_mb=flow.resource("evaluate", "mem_mb"),
        runtime=flow.resource("evaluate", "runtime"),
        gpu_percent=flow.resource("evaluate", "gpu_percent"),
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"


rule measure:
    """Time an experiment's methods, with the device to itself."""
    input:
        flow.inputs("measure"),
    output:
        flow.output("measure"),
    log:
        "work/logs/measure/{job}.log",
    priority: flow.priority("measure")
    conda:
        flow.environment("measure")
    threads: flow.resource("measure", "threads")
    resources:
        mem_mb=flow.resource("measure", "mem_mb"),
        runtime=flow.resource("measure", "runtime"),
        gpu_percent=flow.resource("measure", "gpu_percent"),
    params:
        pointshift=flow.command,
    shell:
        "{params.pointshift} job {output:q} {log:q} {resources.gpu_percent}"
