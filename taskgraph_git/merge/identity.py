"""Which task in one version is which in another. An id alone does not say."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise

from taskgraph_git.tasks import fields, marks
from taskgraph_git.tasks.graph import Task

# Work on a task changes these, so a difference in them says nothing about identity.
_PROGRESS_FIELDS = frozenset(
    {"id", "status", "spend", "metadata", "updatedAt", "subtasks", "parentId", "parentTaskId"}
)
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+"
_SHARE_FOR_AN_EDIT = 0.5
_SHARE_OF_DETAILS = 0.25
_MOST_PAIRS_OF_A_TEMPLATE = 24
# A shorter description, such as "TBD", does not make two additions one task.
_FEWEST_WORDS_FOR_ADDITIONS = 3
# Two additions have no common past, so they need far more in common.
_SHARE_FOR_ADDITIONS = 0.85
_FEWEST_PAIRS_FOR_ADDITIONS = 12


class _Matching:
    def __init__(self, left: list[Task], right: list[Task]) -> None:
        self.left = left
        self.right = right
        self.pairs: dict[Task, Task] = {}

    def by(
        self,
        keys: Callable[[Task], Iterable[Hashable]],
        allowed: Callable[[Task, Task], bool] = lambda a, b: True,
        *,
        is_last_word: bool = False,
    ) -> None:
        """Pair the tasks that share a key with each other and with nobody else.

        With `is_last_word`, tasks whose keys point to different partners get none at all.
        """
        if not (self.left and self.right):
            return
        groups: dict[Hashable, tuple[list[Task], list[Task]]] = {}
        for side, tasks in enumerate((self.left, self.right)):
            for task in tasks:
                for key in {*keys(task)}:
                    groups.setdefault(key, ([], []))[side].append(task)
        found = {(a[0], b[0]) for a, b in groups.values() if len(a) == len(b) == 1}
        found = {(a, b) for a, b in found if allowed(a, b)}
        offers = Counter(task for pair in found for task in pair)
        self.take({a: b for a, b in found if offers[a] == offers[b] == 1})
        if is_last_word:
            self.left = [task for task in self.left if task not in offers]
            self.right = [task for task in self.right if task not in offers]

    def by_id_first(self, keys: Callable[[Task], list[str]]) -> None:
        self.by(lambda task: [(key, task.own_id) for key in keys(task)])
        self.by(keys)

    def take(self, pairs: dict[Task, Task]) -> None:
        self.pairs |= pairs
        taken = set(pairs.values())
        self.left = [task for task in self.left if task not in pairs]
        self.right = [task for task in self.right if task not in taken]


def match(left: list[Task], right: list[Task], *, additions: bool = False) -> dict[Task, Task]:
    """For each task in `left`, its other version in `right`, where there is no doubt.

    `left` is the earlier version, unless both lists are the two sides' `additions`.
    """
    if not (left and right):
        return {}
    matching = _Matching(left, right)
    shared = {id(task.raw): task for task in right}
    matching.take({task: shared[id(task.raw)] for task in left if id(task.raw) in shared})
    # A task that was copied in an editor shares its uid with the original.
    matching.by(lambda task: [(task.uid, task.title)] if task.uid else [])
    matching.by_id_first(lambda task: [task.uid, *marks.former_marks(task.raw)] if task.uid else [])
    matching.by(
        lambda task: [(task.own_id, task.text("title"), task.text("description"))], _has_text
    )
    matching.by_id_first(_fingerprints)
    if matching.left and matching.right:
        _match_by_text(matching, _boilerplate(left) | _boilerplate(right), additions)
    if matching.left and matching.right:
        _match_twins(matching)
    return matching.pairs


def _match_by_text(matching: _Matching, boilerplate: set[str], additions: bool) -> None:
    def texts(task: Task) -> list[tuple[str, str]]:
        title, description = task.text("title").strip(), task.text("description").strip()
        is_stub = additions and len(re.findall(_WORD, description)) < _FEWEST_WORDS_FOR_ADDITIONS
        found = [
            ("title", title),
            ("description", "" if is_stub or description in boilerplate else description),
        ]
        return [(field, text) for field, text in found if text]

    def reads_as_edit(a: Task, b: Task) -> bool:
        # We mark a task only when we create it, so one that gained or lost a mark is another.
        if _marked_apart(a, b) or (a.uid != b.uid and not additions):
            return False
        if marks.fingerprint(a.raw) in marks.of_removed(b.parent.raw if b.parent else b.graph.raw):
            return False
        first, second = _word_pairs(a, boilerplate), _word_pairs(b, boilerplate)
        common = len(first & second)
        if additions:
            most = max(len(first), len(second), _FEWEST_PAIRS_FOR_ADDITIONS)
            fewest = max(min(len(first), len(second)), 2 * _FEWEST_PAIRS_FOR_ADDITIONS)
            was_extended = common >= _SHARE_FOR_ADDITIONS * fewest and _titles_alike(a, b)
            return was_extended or common >= _SHARE_FOR_ADDITIONS * most
        is_much = common > _SHARE_FOR_AN_EDIT * min(len(first), len(second)) or (
            common >= _FEWEST_PAIRS_FOR_ADDITIONS and _titles_alike(a, b)
        )
        if is_much and (common > _MOST_PAIRS_OF_A_TEMPLATE or not _share_only_a_template(a, b)):
            return True
        names = (a.raw.keys() | b.raw.keys()) - _PROGRESS_FIELDS
        return sum(not fields.equivalent(n, a.raw.get(n), b.raw.get(n)) for n in names) <= 1

    def unmarked(a: Task, b: Task) -> bool:
        return not _marked_apart(a, b)

    matching.by(texts, unmarked, is_last_word=True)
    matching.by(lambda task: [(text, task.own_id) for text in texts(task)], unmarked)
    matching.by(lambda task: [task.own_id], reads_as_edit)


def _match_twins(matching: _Matching) -> None:
    """Copies with one id and one text can only be told apart by their order."""

    def key(task: Task) -> tuple[str, str]:
        return task.own_id, marks.fingerprint(task.raw)

    waiting: dict[tuple[str, str], list[Task]] = {}
    for task in reversed(matching.right):
        waiting.setdefault(key(task), []).append(task)
    matching.take({a: twins.pop() for a in matching.left if (twins := waiting.get(key(a)))})


def _titles_alike(a: Task, b: Task) -> bool:
    first, second = ({*re.findall(r"\w+", task.title.casefold())} for task in (a, b))
    return len(first & second) >= max(3, 0.6 * max(len(first), len(second)))


def _share_only_a_template(a: Task, b: Task) -> bool:
    """Like "Add tests for login" and "Add tests for billing", each with details of its own."""
    first, second = (_pairs_in(task.text("details")) for task in (a, b))
    differ = len(first & second) < _SHARE_OF_DETAILS * min(len(first), len(second))
    return differ and {s.title for s in a.subtasks}.isdisjoint(s.title for s in b.subtasks)


def _has_text(task: Task, _other: Task) -> bool:
    return bool(task.title)


def _fingerprints(task: Task) -> list[str]:
    return [marks.fingerprint(task.raw), *marks.former_marks(task.raw)] if task.title else []


def _marked_apart(a: Task, b: Task) -> bool:
    return bool(a.uid and b.uid and a.uid != b.uid)


def _boilerplate(tasks: list[Task]) -> set[str]:
    """Texts that several tasks of one version share, and that therefore identify none."""
    peers = (tasks[0].parent.subtasks if tasks[0].parent else tasks[0].graph.tasks) if tasks else []
    found: set[str] = set()
    for field in fields.TEXT_FIELDS[1:]:
        seen = Counter(task.text(field) for task in peers)
        found |= {text.strip() for text, number in seen.items() if number > 1}
    return found


def _word_pairs(task: Task, boilerplate: set[str]) -> set[tuple[str, str]]:
    texts = [*map(task.text, fields.TEXT_FIELDS), *(subtask.title for subtask in task.subtasks)]
    return {pair for text in texts if text.strip() not in boilerplate for pair in _pairs_in(text)}


def _pairs_in(text: str) -> set[tuple[str, str]]:
    return {*pairwise(re.findall(_WORD, text.casefold()))}
