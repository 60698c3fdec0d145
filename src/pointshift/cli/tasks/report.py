"""Make the tables, the figures and the page."""

from pointshift.files import atomic
from pointshift.machine import output_of
from pointshift.pipeline.jobs import Job
from pointshift.report.page import write_report


def run(job: Job) -> None:
    commit = output_of("git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")
    with atomic(job.target) as folder:
        summary = write_report(job.settings, folder, commit, job.hints["checksums"])
    if job.settings["preview"]:
        print(f"\n{summary}\nThe run goes on. So far: {job.target / 'report.html'}\n", flush=True)
