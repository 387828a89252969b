"""What `loop --dry-run` prints."""

from taskgraph_git.loop.preview import Preview
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import dollars, usd
from taskgraph_git.ui.text import count, table


def _total(preview: Preview) -> int | None:
    return sum(step.estimate or 0 for step in preview.steps) if preview.samples else None


def preview_text(preview: Preview) -> str:
    if not preview.steps:
        return "Nothing would run: no task is ready. `taskgraph why ID` says what one waits for."
    rows = [
        [
            str(number),
            step.task.id if step.task else "",
            step.task.title if step.task else "(the preset picks its own work)",
            str(step.score or ""),
            "(only lands)" if step.only_lands else step.setup.label or "default",
            "" if step.estimate is None else dollars(step.estimate),
        ]
        for number, step in enumerate(preview.steps, 1)
    ]
    total = _total(preview)
    header = ["#", "Task", "Title", "Score", "Model", "" if total is None else "Estimate"]
    estimate = (
        "No cost estimate: this project has no history yet."
        if total is None
        else f"About {dollars(total)}, going by {count(preview.samples, 'earlier task')}."
    )
    more = f"Only the first {len(rows)} are shown. " if preview.is_cut_short else ""
    return f"{table(header, rows, '><*><>')}\n\n{more}{estimate} Nothing was run."


def preview_json(preview: Preview) -> Json:
    total = _total(preview)
    return {
        "dryRun": True,
        "tasks": [
            {
                "id": step.task and step.task.id,
                "title": step.task and step.task.title,
                "complexity": step.score,
                **step.setup._asdict(),
                "onlyLands": step.only_lands,
                "estimateUsd": None if step.estimate is None else usd(step.estimate),
            }
            for step in preview.steps
        ],
        "estimate": None if total is None else {"usd": usd(total), "samples": preview.samples},
    }
