"""What an agent's final answer says between the lines."""

import re

LESSON_KEPT = 200
_ENDING = 800
_CODE = re.compile(r"```.*?```|`[^`\n]*`|https?://\S+", re.DOTALL)
_ASKING = re.compile(
    r"[?？؟][\"'”)*_]*(\s|$)|？"
    r"|\b(let me know|tell me) (which|whether|what|how|where)\b"
    r"|\b(please|need you to) (confirm|clarify|specify|advise|choose|decide|provide)\b",
    re.IGNORECASE,
)
_ADMISSION = re.compile(
    r"(\bnot|n't)( yet| been| fully)* (done|implemented|finished|completed?|working)\b"
    r"|\b(could not|couldn't|did not|didn't|unable to) (finish|implement|complete|fix|get)\b"
    r"|\bstill (missing|to do|fails?|failing)\b|\bleft (to do|undone|as a stub)\b",
    re.IGNORECASE,
)
_NOTHING = r"[*_ ]*(?:none|nothing|n/a|-)?[*_. ]*$"
_LEARNED = re.compile(
    rf"^[-*_ ]*learn(?:ed|t):(?!{_NOTHING})[*_ ]*(.+)", re.IGNORECASE | re.MULTILINE
)
_EMPTY_HEADING = re.compile(r"not done:[*_ ]*(none|nothing|n/a)\b", re.IGNORECASE)


def question_in(answer: str) -> str:
    """The end of the answer as one line, if that asks the reader something."""
    ending = answer.strip()[-_ENDING:]
    if not _ASKING.search(_CODE.sub("", ending)):
        return ""
    return ("…" if len(answer.strip()) > _ENDING else "") + " ".join(ending.split())


def admission_in(answer: str) -> str:
    """The first line that says that a part of the work is missing."""
    for line in answer.splitlines():
        if _ADMISSION.search(_CODE.sub("", line)) and not _EMPTY_HEADING.search(line):
            return line.strip()
    return ""


def lesson_in(answer: str) -> str:
    found = _LEARNED.search(answer)
    return " ".join(found[1].split())[:LESSON_KEPT] if found else ""
