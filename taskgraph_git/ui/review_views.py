"""The review in words and as JSON. The screen and the HTML page show the same parts."""

from collections.abc import Iterator
from typing import NamedTuple

from taskgraph_git.review.needs import Kind, Need
from taskgraph_git.review.sheet import FLAGS, Entry, Sheet
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import dollars, usd
from taskgraph_git.tasks.notes import ASKS
from taskgraph_git.ui.run_words import summary_line
from taskgraph_git.ui.text import cause_text, count, one_line, paint, safe, wrapped, wrapped_cause

_MOST_FILES = 8
_LABEL_COLUMNS = 10
_NEEDS, _NEXT = "Needs you", "Next"


class Part(NamedTuple):
    label: str
    text: str  # It may have lines, and nothing that acts on a terminal.
    style: str = ""


def state_of(entry: Entry) -> tuple[str, str]:
    """A mark and a word, and their colour."""
    if entry.need:
        kind = entry.need.kind
        if kind is Kind.APPROVAL:
            return "◆ to approve", "magenta"
        return ("? question", "yellow") if kind is Kind.QUESTION else (f"! {kind}", "red")
    if entry.outcome == "done":
        return ("⚑ done", "yellow") if entry.flags else ("✓ done", "green")
    return ("◐ running", "cyan") if entry.outcome == "running" else (f"○ {entry.outcome}", "dim")


def gist_of(entry: Entry) -> str:
    """In one line, why it is worth a look."""
    flags = ", ".join(FLAGS[flag] for flag in entry.flags)
    if entry.need is None or entry.need.kind is Kind.APPROVAL:
        return flags
    return need_line(entry.need)


def need_line(need: Need, *, in_full: bool = False) -> str:
    cause = need.cause if in_full else need.cause.removeprefix(ASKS)
    return one_line(cause.partition("\n")[0].removesuffix(":"))


def parts_of(entry: Entry, *, in_full: bool) -> Iterator[Part]:
    story = entry.story
    if entry.need:
        yield Part(_NEEDS, cause_text(entry.need.cause), "yellow")
    for flag, about in entry.flags.items():
        yield Part(
            "Flag", one_line(": ".join(filter(None, (FLAGS[flag], ", ".join(about))))), "yellow"
        )
    is_repeated = entry.need and " ".join(story.answer.split()) in entry.need.cause
    if story.answer and not is_repeated:
        yield Part("Answer", safe(story.answer))
    if story.score is not None:
        findings = [f"- {one_line(finding)}" for finding in story.findings]
        yield Part("QA", "\n".join([f"scored {story.score:.4g}", *findings]))
    if entry.files:
        shown = entry.files if in_full else entry.files[:_MOST_FILES]
        more = len(entry.files) - len(shown)
        yield Part("Files", one_line(", ".join(shown) + (f" and {more:,} more" if more else "")))
    if entry.branch:
        yield Part("Branch", one_line(entry.branch))
    if entry.need:
        yield Part(_NEXT, "\n".join(map(one_line, entry.need.steps)), "cyan")


def groups_of(sheet: Sheet) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in sheet.entries:
        name = "Landed" if entry.outcome == "done" else "Others"
        groups.setdefault("Needs you" if entry.need else name, []).append(entry)
    return groups


def totals_line(sheet: Sheet) -> str:
    groups = groups_of(sheet)
    waiting, landed = len(groups.get("Needs you", ())), groups.get("Landed", [])
    flagged = sum(bool(entry.flags) for entry in landed)
    facts = [
        f"{count(waiting, 'task needs', 'tasks need')} you" if waiting else "Nothing needs you",
        f"{len(landed):,} landed" + (f", {flagged:,} flagged" if flagged else ""),
        dollars(sum(entry.micros for entry in sheet.entries)),
    ]
    return " · ".join(facts)


def last_run_lines(sheet: Sheet) -> list[str]:
    if (run := sheet.last_run) is None:
        return []
    lines = [f"Last run: {summary_line(run)}"]
    return [*lines, cause_text(f"{run.reason}\n{run.hint}")] if run.status == "error" else lines


def review_text(sheet: Sheet) -> str:
    if not sheet.entries:
        return "\n".join([*last_run_lines(sheet), "There is nothing to review."])
    blocks = ["\n".join([paint(totals_line(sheet), "bold"), *last_run_lines(sheet)])]
    for name, entries in groups_of(sheet).items():
        blocks.append(paint(f"{name} ({len(entries):,})", "bold"))
        blocks += [entry_text(entry, in_full=False) for entry in entries]
    return "\n\n".join(blocks)


def entry_text(entry: Entry, *, in_full: bool) -> str:
    name = one_line(f"{entry.id}  {entry.title}")
    lines = [f"{paint(*state_of(entry))}  {name} · {dollars(entry.micros)}"]
    indent = " " * (_LABEL_COLUMNS + 2)
    for label, text, style in parts_of(entry, in_full=in_full):
        if label == _NEXT:
            body = text.replace("\n", f"\n{indent}")  # A command is to be copied whole.
        else:
            body = wrapped_cause(text, indent) if label == _NEEDS else wrapped(text, indent)
        lines.append(f"  {paint(label.ljust(_LABEL_COLUMNS), style or 'dim')}{body.lstrip()}")
    return "\n".join(lines)


def need_json(need: Need | None) -> Json:
    if need is None:
        return {"needs": "", "needKind": None, "next": []}
    return {"needs": need.cause, "needKind": need.kind, "next": need.steps}


def review_json(sheet: Sheet) -> Json:
    tasks = [
        {
            "id": entry.id,
            "title": entry.title,
            "outcome": entry.outcome,
            **need_json(entry.need),
            "flags": list(entry.flags),
            "flagDetails": entry.flags,
            "files": entry.files,
            "usd": usd(entry.micros),
            "answer": entry.story.answer,
            "qaScore": entry.story.score,
            "findings": entry.story.findings,
            "branch": entry.branch,
        }
        for entry in sheet.entries
    ]
    return {"tag": sheet.tag, "tasks": tasks}
