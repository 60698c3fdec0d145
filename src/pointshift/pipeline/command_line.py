"""Making `snakemake --config` take what `pointshift --config` takes.

Snakemake refuses dotted keys, and keeps only the last of several `--config`, before it reads the
Snakefile. It reads profiles/default/ earlier, so that profile calls `merge_config`.
"""

import json
import os
import sys

from pointshift.settings.yaml_text import assignments

FLAGS = ("--config", "-C")


def split_config(arguments: list[str]) -> tuple[list[list[str]], list[str], list[str]]:
    """The KEY=VALUE pairs of each `--config`, the targets that follow those, and the rest."""
    groups: list[list[str]] = []
    targets, rest, within = list[str](), list[str](), False
    for argument in arguments:
        flag, _, first = argument.partition("=")
        if flag in FLAGS:
            groups.append([first] if first else [])
            within = True
        elif within and not argument.startswith("-"):
            (groups[-1] if "=" in argument else targets).append(argument)
        else:
            rest.append(argument)
            within = False
    return groups, targets, rest


def merged_arguments(arguments: list[str]) -> list[str] | None:
    """With one `--config` that has no dotted key. None if Snakemake takes them as they are."""
    groups, targets, rest = split_config(arguments)
    pairs = [pair for group in groups for pair in group]
    dotted = any("." in pair.partition("=")[0] for pair in pairs)
    if len(groups) < 2 and not dotted and not targets:
        return None
    merged = assignments(pairs).items()
    pairs = [f"{key}={json.dumps(each, default=str, ensure_ascii=False)}" for key, each in merged]
    end = rest.index("--") if "--" in rest else len(rest)
    # Targets go first, where no flag can take them for its values.
    return [*targets, *rest[:end], "--config", *pairs, *rest[end:]]


def merge_config() -> None:
    """Start Snakemake again, in this process, if its arguments need merging."""
    if arguments := merged_arguments(sys.argv[1:]):
        program = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
        os.execv(sys.executable, [sys.executable, *program, *arguments])
