"""Writes docs/reference.md from the code: `python -m tests.reference`."""

from pathlib import Path

import typer

from jobfate.app.cli.main import app
from jobfate.core.settings import Settings

PATH = Path(__file__).resolve().parents[1] / "docs" / "reference.md"

_SHARED = ("home", "as_json")
_INTRODUCTION = """# Commands and settings

This page is generated from the code.

Data lives in `--home DIR`, or `JOBFATE_HOME`, or your data folder. With `--json` or `--csv`, standard
output holds only that document, in which null or an empty cell means not known; progress and warnings go
to standard error. Exit status: 0 done, 1 failed, 2 bad usage or input.
"""
_SETTINGS = """## Settings

They are read from `settings.toml` in the home. A variable such as `JOBFATE_TIMEZONE` overrides the file.

| Setting | Default | Meaning |
|---|---|---|"""


def _is_filter(option):
    return getattr(option, "rich_help_panel", None) == "Filters"


def _table(options):
    rows = [
        f"| `{option.opts[0] if option.param_type_name == 'option' else option.metavar}` | {option.help} "
        f"| {'' if option.default in (None, False) else option.default} |"
        for option in options
    ]
    return ["", "| Option | Meaning | Default |", "|---|---|---|", *rows] if rows else []


def reference():
    commands, lines = typer.main.get_command(app).commands, [_INTRODUCTION]
    subcommands = {f"agent {name}": command for name, command in commands["agent"].commands.items()}
    for name, command in (commands | subcommands).items():
        takes = [("`--json`", any(p.name == "as_json" for p in command.params))]
        takes.append(("the [filters](#filters)", any(map(_is_filter, command.params))))
        shared = " and ".join(words for words, taken in takes if taken)
        own = [option for option in command.params if option.name not in _SHARED and not _is_filter(option)]
        lines += [f"## jobfate {name}", "", command.help + (f" Takes {shared}." if shared else ""), *_table(own), ""]
    lines += ["## Filters", *_table(filter(_is_filter, commands["summary"].params)), "", _SETTINGS]
    for name, field in Settings.model_fields.items():
        lines.append(f"| `{name}` | {field.default or ''} | {field.description} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PATH.write_text(reference(), "utf-8")
