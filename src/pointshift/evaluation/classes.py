"""Which of a network's classes are right for each class of a dataset."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from pointshift.datasets.store import CloudSet
from pointshift.errors import PointshiftError, notice, require
from pointshift.network.weights.class_names import numbers

ClassMap = Mapping[str, Sequence[str]]  # from a class of the test data to those of the network


def places_in(known: list[str], classes: list[str], data: object, guess: bool = False) -> list[int]:
    """Where each of the data's `classes` is among the network's, which must be the same ones.

    They go by name. Where the network has none, or with `guess` the data, they go by their order.
    """
    known = known or numbers(len(classes))  # A bare module does not even know how many.
    ours, theirs = list(map(_plain, known)), list(map(_plain, classes))
    if known == classes:
        return list(range(len(classes)))
    if sorted(ours) == sorted(theirs) == sorted(set(ours)):
        return list(map(ours.index, theirs))
    unnamed = numbers(len(classes))
    if known == unnamed or (guess and len(known) == len(classes) and set(theirs) == set(unnamed)):
        order = sorted(classes, key=int) if all(map(str.isdecimal, classes)) else classes
        return list(map(order.index, classes))
    pairs = zip_longest(classes, known, fillvalue="nothing")
    has, wants = next(pair for pair in pairs if pair[0] != pair[1])
    raise PointshiftError(
        f"{data}: its {len(classes)} classes are not the {len(known)} that the checkpoint was "
        f"trained on: it has '{has}' where the checkpoint has '{wants}'. Use, or pin, a "
        "checkpoint of this dataset; to score across datasets, see docs/datasets.md."
    )


def aligned(clouds: CloudSet, known: list[str], data: object, guess: bool = False) -> CloudSet:
    """`clouds`, with its labels and its classes now in the network's order."""
    places = np.array(places_in(known, clouds.classes, data, guess))
    clouds.labels = places[clouds.labels]
    clouds.classes = [clouds.classes[each] for each in places.argsort()]
    return clouds


def matched(
    known: list[str], classes: list[str], mapping: ClassMap, data: object
) -> list[list[int]]:
    """For each of `classes`, its places in `known`: by `mapping`, or else by name."""
    try:
        for name, targets in mapping.items():
            require("class of the test data", name, classes)
            for each in targets:
                require("class of the network", each, known)
    except PointshiftError as error:
        raise PointshiftError(f"{data}: in the class map, {error}") from None
    found = [
        [known.index(each) for each in mapping[name]]
        if name in mapping
        else [place for place, each in enumerate(known) if _plain(each) == _plain(name)]
        for name in classes
    ]
    if not any(found):
        raise PointshiftError(
            f"{data}: none of its classes ({', '.join(classes)}) is one of the network's "
            f"({', '.join(known)}). Match them with a class map."
        )
    if left := [
        c for c, places in zip(classes, found, strict=True) if not places and c not in mapping
    ]:
        notice(
            f"{data}: the network has no class for {', '.join(left)}, so their clouds are left "
            "out. A class map can match them, or confirm that with an empty list."
        )
    return found


def _plain(name: str) -> str:
    plain = "".join(filter(str.isalnum, name.casefold())) or name
    return str(int(name)) if name.isdecimal() else plain
