"""What the texts of two tasks say about whether they are one."""

import re
from collections import Counter
from itertools import pairwise

from taskgraph_git.tasks import fields, marks
from taskgraph_git.tasks.graph import Task

# Work on a task changes these, so a difference in them says nothing about identity.
_PROGRESS_FIELDS = frozenset(
    {"id", "status", "spend", "metadata", "updatedAt", "subtasks", "parentId", "parentTaskId"}
)
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+"
# Nobody writes a text this long twice by chance, as they do "Reported by a customer".
_WORDS_OF_A_LONG_TEXT = 8
_SHARE_FOR_AN_EDIT = 0.5
# A shorter description, such as "TBD", does not make two additions alike.
_FEWEST_WORDS_FOR_ADDITIONS = 3
# Two additions have no common past, so they need far more in common.
_SHARE_FOR_ADDITIONS = 0.85
_FEWEST_PAIRS_FOR_ADDITIONS = 12


class Wording:
    def __init__(self, one: Task, other: Task, *, additions: bool) -> None:
        """Any task from each of the two lists that are compared."""
        self._additions = additions
        self._boilerplate = _repeated_texts(one) | _repeated_texts(other)

    def headings(self, task: Task) -> list[tuple[str, str]]:
        """Its title and its description, as far as they say anything."""
        title, description = task.text("title").strip(), task.text("description").strip()
        is_stub = self._additions and len(_words(description)) < _FEWEST_WORDS_FOR_ADDITIONS
        if is_stub or description in self._boilerplate:
            description = ""
        return [pair for pair in (("title", title), ("description", description)) if pair[1]]

    def long_texts(self, task: Task) -> list[str]:
        texts = self._own_texts(task)
        return [text for text in texts if len(_words(text)) >= _WORDS_OF_A_LONG_TEXT]

    def shows_one_task(self, old: Task, new: Task) -> bool:
        """Whether a long text is still there, or the id and a title that no other task has."""
        if self._additions:
            return False
        keeps_title = old.own_id == new.own_id and old.title == new.title
        if keeps_title and old.title.strip() not in self._boilerplate:
            return True
        now = "\0".join(self._own_texts(new))
        return any(text in now for text in self.long_texts(old))

    def is_alike(self, a: Task, b: Task) -> bool:
        """Whether two tasks with one id read as one task, edited."""
        if not marks.may_be_one(a, b):
            return False
        first, second = self._word_pairs(a), self._word_pairs(b)
        common = len(first & second)
        fewest, most = sorted((len(first), len(second)))
        if self._additions:
            was_extended = common >= _SHARE_FOR_ADDITIONS * max(
                fewest, 2 * _FEWEST_PAIRS_FOR_ADDITIONS
            )
            if was_extended and _titles_alike(a, b):
                return True
            return common >= _SHARE_FOR_ADDITIONS * max(most, _FEWEST_PAIRS_FOR_ADDITIONS)
        return (
            self.shows_one_task(a, b)
            or a.text("description").strip() == b.text("description").strip() != ""
            or common > _SHARE_FOR_AN_EDIT * fewest
            or _titles_alike(a, b)
            or _differing_fields(a, b) <= 1
        )

    def _own_texts(self, task: Task) -> list[str]:
        return [text for text in _texts(task) if text not in self._boilerplate]

    def _word_pairs(self, task: Task) -> set[tuple[str, str]]:
        return {pair for text in self._own_texts(task) for pair in pairwise(_words(text))}


def share_a_text(earlier: list[Task], later: list[Task]) -> bool:
    """No match is sure without one. This is quick, as it does not look for boilerplate."""
    anywhere = {text for task in later for text in (task.title, *_texts(task))}
    under_id = {task.own_id: "\0".join(_texts(task)) for task in later}
    return any(
        text and (text in anywhere or text in under_id.get(old.own_id, ""))
        for old in earlier
        for text in (old.title, *_texts(old))
    )


def _texts(task: Task) -> list[str]:
    return [*(task.text(field).strip() for field in fields.TEXT_FIELDS), _subtask_titles(task)]


def _words(text: str) -> list[str]:
    return re.findall(_WORD, text.casefold())


def _subtask_titles(task: Task) -> str:
    stored = task.raw.get("subtasks")
    if task.parent or not isinstance(stored, list):
        return ""
    # Not through `task.subtasks`: those views are slow to make for a whole list.
    return "\n".join([fields.title_of(raw) for raw in stored if isinstance(raw, dict)])


def _repeated_texts(task: Task) -> set[str]:
    """Texts that several tasks of its list share, and that therefore identify none."""
    peers = task.siblings
    columns = [[fields.text_of(p.raw.get(field)) for p in peers] for field in fields.TEXT_FIELDS]
    columns.append([*map(_subtask_titles, peers)])
    return {t.strip() for column in columns for t, times in Counter(column).items() if times > 1}


def _titles_alike(a: Task, b: Task) -> bool:
    first, second = {*_words(a.title)}, {*_words(b.title)}
    return len(first & second) >= max(3, 0.6 * max(len(first), len(second)))


def _differing_fields(a: Task, b: Task) -> int:
    names = (a.raw.keys() | b.raw.keys()) - _PROGRESS_FIELDS
    return sum(not fields.equivalent(name, a.raw.get(name), b.raw.get(name)) for name in names)
