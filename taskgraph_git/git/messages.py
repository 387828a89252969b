"""Wording our commits so that the repository's commit-msg hook accepts them."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.git.hooks import Hooks

_RECENT_COMMITS = 30
# As in "fix(parser): ", "ABC-12 " and "[core] ".
_PREFIX = re.compile(r"\[[^\]]+\]:? |[A-Z][A-Z0-9]+-[0-9]+:? |[\w./()!-]+: |:\w+: ")
_TICKET = re.compile(r"\b[A-Z][A-Z0-9]+-[0-9]+\b")


class MessageRefused(TaskgraphError):
    pass


class _Form(NamedTuple):
    """One way to reword a message. `template` is as loop.commitMessage is."""

    template: str = "{subject}"
    is_lower_case: bool = False
    is_short: bool = False
    is_signed_off: bool = False


def filled(template: str, **values: str) -> str:
    """In one pass, so that braces in a value stay text."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], ""), template)


class Messages:
    def __init__(self, git: Git, template: str | None = None) -> None:
        self._git, self._template = git, template
        # A hook can take a second, so what it has accepted is tried first.
        self._last_form: dict[str, _Form] = {}

    def accepted(self, message: str, *others: str, kind: str = "chore") -> str:
        """The first wording that passes, as the hook leaves it. `kind` is a conventional type."""
        if not self._has_hook:
            return message
        first_refusal = None
        for form, text in self._wordings((message, *others), kind):
            try:
                accepted = self._through_hook(text)
            except MessageRefused as refusal:
                first_refusal = first_refusal or refusal
                continue
            if form != _Form():
                self._last_form[kind] = form
            return accepted
        assert first_refusal
        raise first_refusal

    def best(self, message: str, *, kind: str = "chore") -> str:
        """For a commit that has to be made even if the hook takes no wording."""
        try:
            return self.accepted(message, kind=kind)
        except MessageRefused:
            return message

    @cached_property
    def _has_hook(self) -> bool:
        hooks = Hooks(self._git)
        folder = self._git("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        return hooks.has_users_own("commit-msg", Path(folder))

    @cached_property
    def _git_dir(self) -> str:
        return self._git("rev-parse", "--absolute-git-dir")

    def _through_hook(self, message: str) -> str:
        with NamedTemporaryFile(dir=self._git_dir, prefix="TASKGRAPH_MSG_") as file:
            path = Path(file.name)
            path.write_bytes(message.encode(errors="replace"))
            # As git gives it: many hooks do not quote it, and the folder may have a space.
            named = os.path.relpath(path, self._git.folder.resolve())
            args = ("hook", "run", "--ignore-missing", "commit-msg", "--", named)
            done = self._git.attempt(*args)
            if not done.returncode:
                return path.read_text(errors="replace")
        subject, said = message.partition("\n")[0], self._git.failure(args, done).output
        raise MessageRefused(
            f'Your commit-msg hook refuses "{subject}", and every rewording.\n{said}'.strip(),
            'Set loop.commitMessage to a form that it takes, such as "ABC-1: {subject}".',
        )

    def _wordings(self, messages: tuple[str, ...], kind: str) -> Iterator[tuple[_Form, str]]:
        tried = set()
        for message in messages:
            for form in self._forms(message, kind):
                text = self._in_form(message, form)
                if text not in tried:
                    tried.add(text)
                    yield form, text

    def _forms(self, message: str, kind: str) -> Iterator[_Form]:
        yield _Form()
        # A ticket that the task names is the right one. One from history is the last resort.
        for ticket in _TICKET.findall(message.partition("\n")[0])[:1]:
            yield from (_Form(f"{ticket}{end}{{subject}}") for end in (": ", " "))
        if kind in self._last_form:
            yield self._last_form[kind]
        templates = [f"{kind}: {{subject}}", self._template or "{subject}", "feat: {subject}"]
        templates += [f"{prefix}{{subject}}" for prefix in self._used_prefixes]
        for is_signed_off in (False, True):
            for template in dict.fromkeys((*templates, "{subject}")):
                for is_lower_case, is_short in ((True, False), (True, True), (False, True)):
                    yield _Form(template, is_lower_case, is_short, is_signed_off)

    def _in_form(self, message: str, form: _Form) -> str:
        if form == _Form():
            return message
        subject, _, body = message.strip().partition("\n")
        if form.template != "{subject}" and (prefix := _PREFIX.match(subject)):
            subject = subject[prefix.end() :]
        if form.is_short and re.match(r"[\w ]* task \S+: ", subject):
            subject = subject.partition(":")[0]
        if form.is_lower_case and form.template != "{subject}":
            subject = subject[:1].lower() + subject[1:]
        lines = [filled(form.template, subject=subject, title=subject), body]
        if form.is_signed_off:
            author = self._git("var", "GIT_AUTHOR_IDENT").rpartition(">")[0]
            lines.append(f"Signed-off-by: {author}>")
        return "\n".join(lines).rstrip() + "\n"

    @cached_property
    def _used_prefixes(self) -> list[str]:
        log = ("log", f"-{_RECENT_COMMITS}", "--no-merges", "--no-show-signature", "--format=%s")
        subjects = (self._git.maybe(*log) or "").splitlines()
        return list(dict.fromkeys(m[0] for line in subjects if (m := _PREFIX.match(line))))[:5]
