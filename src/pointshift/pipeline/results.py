"""results/<preset>/: a copy of the keyed report, under names that stay."""

import shutil
from pathlib import Path

from pointshift.files import atomic, checksum, files_under


def is_current(report: Path, results: Path) -> bool:
    """By their bytes: a stamp would go stale when git or DVC changes the files."""

    def contents(folder: Path) -> dict[Path, str]:
        return {file.relative_to(folder): checksum(file) for file in files_under(folder)}

    if not (report.is_dir() and results.is_dir()) or _strays(report, results):
        return False
    return contents(report).items() <= contents(results).items()


def _strays(report: Path, results: Path) -> list[Path]:
    """Tables and figures of an earlier report."""
    made = [file for name in ("tables", "figures") for file in (results / name).glob("*")]
    return [file for file in made if not (report / file.relative_to(results)).exists()]


def publish(report: Path, results: Path) -> None:
    """Other files that the user keeps in `results` stay."""
    for stray in _strays(report, results):
        stray.unlink()
    for file in files_under(report):
        with atomic(results / file.relative_to(report)) as partial:
            shutil.copyfile(file, partial)
