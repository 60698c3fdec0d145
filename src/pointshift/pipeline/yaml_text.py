"""YAML as people write it."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from pointshift.errors import PointshiftError


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


# YAML 1.1 reads 5e-5 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def parse(text: str, origin: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f", line {mark.line + 1}" if mark else ""
        raise PointshiftError(
            f"{origin}{where}: {problem}. Mend the YAML there; indent with spaces, not tabs."
        ) from None


def read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise PointshiftError(f"{path}: no such file. Work in a folder made by `pointshift init`.")
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    document = parse(text, path)
    if not isinstance(document, dict):
        raise PointshiftError(f"{path}: holds no settings. Start from `pointshift init`'s copy.")
    return document


def assignments(pairs: list[str]) -> dict[str, Any]:
    """KEY=VALUE arguments. A dotted key reaches into a mapping."""
    result: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise PointshiftError(f"'{pair}' has no value. Write it as KEY=VALUE.")
        *parents, last = key.split(".")
        place = result
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = parse(value, pair)
    return result


def typed(value: Any) -> Any:
    """Snakemake leaves the numbers, booleans and nulls within a `--config` value as text."""
    if isinstance(value, dict):
        return {key: typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [typed(each) for each in value]
    if isinstance(value, str) and re.fullmatch(
        r"(?i)[-+]?[\d.]+(e[-+]?\d+)?|true|false|null", value
    ):
        return parse(value, value)
    return value
