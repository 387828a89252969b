"""Failures that users are meant to read."""


class TaskgraphError(Exception):
    """Names the cause, and carries the next step as data."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(TaskgraphError):
    """The command was typed in a way that cannot work."""

    exit_code = 2
