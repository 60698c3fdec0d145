"""Pick out one object under each corruption."""

from pointshift.corruptions.names import SCANS, set_name
from pointshift.datasets.corrupted import Damage
from pointshift.datasets.store import CloudSet
from pointshift.evaluation.runs import write_run
from pointshift.evaluation.streams import showcase
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    settings, panels = job.settings, {}
    for corruption, severity in settings["sets"]:
        name = set_name(corruption, severity)
        clouds = CloudSet(job.input(name), name)
        index = showcase(clouds.labels, clouds.classes, settings["showcase"])
        panels[corruption] = {"points": clouds[index]}
    if "prepared" in job.inputs:
        item = CloudSet(job.input("prepared"), settings["split"]).item(index)
        # Only a cloud with no mesh has two frames to be scanned in.
        other = "released" if settings["damage"]["scan_frame"] == "upright" else "upright"
        damage = Damage(**settings["damage"] | {"scan_frame": other})
        for scan, severity in settings["sets"]:
            if scan in SCANS and item.mesh is None:
                panels[f"{scan}, {other}"] = {
                    "points": damage.apply(item, index, scan, severity).points
                }
    about = {"order": list(panels), "class": clouds.classes[clouds.labels[index]]}
    write_run(job.target, about, panels)
