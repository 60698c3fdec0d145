"""Hashes of the code that a job runs: its entry modules, and all that they import."""

import ast
import functools
import hashlib
import importlib.util
from collections.abc import Iterable, Iterator
from pathlib import Path

from pointshift.errors import PointshiftError
from pointshift.settings.folders import PACKAGE

# These cannot change a result. Declarations reach a key as the job's resolved options.
NEUTRAL = {
    "pointshift",
    "pointshift.adapters.catalogue",
    "pointshift.adapters.declarations",
    "pointshift.adapters.options",
    "pointshift.adapters.packing",
    "pointshift.adapters.saving",
    "pointshift.errors",
    "pointshift.files",
    "pointshift.files.locks",
    "pointshift.machine",
    "pointshift.network.snapshots",
    "pointshift.pipeline.orders",
    "pointshift.plugins",
    "pointshift.progress",
    "pointshift.files.checksums",
    "pointshift.stored",
    "pointshift.tasks.context",
}
CLEANING = "pointshift.geometry.cleaning"
# An import that only one option reaches. The planner adds it for the runs that have that option.
OPTIONAL = {("pointshift.adapters.intake", CLEANING)}
DATA = {"pointshift.report.page": "*.j2", "pointshift.report.published": "*.csv"}


def code_hashes(entries: Iterable[str]) -> dict[str, str]:
    """A hash for each module. An entry is a module's name, or the path of a .py file."""
    return dict(sorted(pair for entry in entries for pair in _closure(entry).items()))


def meaning(tree: object) -> str:
    """A syntax tree without comments, docstrings or layout, the same on every Python."""
    if isinstance(tree, list):
        return f"[{','.join(meaning(each) for each in tree if not _is_filler(each))}]"
    if isinstance(tree, ast.Constant):
        return ascii(tree.value)
    if isinstance(tree, ast.JoinedStr):  # Python 3.12 leaves empty pieces in f-strings.
        return "f" + meaning([each for each in tree.values if getattr(each, "value", 0) != ""])
    if isinstance(tree, ast.AST):
        # Newer versions add fields, which old code leaves empty.
        fields = sorted((k, v) for k, v in ast.iter_fields(tree) if v is not None and v != [])
        return f"{type(tree).__name__}({','.join(f'{k}={meaning(v)}' for k, v in fields)})"
    return ascii(tree)


def _is_filler(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@functools.cache
def _closure(entry: str) -> dict[str, str]:
    root, first = _locate(entry)
    hashes: dict[str, str] = {}
    waiting = [first]
    while waiting:
        name = waiting.pop()
        path = _file(PACKAGE.parent if name.split(".")[0] == "pointshift" else root, name)
        if path and name not in hashes and name not in NEUTRAL:
            hashes[name], imports = _read(path, name)
            waiting += [each for each in imports if (name, each) not in OPTIONAL]
    return hashes


def _locate(entry: str) -> tuple[Path, str]:
    """The folder in which the entry's imports are followed, and its module's name."""
    if entry.endswith(".py"):
        if not Path(entry).is_file():
            raise PointshiftError(f"{entry}: no such file. Correct the `module`.")
        return Path(entry).parent, Path(entry).stem
    spec = importlib.util.find_spec(entry.split(".")[0])
    if spec and spec.origin:
        root = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
        if _file(root, entry):
            return root, entry
    raise PointshiftError(f"no module {entry} is installed. Correct the `module`.")


def _file(root: Path, name: str) -> Path | None:
    stem = root.joinpath(*name.split("."))
    options = (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")
    return next((each for each in options if each.is_file()), None)


@functools.cache
def _read(path: Path, name: str) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise PointshiftError(f"{path}, line {error.lineno}: {error.msg}. Mend it.") from None
    digest = hashlib.sha256(meaning(tree).encode())
    for data in sorted(path.parent.glob(DATA[name])) if name in DATA else ():
        digest.update(data.read_bytes().replace(b"\r\n", b"\n"))
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    imports = list(_imports(tree, package))
    if "site-packages" in path.parts:  # Not into torch and its other neighbours there.
        imports = [
            each for each in imports if each.split(".")[0] in ("pointshift", name.split(".")[0])
        ]
    return digest.hexdigest()[:16], imports


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
