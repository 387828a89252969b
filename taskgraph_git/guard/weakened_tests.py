"""Tests that a change removes or turns off, as far as a diff shows it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from taskgraph_git.git.command import Git, literal

_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](test|spec)s?\.\w+$|[a-z](Test|Spec)s?\.\w+$"
)
_TEST = re.compile(
    r"\s*((async )?def test|func Test|@Test\b|#\[(\w+::)?test\]|\[(Test|Fact|Theory)\b|@test "
    r"|[xf]?(it|test|specify)(\.\w+)*[ (]\s*['\"`(\[]|(public )?function test)"
)
_SKIP = re.compile(
    r"\bpytest\.(mark\.)?(skip|xfail)|@(unittest\.)?(skip|expectedFailure)|\.skipTest\("
    r"|\b(it|test|describe|suite)\.(skip|only|todo|fixme)|^\s*x(it|test|describe)\b"
    r"|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|\[Ignore\b|markTestSkipped"
)
_MOST_PATHS = 500


class Weakened(NamedTuple):
    """The files in which that happens."""

    removed: list[str]
    skipped: list[str]


def deleted_tests(git: Git, base: str, head: str, paths: Sequence[str]) -> Iterator[str]:
    tests = set(filter(_TEST_FILE.search, paths))
    if not tests:
        return
    listing = ("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=DR", base, head)
    words = iter(git.paths(*listing))
    for status in words:
        path = next(words)
        is_still_a_test = status[0] == "R" and _TEST_FILE.search(next(words))
        if path in tests and not is_still_a_test:
            yield path


def weakened_tests(git: Git, base: str, head: str, paths: Sequence[str]) -> Weakened:
    """A test that is renamed within its file, or moved to another, is not removed."""
    # Rust keeps its tests beside the code.
    files = [path for path in paths if _TEST_FILE.search(path) or path.endswith(".rs")]
    if not files:
        return Weakened([], [])
    lines = list(_changed_lines(git, base, head, files[:_MOST_PATHS]))
    added = {line for _, sign, line in lines if sign > 0}
    # A bare marker, such as @Test, says nothing of which test it is.
    moved = {line for _, sign, line in lines if sign < 0 and line in added and " " in line}
    tests: Counter[str] = Counter()
    skips: Counter[str] = Counter()
    for path, sign, line in lines:
        if _TEST.match(line) and line not in moved:
            tests[path] += sign
        if _SKIP.search(line):
            skips[path] += sign
    removed = {*deleted_tests(git, base, head, paths), *(-tests)}
    return Weakened(sorted(removed), sorted(+skips) if skips.total() > 0 else [])


def _changed_lines(
    git: Git, base: str, head: str, paths: list[str]
) -> Iterator[tuple[str, int, str]]:
    """Each with its file, and 1 if it was added or -1 if it was removed."""
    patch = ("diff-tree", "-r", "-p", "-M", "-U0", "--no-prefix", base, head, "--")
    text = git.using({"core.quotePath": "false"})(*patch, *map(literal, paths))
    for part in re.split(r"(?m)^diff --git .*\n", text):
        header, _, hunks = part.partition("\n@@")
        names = re.findall(r"(?m)^(?:---|\+\+\+) (?!/dev/null)(.*?)\t?$", header)
        for line in hunks.split("\n")[1:]:
            if line[:1] in ("+", "-"):
                yield names[-1], 1 if line[0] == "+" else -1, line[1:].strip()
