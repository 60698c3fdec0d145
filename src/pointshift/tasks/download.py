"""Fetch a source into the cache."""

from pointshift.datasets.download import download
from pointshift.pipeline.orders import Download
from pointshift.tasks.context import JobContext


def run(order: Download, place: JobContext) -> None:
    download(order.mirrors, place.target, ask=order.ask)
