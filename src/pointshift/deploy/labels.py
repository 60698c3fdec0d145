"""The classes of some of the user's scans: from their folders, or from a CSV."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from pointshift.errors import PointshiftError, notice, unknown
from pointshift.files import decoded
from pointshift.formats.folders import listed

FILE_TITLES = ("file", "filename", "path", "scan", "name")
CLASS_TITLES = ("class", "label", "category")
MOST_BYTES = 50_000_000


def from_folders(names: Sequence[str], roots: Sequence[Path], classes: list[str]) -> dict[int, int]:
    """A scan's place in `names` → its class, where a folder that it lies in has a class's name."""
    found, others = {}, set()
    for place, path in enumerate(map(Path, names)):
        root = next((each for each in roots if each in path.parents), path.parent)
        folders = [*path.parent.relative_to(root).parts[::-1], root.resolve().name]
        numbers = [n for each in folders if (n := _number(each, classes)) is not None]
        if numbers:
            found[place] = numbers[0]
        elif path.parent != root:
            others.add(str(path.parent))
    if others:
        notice(
            f"The scans in {listed(sorted(others))} count as unlabelled: the checkpoint has no "
            f"class of that name. Its classes are {listed(classes, 8)}."
        )
    return found


def from_table(path: Path, names: Sequence[str], classes: list[str]) -> dict[int, int]:
    """The same from rows of a file and its class. A file goes by any unique end of its path."""
    ends = defaultdict(set)
    for place, name in enumerate(names):
        parts = Path(os.path.normpath(Path(name).absolute())).parts
        for last in {parts[-1], Path(name).stem}:
            for start in range(len(parts)):
                ends[PurePosixPath(*parts[start:-1], last)].add(place)
    found, strangers = dict[int, int](), []
    for line, file, label in _rows(path, classes):
        where, end = f"{path}, line {line}", PurePosixPath(file.replace("\\", "/"))
        places = ends.get(PurePosixPath(*(each for each in end.parts if each != "..")), set())
        if (number := _number(label, classes)) is None:
            raise PointshiftError(f"{where}: {unknown('class', label, classes)}")
        if len(places) > 1:
            twins = listed([names[each] for each in sorted(places)], 2)
            raise PointshiftError(f"{where}: {file} could be {twins}. Give more of its path.")
        if not places:
            strangers.append(file)
        elif found.setdefault(min(places), number) != number:
            raise PointshiftError(f"{where}: {file} already has another class. Keep one of them.")
    if not found:
        raise PointshiftError(f"{path}: labels none of the scans. Give rows of a file and a class.")
    if strangers:
        notice(f"{path}: {listed(strangers)} are not among the scans, so their labels go unused.")
    return found


def _rows(path: Path, classes: list[str]) -> list[tuple[int, str, str]]:
    if path.stat().st_size > MOST_BYTES:
        raise PointshiftError(
            f"{path}: is over {MOST_BYTES // 10**6} MB. List only labelled scans."
        )
    text = decoded(path.read_bytes())
    try:
        reader = csv.reader(io.StringIO(text, None), delimiter=max(",;\t", key=text.count))
        rows = [(reader.line_num, [each.strip().removeprefix("'") for each in r]) for r in reader]
    except csv.Error as error:
        raise PointshiftError(f"{path}: is not a CSV table ({error}). Save it as one.") from None
    rows = [(line, cells) for line, cells in rows if any(cells)]
    for place, (_, cells) in enumerate(rows):  # A title may stand above the header.
        if all({each.lower() for each in cells} & {*t} for t in (FILE_TITLES, CLASS_TITLES)):
            rows = rows[place:]
            break
    titles = [each.lower() for each in rows[0][1]] if rows else []
    if len(both := [each for each in titles if each in CLASS_TITLES]) > 1:
        raise PointshiftError(
            f"{path}: has the columns {listed(both)}. Keep only the true classes."
        )
    if "confidence" in titles:
        notice(
            f"{path}: looks like predictions. Unless you have corrected them, they are no labels."
        )
    file, label = (
        next((titles.index(each) for each in known if each in titles), usual)
        for known, usual in ((FILE_TITLES, 0), (CLASS_TITLES, 1))
    )
    if set(titles) & {*FILE_TITLES, *CLASS_TITLES} - set(classes):
        rows = rows[1:]
    whole = ((line, cells) for line, cells in rows if len(cells) > max(file, label))
    return [(line, cells[file], cells[label]) for line, cells in whole if cells[label]]


def _number(name: str, classes: list[str]) -> int | None:
    alike = [i for i, each in enumerate(classes) if each.casefold() == name.casefold()]
    return classes.index(name) if name in classes else alike[0] if len(alike) == 1 else None
