"""The command line: parse, call, render. Commands import what they need when they run, so `--help` is quick."""

from walkgate.cli import demo, evaluation, project
from walkgate.cli.app import app, main

__all__ = ["app", "demo", "evaluation", "main", "project"]
