"""Dated notes in a task's details, and telling people's from those of the loop and its agents."""

import re
import time
from collections.abc import Iterable

from taskgraph_git.tasks.fields import TEXT_FIELDS
from taskgraph_git.tasks.graph import Task

SET_ASIDE = "Set aside by the loop: "
_BY_AN_AGENT = "Agent: "
ASKS = "the agent asks: "
UNDONE = "Its work was taken back by a person."
NO_CHANGES = "Done with no changes: "
LEARNED = "Learned: "
LESSON = _BY_AN_AGENT + LEARNED
STAMP = r"\[\d{4}-\d\d-\d\d \d\d:\d\d UTC\] "
# One of theirs goes on until the next note begins.
_NOT_BY_A_PERSON = rf"{STAMP}({SET_ASIDE}|{_BY_AN_AGENT})(?s:.)*?(?=\n{STAMP}|\Z)"


def stamped(note: str, *, by_agent: bool) -> str:
    stamp = time.strftime("[%Y-%m-%d %H:%M UTC]", time.gmtime())
    return f"{stamp} {_BY_AN_AGENT if by_agent else ''}{note.strip()}"


def text_from_people(task: Task) -> str:
    texts = (part.text(field) for part in (task, *task.subtasks) for field in TEXT_FIELDS)
    return "\n".join(re.sub(_NOT_BY_A_PERSON, "", text) for text in texts if text)


def notes_on(task: Task) -> list[str]:
    """Oldest first, without their dates."""
    return [note.strip() for note in re.split(rf"(?m)^{STAMP}", task.text("details"))[1:]]


def why_set_aside(task: Task) -> str:
    """As the loop last noted it, unless a person has written since."""
    for note in reversed(notes_on(task)):
        if not note.startswith(_BY_AN_AGENT):
            return note.removeprefix(SET_ASIDE) if note.startswith(SET_ASIDE) else ""
    return ""


def reasons_for_no_changes(task: Task) -> list[str]:
    return [note.partition(NO_CHANGES)[2] for note in notes_on(task) if NO_CHANGES in note]


def lessons_in(tasks: Iterable[Task]) -> list[str]:
    """Newest first, without those from work that was undone."""
    texts = [text for task in tasks if LESSON in (text := task.text("details"))]
    texts = [text.rpartition(UNDONE)[2] for text in texts]
    dated = [found for text in texts for found in re.findall(rf"({STAMP}){LESSON}(.*)", text)]
    return list(dict.fromkeys(lesson for _, lesson in sorted(dated, reverse=True)))
