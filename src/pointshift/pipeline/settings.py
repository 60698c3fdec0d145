"""Reading params.yaml: the preset laid over the top level, checked, with the defaults filled in."""

import functools
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import jsonschema

from pointshift.errors import PointshiftError, check_version, require, unknown
from pointshift.pipeline import folders, yaml_text

Settings = dict[str, Any]
PARAMS = Path("params.yaml")
FORMAT_VERSION = 1
GENERATED = "generated"


def load_settings(path: Path = PARAMS, overrides: Mapping[str, Any] | None = None) -> Settings:
    document, overrides = yaml_text.read(path), dict(overrides or {})
    if isinstance(version := document.get("version"), int):
        check_version(path, version, FORMAT_VERSION)
    if "version" in overrides:  # A whole file came through `--configfile`.
        document, overrides = overrides, {}
    try:
        presets = merged(document.pop("presets", None) or {}, overrides.pop("presets", {}))
        name = overrides.get("preset", document.get("preset"))
        require("preset", name, presets)
        settings = merged(document, presets[name] or {})
        if source := overrides.get("source", settings.get("source")):
            _replace_datasets(settings, str(source), own=document.get("datasets") or {})
        settings = _filled(merged(settings, overrides), _schema())
        _validate(settings)
    except PointshiftError as error:
        raise PointshiftError(f"{path}{' or --config' if overrides else ''}: {error}") from None
    others = (name for preset in presets.values() for name in (preset or {}).get("datasets") or ())
    return settings | {"all_datasets": sorted({*others, *settings["datasets"]})}


def merged(*layers: Any) -> Any:
    """Each layer over the one before it. Mappings merge; anything else is replaced."""
    result = None
    for layer in layers:
        if isinstance(result, dict) and isinstance(layer, Mapping):
            result = result | {key: merged(result.get(key), each) for key, each in layer.items()}
        else:
            result = deepcopy(layer)
    return result


def training_for(settings: Settings, dataset: Settings, objective: str) -> Settings:
    """A training's settings, with its `network` and its `start`. The most specific one wins."""
    base = {key: settings[key] for key in ("precision", "geometry")}
    base |= {"network": settings["network"] | dataset.get("network", {}), "start": None}
    holders = settings["training"], dataset.get("training", {})
    return merged(base, *(each.get(key, {}) for key in ("all", objective) for each in holders))


def _replace_datasets(settings: Settings, source: str, own: Settings) -> None:
    name = Path(source).expanduser().resolve().name.removesuffix(".gz")
    name = Path(name).stem if name.lower().endswith((".zip", ".tar", ".tgz")) else name
    settings.update(datasets={name: {"source": source}} | own, published=False)
    for experiment in settings.get("experiments", {}).values():
        experiment.pop("datasets", None)


@functools.cache
def _schema() -> Settings:
    return yaml_text.read(folders.template() / "workflow/schemas/params.schema.yaml")


def _filled(value: Any, schema: Any) -> Any:
    """`value` with the schema's defaults, and with the slips mended that have only one meaning."""
    if not isinstance(schema, dict):
        return value
    if "$ref" in schema:
        schema = _schema()["$defs"][schema["$ref"].rpartition("/")[2]] | schema
    kind = schema.get("type")
    if value is None and kind in ("array", "object"):  # All its lines are commented out.
        value = [] if kind == "array" else {}
    elif kind == "array" and not isinstance(value, list | dict):
        value = [value]
    elif isinstance(value, float) and value.is_integer() and "integer" in (kind or ()):
        value = int(value)
    if isinstance(value, list):
        return [_filled(each, schema.get("items")) for each in value]
    if isinstance(value, dict):
        known, other = schema.get("properties", {}), schema.get("additionalProperties")
        defaults = {key: each["default"] for key, each in known.items() if "default" in each}
        return {
            key: _filled(each, known.get(key, other)) for key, each in (defaults | value).items()
        }
    return value


def _validate(settings: Settings) -> None:
    errors = jsonschema.Draft202012Validator(_schema()).iter_errors(settings)
    # A misspelt name also makes the right one go missing; report the cause.
    error: Any = min(errors, key=lambda each: each.validator == "required", default=None)
    if error is None:
        return
    where = ".".join(map(str, error.absolute_path))
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        stray = next(key for key in error.instance if key not in known)
        raise unknown(f"setting in {where}" if where else "setting", stray, known)
    if error.validator == "enum":
        raise unknown(f"name or value in {where}", error.instance, error.validator_value)
    raise PointshiftError(f"{where or 'the top level'}: {error.message}. See docs/settings.md.")
