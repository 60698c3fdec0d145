"""Which of a network's classes are right for each class of a dataset."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from pointshift.errors import PointshiftError, notice, require

ClassMap = Mapping[str, Sequence[str]]  # from a class of the test data to those of the network


def check_classes(known: list[str], classes: list[str], data: object) -> None:
    """Labels are positions in `classes`, so the checkpoint must have the very same list."""
    unnamed = known in ([], [str(i) for i in range(len(classes))])  # as in released files
    if known != classes and not unnamed:
        pairs = zip_longest(classes, known, fillvalue="nothing")
        theirs, ours = next(pair for pair in pairs if pair[0] != pair[1])
        raise PointshiftError(
            f"{data}: its {len(classes)} classes are not the {len(known)} that the checkpoint was "
            f"trained on: it has '{theirs}' where the checkpoint has '{ours}'. Use, or pin, a "
            "checkpoint of this dataset; to score across datasets, see docs/datasets.md."
        )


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
    return "".join(filter(str.isalnum, name.casefold())) or name
