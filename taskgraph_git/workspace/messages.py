"""Wording our commit of an agent's work so that the repository's commit-msg hook accepts it."""

import re
from collections.abc import Iterator

from taskgraph_git.workspace.tree import Tree

_RECENT_COMMITS = 30
# As in "fix(parser): ", "ABC-12 " and "[core] ".
_PREFIX = re.compile(r"\[[^\]]+\]:? |[A-Z][A-Z0-9]+-[0-9]+:? |[\w./()!-]+: |:\w+: ")


def accepted_by_hook(tree: Tree, subject: str) -> str:
    """The first wording that passes. If none does, the usual one, whose refusal says why."""
    git, path = tree.git_with_hooks, tree.git_dir / "COMMIT_EDITMSG"
    for message in _wordings(tree, subject):
        path.write_bytes(message.encode(errors="replace"))
        if git.maybe("hook", "run", "--ignore-missing", "commit-msg", "--", str(path)) is not None:
            return message
    return f"Finish {subject}"


def _wordings(tree: Tree, subject: str) -> Iterator[str]:
    yield f"Finish {subject}"
    title, _, body = subject.partition("\n")
    short = title.partition(":")[0]
    log = tree.git(
        "log", f"-{_RECENT_COMMITS}", "--no-merges", "--no-show-signature", "--format=%s"
    )
    used = [found[0] for line in log.splitlines() if (found := _PREFIX.match(line))]
    # A ticket that the task names is the right one. One from history is the last resort.
    tickets = re.findall(r"\b[A-Z][A-Z0-9]+-[0-9]+\b", title)
    own = [f"{ticket}{end}" for ticket in tickets for end in (": ", " ")]
    prefixes = dict.fromkeys((*own, "feat: ", "chore: ", *used[:5], ""))
    author = tree.git("var", "GIT_AUTHOR_IDENT").rpartition(">")[0]
    for signature in ("", f"Signed-off-by: {author}>\n"):
        for prefix in prefixes:
            for words in (f"finish {title}", f"finish {short}", f"Finish {short}"):
                yield f"{prefix}{words}\n{body}{signature}"
