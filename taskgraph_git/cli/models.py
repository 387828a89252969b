"""`models`: prices, and which model each role uses."""

from typing import Annotated

import typer

from taskgraph_git.cli.common import (
    JsonOption,
    ProjectOption,
    interactive,
    model_name,
    one_of,
    open_project,
    print_json,
)
from taskgraph_git.config import load_settings, set_setting
from taskgraph_git.errors import UsageError
from taskgraph_git.spend.bands import EFFORTS, ROLES, Setup
from taskgraph_git.spend.prices import Prices
from taskgraph_git.ui.text import paint, table

_DEFAULT = "default"


def models(
    role: Annotated[str | None, typer.Option("--role", help=", ".join(ROLES))] = None,
    model: Annotated[str | None, typer.Option("--model", help="Its model, or default.")] = None,
    effort: Annotated[str | None, typer.Option("--effort", help="Its effort, or default.")] = None,
    pick: Annotated[bool, typer.Option("--pick", help="Choose from menus.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List models with their prices, and set the model of a role."""
    opened = open_project(project)
    prices = Prices(opened)
    if role or model or effort or pick:
        if interactive() and not (model or effort):
            role = role or _pick("Role", dict.fromkeys(ROLES, ""))
            model = _pick(
                "Model", {_DEFAULT: "", **{price.alias: price.tier for price in prices.all}}
            )
            effort = _pick("Effort", dict.fromkeys((_DEFAULT, *EFFORTS), ""))
        if not (role and (model or effort)):
            raise UsageError(
                "Give a role, and its model or effort.",
                "Like this: taskgraph models --role qa --model haiku",
            )
        role = one_of(role, ROLES, "--role")
        chosen = Setup(
            model_name(model), effort and one_of(effort, (*EFFORTS, _DEFAULT), "--effort")
        )
        setup = chosen.over(load_settings(opened).role(role))._asdict()
        stored = {key: value for key, value in setup.items() if value not in (None, _DEFAULT)}
        set_setting(opened, ["loop", "roles", role], stored)
    settings = load_settings(opened)
    if as_json:
        keys = ("alias", "model", "input", "output", "cacheRead", "cacheWrite")
        rows = [dict(zip(keys, p, strict=False), tier=p.tier) for p in prices.all]
        print_json(rows=rows, roles={name: settings.role(name)._asdict() for name in ROLES})
        return
    cells = [[p.alias, p.model, p.tier, *(f"{rate:g}" for rate in p[2:6])] for p in prices.all]
    print(table(["Model", "", "Tier", "In", "Out", "Cache read", "Cache write"], cells, "<*<>>>>"))
    print(paint("Dollars per million tokens.\n", "dim"))
    cells = []
    for name in ROLES:
        price = prices.find(settings.role(name).model or "")
        cells.append([name, settings.role(name).label or _DEFAULT, price.tier if price else ""])
    print(table(["Role", "Model", "Tier"], cells, "<<<"))
    print("\nA task's band wins over the developer role. To change a role: taskgraph models --pick")


def _pick(what: str, choices: dict[str, str]) -> str:
    numbered = {str(number): name for number, name in enumerate(choices, 1)}
    for number, name in numbered.items():
        print(f"  {number}  {name:11}{choices[name]}".rstrip())
    while True:
        typed = str(typer.prompt(what, default="1")).strip().lower()
        if (name := numbered.get(typed, typed)) in choices:
            return name
