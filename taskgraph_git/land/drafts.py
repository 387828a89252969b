"""The commits that stand for a task's work in a history without merges."""

import re
from collections.abc import Callable
from typing import NamedTuple

from taskgraph_git.git.messages import filled
from taskgraph_git.git.trees import Spine, replay
from taskgraph_git.land.target import Draft, LocalBranch, Style
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import TaskRef

_LOG = ("log", "-z", "--reverse", "--topo-order", "--no-merges", "--no-show-signature")
_FORMAT = "--format=%H%x1f%an%x1f%ae%x1f%aI%x1f%B"
_AUTHOR = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
_CREDIT = re.compile(r"[\w-]+-by: .*|Change-Id: .*", re.IGNORECASE)


class Candidate(NamedTuple):
    name: str
    task: TaskRef
    base: str
    head: str
    subject: str  # The task in a line, and its trailer.
    # Asked at the last moment, because a person may have cancelled the task.
    is_wanted: Callable[[], bool]
    # Puts its status and spend into the tasks file.
    record: Callable[[TasksFile], None]


class _Commit(NamedTuple):
    id: str
    author: dict[str, str]
    subject: str
    body: list[str]
    credits: list[str]


class Drafts:
    def __init__(self, run: Run, target: LocalBranch, candidate: Candidate) -> None:
        self._run, self._target, self._candidate = run, target, candidate
        self._trailer = candidate.subject.strip().rpartition("\n")[2]

    def from_to(self, onto: Spine, checked: Spine) -> list[Draft]:
        """The last of them holds the code that was checked."""
        commits, drafts = self._commits(), []
        if self._target.style is Style.REBASE:
            drafts = self._replayed(commits, onto)
        if not drafts or drafts[-1].spine.key != checked.key:
            # What an integrator has resolved is in a merge, which cannot be replayed.
            drafts = [Draft(checked, self._squashed_message(commits))]
        return [*drafts[:-1], drafts[-1]._replace(edit=self._candidate.record)]

    def _commits(self) -> list[_Commit]:
        found = []
        span = f"{self._target.ref}..{self._candidate.head}"
        for entry in self._target.git.paths(*_LOG, _FORMAT, span, "--"):
            commit, *author, message = entry.split("\x1f", 4)
            subject, *lines = self._run.secrets.mask(message).strip().split("\n")
            # Only the loop says which task a commit belongs to.
            lines = [line for line in lines if not line.startswith(marks.TRAILER_STARTS)]
            credits = [line for line in lines if _CREDIT.fullmatch(line)]
            body = [line for line in lines if line not in credits]
            named = dict(zip(_AUTHOR, author, strict=True))
            found.append(_Commit(commit, named, subject, body, credits))
        return found

    def _replayed(self, commits: list[_Commit], onto: Spine) -> list[Draft]:
        target, drafts = self._target, []
        for commit in commits:
            tree, conflicts = replay(target.git, f"{commit.id}^", commit.id, onto.tree)
            if set(conflicts) - {target.tasks_path}:
                return []
            before, onto = onto, target.spine(tree)
            if onto.key != before.key:
                message = self._accepted(commit.subject, commit.body, commit.credits, "feat")
                drafts.append(Draft(onto, message, author=commit.author))
        return drafts

    def _squashed_message(self, commits: list[_Commit]) -> str:
        """The first commit says what the work is, and later ones mostly mend it."""
        task = self._candidate.task
        subject, body = f"Finish {self._candidate.subject}".partition("\n")[0], []
        if commits:
            subject = commits[0].subject or subject
            later = list(dict.fromkeys(commit.subject for commit in commits))[1:]
            body = [*commits[0].body, "", *(f"- {line}" for line in later)]
        if template := self._run.settings.commit_message:
            values = {"id": task.id, "title": task.title, "subject": subject}
            subject = filled(template, **{key: marks.plain(v) for key, v in values.items()})
        credits = [line for commit in commits for line in commit.credits]
        return self._accepted(subject, body, credits, "feat" if commits else "chore")

    def _accepted(self, subject: str, body: list[str], credits: list[str], kind: str) -> str:
        trailers = "\n".join([*dict.fromkeys(credits), self._trailer])
        paragraphs = filter(None, (subject, "\n".join(body).strip(), trailers))
        return self._run.messages.accepted(
            re.sub(r"\n{3,}", "\n\n", "\n\n".join(paragraphs)) + "\n",
            f"{subject}\n\n{trailers}\n",
            f"Finish {self._candidate.subject}",
            kind=kind,
        )
