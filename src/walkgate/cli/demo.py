"""The demo command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from walkgate.cli.app import command

if TYPE_CHECKING:
    from walkgate.core.results import Progress, Result


@command(panel="Start here")
def demo(
    progress: "Progress",
    directory: Annotated[
        Path | None, Argument(metavar="[DIR]", help="A new folder; a temporary one by default.")
    ] = None,
) -> "Result":
    """Build a whole project from simulated trades, and tell its story."""
    from walkgate.demo import run_demo

    return run_demo(directory, progress)
