"""The command line: parse, call, render. Commands import what they need when they run, so `--help` is quick."""

import importlib
import pkgutil

from walkgate.cli.app import main

__all__ = ["main"]

# Importing a module registers its commands. The help lists the main ones first.
for _name in (
    "demo",
    "evaluation",
    "project",
    "live",
    "web",
    *(module.name for module in pkgutil.iter_modules(__path__)),
):
    importlib.import_module(f"{__name__}.{_name}")
