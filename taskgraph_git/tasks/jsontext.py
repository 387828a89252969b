"""JSON that remembers its text, so that a write changes only the lines it must.

Parsed values are never changed in place. An edit builds new containers around the parts that
it keeps, and `render` copies the original text of every part that it recognises.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from taskgraph_git.errors import TaskgraphError

MAX_BYTES = 128 * 1024 * 1024
MAX_DEPTH = 100

Json = dict[str, Any]
# Key (None in a list), where the member starts, where its value starts and ends, the value.
_Member = tuple[str | None, int, int, int, Any]

_SLIPS = {
    "//": "a comment",
    "/*": "a comment",
    "#": "a comment",
    "```": "a Markdown fence",
    "'": "single quotes",
    "“": "typographic quotes",
}
_SPACE = re.compile(r"[ \t\r\n]*").match
_AFTER_KEY = re.compile(r"[ \t\r\n]*:[ \t\r\n]*").match
_AFTER_VALUE = re.compile(r"[ \t\r\n]*(,[ \t\r\n]*)?").match


class Number(float):
    """A number with its spelling: as ids, 1.10 and 1.1 are different subtasks."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class NotJson(TaskgraphError):
    """The text cannot be read as JSON, or is past a limit."""


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_float=Number, parse_constant=_refuse_constant)
_scan: Callable[[str, int], tuple[Any, int]] = _DECODER.scan_once  # type: ignore[attr-defined]
_scalar_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def same(a: Any, b: Any) -> bool:
    """Equality as JSON means it. In Python 1 == True, which would hide an edit."""
    if a is b:
        return True
    if a != b:
        return False
    if isinstance(a, dict):
        return all(same(value, b[key]) for key, value in a.items())
    if isinstance(a, list):
        return all(map(same, a, b, strict=True))
    return isinstance(a, bool) == isinstance(b, bool)


def clone(value: Any) -> Any:
    """A copy that is safe to change in place."""
    if isinstance(value, dict):
        return {key: clone(item) for key, item in value.items()}
    if isinstance(value, list):
        return [clone(item) for item in value]
    return value


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(item, levels - 1) for item in items)


