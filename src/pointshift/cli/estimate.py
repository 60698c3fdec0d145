"""How long a plan's jobs take here, from a short run of each kind on an untrained network."""

import json

from pointshift.adapters.registry import adapter_class
from pointshift.evaluation import timing
from pointshift.evaluation.loop import device_name
from pointshift.evaluation.workloads import sample_clouds, sample_set, training_step, untrained
from pointshift.network.config import Size
from pointshift.network.devices import choose_device
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.orders import Call, Evaluate, Options, Train
from pointshift.progress import say
from pointshift.settings.model import Settings

# The options that change what one step costs. Steps and strides are counted, not timed.
COSTLY = ("views", "mask_ratio", "batch_size", "episodic", "update_decoder", "clean")


class Estimator:
    def __init__(self, settings: Settings, jobs: list[Job]) -> None:
        self.settings, self.device = settings, choose_device(settings.device)
        self.networks = {j.key: j.order.architecture for j in jobs if isinstance(j.order, Train)}
        self.name = device_name(self.device)
        # A CPU is as efficient on a few clouds as on many.
        self.most = 8 if self.device.type == "cpu" else 1024
        self._known: dict[str, float] = {}

    def seconds_a_cloud(self, job: Job) -> float:
        order = job.order
        if isinstance(order, Train):
            count = min(order.recipe.batch_size, self.most)
            step = training_step(order.architecture, order.recipe, count, self.device)
            return self._time(job.name, step) / count
        assert isinstance(order, Evaluate)
        usual = self.settings.setup("source", 0, self.settings.datasets[job.dataset]).architecture
        size, options = self.networks.get(order.checkpoint.key, usual), order.method.options
        size = order.method.backbone or size
        steps = options.get("steps", 1) / options.get("stride", 1)
        one = self._adapting(order.method, size, 1)
        if steps == 1:
            return one
        none = self._adapting(order.method, size, 0)
        return none + steps * max(one - none, 0)

    def _adapting(self, method: Call, size: Size, steps: int) -> float:
        options: Options = method.options | {"seed": 0, "device": str(self.device)}
        limits = {
            "steps": steps,
            "stride": 1,
            "batch_size": min(options.get("batch_size", 1), self.most),
        }
        options |= {key: value for key, value in limits.items() if key in options}
        key = json.dumps([method.name, vars(size), steps, *map(options.get, COSTLY)])
        if key not in self._known:
            model, studied = untrained(size, method.objective), [sample_set(size)]
            kind = adapter_class(method.location)
            adapter = kind(model, options, *studied if method.training_set else ())
            adapter.batch_size = min(adapter.batch_size, self.most)
            work, count = timing.feeding(adapter, sample_clouds(8, size.points), single=False)
            self._known[key] = self._time(method.name, work) / count
        return self._known[key]

    def _time(self, name: str, work: timing.Work) -> float:
        say(f"timing {name}")
        return timing.interleaved({name: work}, self.device, rounds=1, at_least=0.2)[name]
