"""Making an adapter from a method's name."""

from typing import Any

from torch import nn

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.catalogue import declare, find_method, registered, resolve_options
from pointshift.adapters.declarations import SOURCE_DATA, TRAINING_SET
from pointshift.adapters.training_set import TrainingSet
from pointshift.errors import PointshiftError
from pointshift.network.backbone import Backbone
from pointshift.network.config import OFFERS
from pointshift.network.wrapped import as_backbone
from pointshift.plugins import find_in, subclass_of


def adapt(
    model: nn.Module, method: str = "source", *, training_set: Any = None, **options: Any
) -> Adapter:
    """An adapter for a copy of `model`, which itself is never changed.

    Options that are not given come from the checkpoint, or else are the method's defaults.
    `training_set` is (clouds, labels), for the methods that need it.
    """
    declared, backbone = find_method(method), as_backbone(model)
    if isinstance(model, Backbone) and not backbone.architecture.classes:
        raise PointshiftError(
            f"this checkpoint ({backbone.card.origin}) has no classifier, so it can only start a "
            "training: `pointshift train --start`."
        )
    if declared.requires not in backbone.architecture.offers:
        raise PointshiftError(
            f"{method} needs {OFFERS[declared.requires]}, and this network lacks that "
            f"({backbone.card.origin}). Use a method that takes any network, such as tent."
        )
    if TRAINING_SET in declared.needs and training_set is None:
        raise PointshiftError(
            f"{method} needs clean training clouds. Pass `training_set=(clouds, labels)`, or "
            "--training-set to `pointshift predict`."
        )
    studies = training_set is not None and {SOURCE_DATA, TRAINING_SET} & set(declared.needs)
    chosen = resolve_options(method, declared, backbone.card.options.get(method, {}), options)
    studied = [TrainingSet(*training_set)] if studies else []
    adapter = adapter_class(declared.module)(model, chosen, *studied)
    adapter._method_name = method
    return adapter


def register(name: str, adapter: type[Adapter] | str | None = None, **declaration: Any) -> Any:
    """Add a method, given its class or its module. With neither, this decorates a class.

    The declaration may give `objective`, `options` (with their defaults), `needs`, `requires` and
    `independent`.
    """
    if adapter is None:
        return lambda kind: register(name, kind, **declaration)
    registered[name] = declare(name, adapter, **declaration)
    return adapter


def adapter_class(source: Any) -> type[Adapter]:
    if isinstance(source, type):
        return source
    return find_in(source, "subclasses of pointshift.Adapter", subclass_of(Adapter))