class JsonText:
    """One parsed file.

    `like` is another version of the same file. Tasks whose text is unchanged are shared with it
    instead of parsed, so that `a is b` tells the caller that they are the same.
    """

    def __init__(self, data: bytes, name: str, like: JsonText | None = None) -> None:
        if len(data) > MAX_BYTES:
            raise NotJson(
                f"{name} is larger than the limit of {MAX_BYTES >> 20} MB.",
                "Move finished tasks or long texts to another file.",
            )
        self.encoding = json.detect_encoding(data)
        self._members: dict[int, list[_Member]] = {}
        self._task_lists: dict[str | None, list[_Member]] = {}
        try:
            self.text = data.decode(self.encoding)
            self._start = _end_of(_SPACE(self.text))
            self.value, self._end = self._read_whole(like)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise NotJson(f"{name}, line {line}: not UTF-8 text.", "Save it as UTF-8.") from None
        except RecursionError:
            raise NotJson(
                f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.",
                "Flatten the value, or move it to a file of its own.",
            ) from None
        except ValueError as error:
            raise _explain(error, self.text, name) from None

    def render(self, value: Any) -> bytes:
        """The file holding `value`, in this file's own layout and encoding."""
        text = self.text
        layout = _Layout(text)
        indent = "" if layout.multiline or not self.value else None
        root: _Member = (None, self._start, self._start, self._end, self.value)
        pieces = [text[: self._start], *self._patch(root, value, indent, layout), text[self._end :]]
        # A lone surrogate has no UTF-8 form, and its backslash form is its JSON escape.
        return b"".join(codecs.iterencode(pieces, self.encoding, "backslashreplace"))

    def _read_whole(self, like: JsonText | None) -> tuple[Any, int]:
        if like and like.text == self.text:
            self._members, self._task_lists = like._members, like._task_lists
            return like.value, like._end
        try:
            value, end = self._read_outline(self._start, (), like)
            if _end_of(_SPACE(self.text, end)) == len(self.text):
                return value, end
        except StopIteration, IndexError, ValueError:
            pass
        _DECODER.decode(self.text)  # Raises the standard message, with its line and column.
        raise ValueError("unreadable JSON")

    def _read_outline(
        self, start: int, path: tuple[str | None, ...], like: JsonText | None
    ) -> tuple[Any, int]:
        """Open the root, the tags and their task lists; the C scanner reads all the rest."""
        opener = self.text[start]
        if opener == "{" and len(path) < 2:
            members, end = self._open(
                start, lambda at, key: self._read_outline(at, (*path, key), like)
            )
            return {member[0]: member[4] for member in members}, end
        if opener == "[" and path and path[-1] == "tasks":
            members, end = self._open(start, self._task_reader(path[0], like))
            self._task_lists[path[0]] = members
            return [member[4] for member in members], end
        return self._read_value(start, None)

    def _read_value(self, start: int, _key: str | None) -> tuple[Any, int]:
        text = self.text
        value, end = _scan(text, start)
        brackets = text.count("{", start, end) + text.count("[", start, end)
        if brackets > MAX_DEPTH and _deeper_than(value, MAX_DEPTH):
            raise RecursionError
        return value, end

    def _task_reader(
        self, tag: str | None, like: JsonText | None
    ) -> Callable[[int, str | None], tuple[Any, int]]:
        if like is None or not (known := like._task_lists.get(tag)):
            return self._read_value
        text, known_text = self.text, like.text
        positions = {_list_key(member[4]): index for index, member in enumerate(known)}
        expected = 0

        def read(start: int, key: str | None) -> tuple[Any, int]:
            nonlocal expected
            if expected < len(known):
                _, _, first, last, value = known[expected]
                if isinstance(value, dict) and text.startswith(known_text[first:last], start):
                    expected += 1
                    return value, start + last - first
            value, end = self._read_value(start, key)
            expected = positions.get(_list_key(value), expected - 1) + 1
            return value, end

        return read

    def _open(
        self, start: int, read: Callable[[int, str | None], tuple[Any, int]]
    ) -> tuple[list[_Member], int]:
        text = self.text
        closer = "}" if text[start] == "{" else "]"
        members: list[_Member] = []
        at = _end_of(_SPACE(text, start + 1))
        more = text[at] != closer
        while more:
            key, value_start = None, at
            if closer == "}":
                key, after_key = _scan(text, at)
                if not isinstance(key, str):
                    raise ValueError
                value_start = _end_of(_AFTER_KEY(text, after_key))
            value, end = read(value_start, key)
            members.append((key, at, value_start, end, value))
            gap = _AFTER_VALUE(text, end)
            assert gap
            at, more = gap.end(), gap.lastindex is not None
        if text[at] != closer:
            raise ValueError
        self._members[start] = members
        return members, at + 1

    def _patch(
        self, member: _Member, new: Any, indent: str | None, layout: _Layout
    ) -> Iterator[str]:
        _, _, start, end, old = member
        text = self.text
        if old is new or (start not in self._members and same(old, new)):
            yield text[start:end]
            return
        if not (old and new and isinstance(old, dict | list) and type(old) is type(new)):
            yield layout.dump(new, indent)
            return
        members = self._members.get(start) or self._open(start, self._read_value)[0]
        lead = text[start + 1 : members[0][1]]
        inner = lead.rpartition("\n")[2] if "\n" in lead else None
        if len(members) > 1:
            usual_gap = text[members[0][3] : members[1][1]]
        else:
            usual_gap = layout.comma if inner is None else "," + lead
        pairs = _pair_keys(members, new) if isinstance(new, dict) else _pair_items(members, new)
        gap = text[start] + lead
        for index, key, value in pairs:
            if index is None:
                yield gap + layout.label(key) + layout.dump(value, inner)
            else:
                kept = members[index]
                yield gap + text[kept[1] : kept[2]]
                yield from self._patch(kept, value, inner, layout)
            inside = index is not None and index + 1 < len(members)
            gap = text[kept[3] : members[index + 1][1]] if inside else usual_gap  # type: ignore[operator]
        yield text[members[-1][3] : end]


