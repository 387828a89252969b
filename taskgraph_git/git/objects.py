"""Reading many objects from one git process."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from taskgraph_git.git.command import Git, GitError

_COMMAND = ("cat-file", "--batch-command")


class Objects:
    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers = requests, answers

    def size_of(self, name: str) -> int:
        return self._ask("info", name)

    def read(self, name: str) -> bytes:
        return self._answers.read(self._ask("contents", name) + 1)[:-1]

    def _ask(self, verb: str, name: str) -> int:
        with suppress(BrokenPipeError):
            os.write(self._requests.fileno(), f"{verb} {name}\n".encode())
        size = self._answers.readline().strip().rpartition(b" ")[2]
        if not size.isdigit():
            raise GitError(_COMMAND, f"the object {name} cannot be read")
        return int(size)


@contextmanager
def open_objects(git: Git) -> Iterator[Objects]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        git.argv(_COMMAND), stdin=pipe, stdout=pipe, env=git.env, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout
        yield Objects(process.stdin, process.stdout)
