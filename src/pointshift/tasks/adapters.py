"""The adapter that a call stands for."""

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.registry import adapter_class
from pointshift.adapters.training_set import TrainingSet
from pointshift.datasets.store import CloudSet
from pointshift.network.backbone import Backbone
from pointshift.pipeline.orders import Call


def adapter_for(call: Call, model: Backbone, seed: int, device: str) -> Adapter:
    clouds = [CloudSet(call.training_set.path, "train")] if call.training_set else []
    options = call.options | {"seed": seed, "device": device}
    return adapter_class(call.location)(model, options, *(TrainingSet(c, c.labels) for c in clouds))
