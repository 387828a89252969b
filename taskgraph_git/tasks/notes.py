"""Dated notes in a task's details, and telling people's from those of the loop and its agents."""

import re
import time

from taskgraph_git.tasks.fields import TEXT_FIELDS
from taskgraph_git.tasks.graph import Task

SET_ASIDE = "Set aside by the loop: "
_BY_AN_AGENT = "Agent: "
STAMP = r"\[\d{4}-\d\d-\d\d \d\d:\d\d UTC\] "
# One of theirs goes on until the next note begins.
_NOT_BY_A_PERSON = rf"{STAMP}({SET_ASIDE}|{_BY_AN_AGENT})(?s:.)*?(?=\n{STAMP}|\Z)"


def stamped(note: str, *, by_agent: bool) -> str:
    stamp = time.strftime("[%Y-%m-%d %H:%M UTC]", time.gmtime())
    return f"{stamp} {_BY_AN_AGENT if by_agent else ''}{note.strip()}"


def text_from_people(task: Task) -> str:
    texts = (part.text(field) for part in (task, *task.subtasks) for field in TEXT_FIELDS)
    return "\n".join(re.sub(_NOT_BY_A_PERSON, "", text) for text in texts if text)
