"""Reading many objects from one git process."""

from collections.abc import Iterator
from contextlib import contextmanager

from taskgraph_git.git.command import Conversation, Git, GitError

_COMMAND = ("cat-file", "--batch-command")


class Objects:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def size_of(self, name: str) -> int:
        return self._ask("info", name)

    def id_of(self, name: str) -> str | None:
        """None when there is no such object."""
        answer = self._conversation(f"info {name}\n".encode(errors="surrogateescape"))
        return answer.partition(" ")[0] if answer.rpartition(" ")[2].isdigit() else None

    def read(self, name: str) -> bytes:
        return self._conversation.read(self._ask("contents", name) + 1)[:-1]

    def _ask(self, verb: str, name: str) -> int:
        size = self._conversation(f"{verb} {name}\n".encode()).rpartition(" ")[2]
        if not size.isdigit():
            raise GitError(_COMMAND, f"the object {name} cannot be read")
        return int(size)


@contextmanager
def open_objects(git: Git) -> Iterator[Objects]:
    with git.conversation(*_COMMAND) as conversation:
        yield Objects(conversation)
