"""Which task in one version is which in another. An id alone does not say."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from taskgraph_git.tasks import marks
from taskgraph_git.tasks.graph import Task
lazy from taskgraph_git.merge.wording import Wording, share_a_text


class Pairing:
    """For each task on the left, its other version on the right."""

    def __init__(self, left: list[Task], right: list[Task]) -> None:
        self.sure: dict[Task, Task] = {}
        self.guessed: dict[Task, Task] = {}
        self._left = left
        self._right = right

    @property
    def is_complete(self) -> bool:
        return not (self._left and self._right)

    def by(
        self,
        keys: Callable[[Task], Iterable[Hashable]],
        allowed: Callable[[Task, Task], bool] = marks.may_be_one,
        is_sure: Callable[[Task, Task], bool] = lambda a, b: True,
        *,
        is_last_word: bool = False,
    ) -> None:
        """Pair the tasks that share a key with each other and with nobody else.

        With `is_last_word`, tasks whose keys point to different partners get none at all.
        """
        if self.is_complete:
            return
        groups: dict[Hashable, tuple[list[Task], list[Task]]] = {}
        for side, tasks in enumerate((self._left, self._right)):
            for task in tasks:
                for key in {*keys(task)}:
                    groups.setdefault(key, ([], []))[side].append(task)
        unique = dict.fromkeys((a[0], b[0]) for a, b in groups.values() if len(a) == len(b) == 1)
        found = [(a, b) for a, b in unique if allowed(a, b)]
        offers = Counter(task for pair in found for task in pair)
        undisputed = {a: b for a, b in found if offers[a] == offers[b] == 1}
        for a, b in undisputed.items():
            (self.sure if is_sure(a, b) else self.guessed)[a] = b
        self._leave_out({*offers} if is_last_word else {*undisputed, *undisputed.values()})

    def by_id_first(self, keys: Callable[[Task], list[str]]) -> None:
        self.by(lambda task: [(key, task.own_id) for key in keys(task)])
        self.by(keys)

    def in_order_by(self, key: Callable[[Task], Hashable]) -> None:
        """Pair the tasks that share a key, first with first and second with second."""
        if self.is_complete:
            return
        waiting: dict[Hashable, list[Task]] = {}
        for task in reversed(self._right):
            waiting.setdefault(key(task), []).append(task)
        for task in self._left:
            others = waiting.get(key(task))
            if others and marks.may_be_one(task, others[-1]):
                self.sure[task] = others.pop()
        self._leave_out({*self.sure, *self.sure.values()})

    def _leave_out(self, tasks: set[Task]) -> None:
        if tasks:
            self._left = [task for task in self._left if task not in tasks]
            self._right = [task for task in self._right if task not in tasks]


def pair_by_marks(left: list[Task], right: list[Task]) -> Pairing:
    """Those with one uid, or with one title and description, now or formerly."""
    shared = {id(task.raw): task for task in right}
    same_text = {task: shared[id(task.raw)] for task in left if id(task.raw) in shared}
    taken = set(same_text.values())
    pairing = Pairing([t for t in left if t not in same_text], [t for t in right if t not in taken])
    pairing.sure = same_text
    # A task that was copied in an editor shares its uid with the original.
    pairing.by(lambda task: [(task.uid, task.title)] if task.uid else [])
    pairing.by_id_first(lambda task: [task.uid, *marks.former_marks(task.raw)] if task.uid else [])
    pairing.by(lambda task: [_id_and_text(task)] if task.title else [])
    pairing.by_id_first(lambda task: [*marks.all_keys_of(task)] if task.title else [])
    # Copies with one id and one text can only be told apart by their order.
    pairing.in_order_by(_id_and_text)
    return pairing


def pair(left: list[Task], right: list[Task], *, additions: bool = False) -> Pairing:
    """`left` is the earlier version, unless both lists are the two sides' `additions`."""
    pairing = pair_by_marks(left, right)
    if pairing.is_complete:
        return pairing
    wording = Wording(left[0], right[0], additions=additions)
    is_sure = wording.shows_one_task
    pairing.by(wording.headings, is_sure=is_sure, is_last_word=True)
    pairing.by(wording.long_texts, is_sure=is_sure)
    pairing.by(lambda task: [(t, task.own_id) for t in wording.headings(task)], is_sure=is_sure)
    pairing.by(lambda task: [task.own_id], wording.is_alike, is_sure)
    return pairing


def sure_pairs(earlier: list[Task], later: list[Task]) -> dict[Task, Task]:
    """The sure part of `pair`, for short lists out of long ones that seldom have any."""
    if later and share_a_text(earlier, later):
        return pair(earlier, later).sure
    return pair_by_marks(earlier, later).sure


def match(earlier: list[Task], later: list[Task]) -> dict[Task, Task]:
    """The likeliest pairs, for where a wrong guess does no harm."""
    pairing = pair(earlier, later)
    return pairing.sure | pairing.guessed


def _id_and_text(task: Task) -> tuple[str, str, str]:
    return task.own_id, task.text("title").strip(), task.text("description").strip()
