"""Fetch a source into the cache."""

from pointshift.datasets.download import download
from pointshift.pipeline.orders import Download
from pointshift.tasks.workplace import Workplace


def run(order: Download, place: Workplace) -> None:
    download(order.mirrors, place.target, ask=order.ask)
