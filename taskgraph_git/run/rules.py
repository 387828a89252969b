"""What a confined process may do with each path."""

import os
from collections.abc import Iterable, Sequence
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple


class Right(StrEnum):
    HIDE = auto()
    READ = auto()
    WRITE = auto()


class Rule(NamedTuple):
    """The rule for the deepest folder wins, and then the later one. The rest is read-only."""

    right: Right
    path: Path


def rules(right: Right, paths: Iterable[Path]) -> list[Rule]:
    return [Rule(right, path) for path in paths]


def in_order(wanted: Iterable[Rule]) -> list[Rule]:
    """Those whose paths exist, each after the rules for the folders around it."""
    by_path = {rule.path: rule for rule in wanted if os.path.exists(rule.path)}
    return sorted(by_path.values(), key=lambda rule: len(rule.path.parts))


def right_to(path: Path, ordered: Sequence[Rule]) -> Right:
    around = (rule.right for rule in reversed(ordered) if path.is_relative_to(rule.path))
    return next(around, Right.READ)


def as_lists(ordered: Sequence[Rule]) -> dict[str, list[str]]:
    """As srt and Claude Code take them. There nothing under `denyWrite` can be opened again."""
    lists: dict[str, list[str]] = {
        "denyRead": [],
        "allowRead": [],
        "allowWrite": [],
        "denyWrite": [],
    }
    writable = [rule.path for rule in ordered if rule.right is Right.WRITE]
    for number, (right, path) in enumerate(ordered):
        if right is Right.HIDE:
            lists["denyRead"].append(str(path))
        elif right_to(path, ordered[:number]) is Right.HIDE:
            lists["allowRead"].append(str(path))
        if right is Right.WRITE:
            lists["allowWrite"].append(str(path))
            continue
        is_in_writable = any(path.is_relative_to(other) for other in writable)
        if is_in_writable and not any(other.is_relative_to(path) for other in writable):
            lists["denyWrite"].append(str(path))
    return lists
