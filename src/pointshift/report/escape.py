"""Keeping users' text as text, in each format that we write."""

import re

import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
_LATEX |= {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "†": r"\dag{}", "[": "{[}", "]": "{]}"}
_LATEX |= {each: f"\\{each}" for each in "&%$#_{}"}
FORMULAS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?( ± [\d.]+| \[[-+\d., ]+\])?")


def latex(text: str) -> str:
    return "".join(_LATEX.get(each, each) for each in text)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&$~#])", r"\\\1", text).replace("\n", " ")


def terminal(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def cell(value: object) -> object:
        risky = isinstance(value, str) and value.startswith(FORMULAS)
        return f"'{value}" if risky and not _NUMBER.fullmatch(str(value)) else value

    # As objects, so that whole numbers stay whole beside a blank.
    rows = [[cell(each) for each in row] for row in frame.itertuples(index=False)]
    safe = pd.DataFrame(rows, columns=[cell(each) for each in frame.columns], dtype=object)
    return safe.to_csv(index=False, lineterminator="\n")