_Pair = tuple[int | None, str | None, Any]


def _pair_keys(members: list[_Member], new: Json) -> Iterator[_Pair]:
    last = {member[0]: index for index, member in enumerate(members)}
    for index, (key, _, _, _, old) in enumerate(members):
        if key in new:
            # Of a key that is written twice the last one counts; the first stays as it is.
            yield index, key, new[key] if last[key] == index else old
    yield from ((None, key, value) for key, value in new.items() if key not in last)


def _pair_items(members: list[_Member], new: list[Any]) -> Iterator[_Pair]:
    untouched = {id(member[4]): index for index, member in enumerate(members)}
    found = [untouched.pop(id(item), None) for item in new]
    taken = set(found)
    similar: dict[str, list[int]] = {}
    for index in reversed(range(len(members))):
        if index not in taken:
            similar.setdefault(_list_key(members[index][4]), []).append(index)
    for known, item in zip(found, new, strict=True):
        if known is None and (candidates := similar.get(_list_key(item))):
            known = candidates.pop()
        yield known, None, item


def _list_key(item: Any) -> str:
    return str(item.get("id") if isinstance(item, dict) else item)


class _Layout:
    """How a file spaces its text, for writing new values in the same way."""

    def __init__(self, text: str) -> None:
        head = text[:4096].strip()
        indented = re.search(r'\n([ \t]*)"', head)
        self.multiline = "\n" in head
        self.unit = indented[1] if indented else "  "
        self.newline = "\r\n" if "\r\n" in text[:4096] else "\n"
        colon = re.search(r'"( ?: ?)', head)
        self.colon = colon[1] if colon else ": "
        self.comma = ", " if self.colon.endswith(" ") else ","

    def label(self, key: str | None) -> str:
        return "" if key is None else _scalar_text(key) + self.colon

    def dump(self, value: Any, indent: str | None) -> str:
        """`value` as text; on one line when `indent` is None."""
        if isinstance(value, Number):
            return value.text
        if not value or not isinstance(value, dict | list):
            return _scalar_text(value)
        inner = None if indent is None else indent + self.unit
        if isinstance(value, dict):
            opener, closer = "{}"
            parts = [self.label(key) + self.dump(item, inner) for key, item in value.items()]
        else:
            opener, closer = "[]"
            parts = [self.dump(item, inner) for item in value]
        if inner is None:
            return opener + self.comma.join(parts) + closer
        line = self.newline + inner
        return f"{opener}{line}{(',' + line).join(parts)}{self.newline}{indent}{closer}"


def _end_of(match: re.Match[str] | None) -> int:
    if match is None:
        raise ValueError
    return match.end()


def _explain(error: ValueError, text: str, name: str) -> NotJson:
    if not text.strip():
        return NotJson(f"{name} is empty.", "Restore it from git, or write {} in it.")
    if marker := re.search(r"^<{7}", text, re.MULTILINE):
        line = text.count("\n", 0, marker.start()) + 1
        return NotJson(
            f"{name}, line {line}, column 1: git left conflict markers here.",
            "For a tasks file, `taskgraph resolve` merges the sides field by field.",
        )
    place, cause = "", str(error).partition(";")[0]
    if isinstance(error, json.JSONDecodeError):
        place, cause = f", line {error.lineno}, column {error.colno}", error.msg.removesuffix(" at")
        after = text[error.pos : error.pos + 3]
        cause = next((name for sign, name in _SLIPS.items() if after.startswith(sign)), cause)
        if cause.startswith("Illegal trailing comma"):
            cause = "a comma after the last item"
    elif constant := re.search(r"(?<=[\s:,\[])-?(NaN|Infinity)(?=\s*[,\]}])", text):
        return _explain(json.JSONDecodeError(cause, text, constant.start()), text, name)
    return NotJson(
        f"{name}{place}: not valid JSON ({cause}).",
        "Fix it there, or restore the file from git. Nothing was changed.",
    )
