"""Prompts are data files. Text from tasks, files and other agents goes in as labelled data."""

import json
from pathlib import Path
from typing import Any

from taskgraph_git.errors import UsageError
from taskgraph_git.tasks import disk

TASK_PRESETS = ("default", "tdd")
OWN_WORK_PRESETS = ("test-coverage", "linting", "duplication", "entropy")
_FOLDER = Path(__file__).with_name("prompts")


def instructions(*names: str) -> str:
    return "\n".join((_FOLDER / f"{name}.md").read_text(encoding="utf-8") for name in names)


def developer_instructions(preset: str, *, has_task: bool) -> str:
    """The start of every developer prompt of a run. It never varies, so that it is cached."""
    name = preset.strip().lower()
    if name in (*TASK_PRESETS, *OWN_WORK_PRESETS):
        method = instructions(name)
    elif Path(preset).is_file():
        method = disk.read_document(Path(preset))
    else:
        raise UsageError(
            f'--prompt "{preset}" is neither a preset nor a file.',
            f"The presets are: {', '.join((*TASK_PRESETS, *OWN_WORK_PRESETS))}.",
        )
    # Our own words come first: a prompt that starts with / would run as a slash command.
    ending = instructions("finish-task" if has_task else "finish-own-work")
    return f"{instructions('unattended')}\n{method}\n{ending}"


def with_data(prompt: str, **blocks: Any) -> str:
    """`prompt`, then each value that is not empty, between tags that it cannot close."""
    for name, value in blocks.items():
        if value:
            tag = name.replace("_", "-")
            text = (
                value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
            )
            body = text.replace(f"</{tag}>", f"<\\/{tag}>")
            prompt += f"\n<{tag}>\n{body}\n</{tag}>\n"
    return prompt
