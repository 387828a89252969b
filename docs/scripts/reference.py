"""Prints docs/commands.md, from the commands themselves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from taskgraph_git.cli.app import PANELS, app

OPENING = """\
# Commands

Made by `python docs/scripts/reference.py > docs/commands.md`.

Exit codes: 0 fine, 1 failed or conflict, 2 usage, 130 interrupted. Errors go to stderr.

These options are shared. Each command's usage line says which it takes.

| Option | Meaning |
|---|---|
| `--project PATH` | The project's folder. Default: the one you are in. |
| `--tag TAG` | The tag to work in. Default: the current one. |
| `--json` | Print one JSON object, whose first key is `"schemaVersion": 1`. |"""
SHARED = ("--tag", "--project", "--json")


def is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def label(parameter: Any) -> str:
    if is_argument(parameter):
        return str(parameter.metavar or parameter.name.upper())
    names = ", ".join((*parameter.opts, *parameter.secondary_opts))
    if parameter.is_flag:
        return names
    kinds = {str: "TEXT", int: "N", Path: "PATH"}
    return f"{names} {parameter.metavar or kinds[parameter.type_descriptor.item_type]}"


def describe(name: str, command: Any, rows_seen: dict[tuple[str, ...], str]) -> Iterator[str]:
    parameters = [parameter for parameter in command.params if not parameter.hidden]
    words = [label(p) for p in parameters if is_argument(p)]
    words += [f"[{p.opts[0]}]" for p in parameters if p.opts[0] in SHARED]
    yield f"\n### {name}\n\n`{' '.join(['taskgraph', name, *words])}`\n\n{command.help}"
    rows = [
        f"| `{label(p)}` | {p.help}{f' Default: {p.default}.' if p.default else ''} |"
        for p in parameters
        if p.opts[0] not in SHARED
    ]
    for earlier, other in rows_seen.items():
        if len(earlier) > 10 and {*earlier} <= {*rows}:
            yield f"It also takes the options of [`{other}`](#{other})."
            rows = [row for row in rows if row not in earlier]
    rows_seen[(*rows,)] = name
    if rows:
        yield "\n".join(["\n| Argument | Meaning |\n|---|---|", *rows])


if __name__ == "__main__":
    group: Any = typer.main.get_command(app)
    seen: dict[tuple[str, ...], str] = {}
    print(OPENING)
    for panel, names in PANELS.items():
        print(f"\n## {panel}")
        for name in names:
            print(*describe(name, group.get_command(None, name), seen), sep="\n")
