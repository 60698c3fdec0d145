"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

import pointshift
from pointshift.cli import bench, corrupt, folder, job, learn, plan, predict
from pointshift.cli.process import keep_freed_memory
from pointshift.errors import Notice, PointshiftError
from pointshift.progress import say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    folder.init,
    predict.predict,
    corrupt.corrupt,
    learn.train,
    learn.evaluate,
    plan.plan,
    folder.prune,
    folder.export,
    bench.bench,
):
    app.command()(command)
for internal in (job.job, job.publish):
    app.command(hidden=True)(internal)


def _version(asked: bool) -> None:
    if asked:
        print(f"pointshift {pointshift.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Test-time adaptation for 3D point clouds."""


def main() -> None:
    show = warnings.showwarning

    def plainly(message: Warning | str, category: type[Warning], *more: Any, **named: Any) -> None:
        say(f"notice: {message}") if category is Notice else show(message, category, *more, **named)

    warnings.showwarning = plainly
    # As an exception, so that half-written files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    keep_freed_memory()
    # torch's profiler, which measures memory, announces itself otherwise.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    try:
        app(prog_name="pointshift")
    except PointshiftError as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"error: {error.filename or 'a file'}: {error.strerror or error}. Mend that and retry.")
        sys.exit(2)
