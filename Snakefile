# Rebuild MATE and LN-TTA. params.yaml has the settings, and the rules come with the package.

from pointshift.settings.folders import template


include: template() / "workflow/main.smk"


rule all:
    """Every experiment of the preset, and its report in results/."""
    input:
        pipeline.everything,
