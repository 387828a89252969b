"""Stands in for Claude Code in the demo. It calls no model, and its costs are made up."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Chore(NamedTuple):
    title: str
    file: str
    complexity: int
    after: tuple[int, ...]


CHORES = {
    "1": Chore("Set up the project", "app.txt", 2, ()),
    "2": Chore("Store notes on disk", "storage.txt", 7, (1,)),
    "3": Chore("Add sign-in", "sign-in.txt", 5, (1,)),
    "4": Chore("Draw the home page", "home.txt", 3, (1,)),
    "5": Chore("Search notes", "search.txt", 4, (2,)),
    "6": Chore("Share a note", "sharing.txt", 3, (3, 4)),
    "7": Chore("Write the guide", "guide.txt", 2, (5, 6)),
}
# These two each add a line to one file, so that there is a conflict to resolve.
_IN_THE_MENU = ("3", "4")
# For the review to have something to show.
_REMARKS = {
    "2": "\nAssumed: one file for each note.",
    "5": "\nNot done: searching by date.",
}
_MENU = Path("menu.txt")
_STEP_SECONDS = float(os.environ.get("TASKGRAPH_DEMO_STEP", "0.2"))


def _say(**event: Any) -> None:
    print(json.dumps(event), flush=True)


def _act(actions: list[str], model: str, answer: str) -> None:
    """Report an API call for each action, and then their cost."""
    rate = 1 if "sonnet" in model else 2
    totals = dict.fromkeys(("outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"), 0)
    _say(type="system", subtype="init", model=model)
    for number, action in enumerate(actions):
        output, read = 900 + 700 * (number * 7 % 4), 14_000 + 5_000 * number
        written = 3_000 if number else 9_000
        usage = {"output_tokens": output, "cache_read_input_tokens": read}
        usage["cache_creation_input_tokens"] = written
        totals = {key: totals[key] + n for key, n in zip(totals, usage.values(), strict=True)}
        tool, _, detail = action.partition(" ")
        block = {"type": "tool_use", "name": tool, "input": {"description": detail}}
        message = {"id": str(number), "model": model, "usage": usage, "content": [block]}
        _say(type="assistant", message=message)
        time.sleep(_STEP_SECONDS)
    cost = round(
        rate * sum(n * p for n, p in zip(totals.values(), (10, 0.1, 2.5), strict=True)) / 1e6, 2
    )
    by_model = {model: {**totals, "costUSD": cost, "provider": "scripted"}}
    _say(
        type="result",
        result=answer,
        num_turns=len(actions),
        total_cost_usd=cost,
        modelUsage=by_model,
    )


def main() -> None:
    task_id = os.environ["TASKGRAPH_TASK_ID"]
    model = "demo-sonnet" if "sonnet" in sys.argv else "demo-opus"
    if os.environ["TASKGRAPH_ROLE"] == "integrator":
        _MENU.write_text("".join(f"{CHORES[key].title}\n" for key in _IN_THE_MENU))
        subprocess.run(["git", "add", str(_MENU)], check=True)
        _act(["Read menu.txt", "Edit menu.txt", "Bash git commit"], model, "Kept both lines.")
        return
    chore = CHORES.get(task_id) or Chore("Polish the app", "app.txt", 2, ())
    Path(chore.file).write_text(f"{chore.title}\n")
    if task_id in _IN_THE_MENU:
        _MENU.write_text(f"{chore.title}\n")
    subprocess.run(["taskgraph", "set-status", task_id, "done"], check=True, capture_output=True)
    edits = [f"{('Edit', 'Bash check')[n % 2]} {chore.file}" for n in range(chore.complexity)]
    _act(
        ["Read README.md", *edits, "Bash git commit"],
        model,
        f"Wrote {chore.file}.{_REMARKS.get(task_id, '')}",
    )


if __name__ == "__main__":
    main()
