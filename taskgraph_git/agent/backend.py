"""What the rest of taskgraph knows of a coding agent, whichever program it is."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from taskgraph_git.run.commands import Site
from taskgraph_git.run.sandbox import Confinement, Needs
from taskgraph_git.spend.bands import Band, Setup
from taskgraph_git.spend.tokens import ModelUse, Tokens
from taskgraph_git.spend.view import NOT_AN_ATTEMPT
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project


class Access(StrEnum):
    NONE = "none"
    READ = "read"
    ALL = "all"


class Session(NamedTuple):
    id: str
    cost: int


@dataclass(frozen=True)
class Request:
    role: str
    prompt: str
    site: Site
    setup: Setup = field(default_factory=Setup)
    budget: int | None = None
    access: Access = Access.ALL
    schema: Json | None = None
    resume: Session | None = None
    confinement: Confinement | None = None
    # The variables that its commands must not see. It gets those that it needs itself.
    withheld: tuple[str, ...] = ()
    stop_file: Path | None = None  # It is interrupted when this appears.
    # The rest is for the ledger. `task` pays, and `task_id` is what is worked on.
    task: TaskRef | None = None
    task_id: str = ""
    title: str = ""
    iteration: int | None = None
    worker: int = 0
    score: float | None = None
    reuses_sessions: bool = False
    is_parallel: bool = False


class Command(NamedTuple):
    """The prompt goes to its standard input."""

    argv: list[str]
    env: Mapping[str, str]


class Exit(NamedTuple):
    code: int
    stderr: str = ""
    # INTERRUPTED, EXTRA_USAGE, or the reason why we ended it as an error.
    stopped: str = ""
    # What its session had cost before, if it was resumed.
    resumed_at_cost: int | None = None


INTERRUPTED = "interrupted"
EXTRA_USAGE = "stopped at paid extra usage"


class OutcomeKind(StrEnum):
    SUCCESS = "success"
    ERROR = "error"
    OUTAGE = "outage"
    BUDGET = "budget"
    INTERRUPTED = INTERRUPTED
    REFUSED = "refused"
    LIMIT = "limit"
    THROTTLED = "throttled"  # The server is busy for now, which is no limit of the account.
    NO_SESSION = "no-session"


@dataclass
class Outcome:
    kind: OutcomeKind = OutcomeKind.SUCCESS
    error: str = ""
    hint: str = ""
    cost: int | None = None
    turns: int = 0
    models: list[ModelUse] = field(default_factory=list)
    answer: str = ""
    structured: Any = None
    denied: list[str] = field(default_factory=list)
    session: Session | None = None
    context_tokens: int = 0
    resets_at: float | None = None
    # The subscription is used up until `resets_at`, and tokens are paid for meanwhile.
    is_extra_usage: bool = False
    # Known once it is in the ledger: what it counts for in the run, and its receipt's id and text.
    counted: int = 0
    receipt: tuple[str, str] | None = None

    @property
    def succeeded(self) -> bool:
        return self.kind is OutcomeKind.SUCCESS

    @property
    def failed(self) -> bool:
        return self.kind in (OutcomeKind.ERROR, OutcomeKind.OUTAGE)

    @property
    def was_an_attempt(self) -> bool:
        """False when the agent could not work, through no fault of the task."""
        return self.kind not in NOT_AN_ATTEMPT

    def said(self, marker: str) -> str | None:
        """The text in `<marker>`, if that is the last line of the final answer."""
        last_line = self.answer.strip().rpartition("\n")[2].strip(" \t`*")
        found = re.fullmatch(rf"<{marker}>(.*?)(</{marker}>)?", last_line)
        if found and self.succeeded:
            return found[1].strip()
        return None


class Text(NamedTuple):
    text: str
    is_subagent: bool = False


class ToolCall(NamedTuple):
    text: str
    is_subagent: bool = False


class ToolResult(NamedTuple):
    text: str
    is_error: bool
    is_subagent: bool = False


class Usage(NamedTuple):
    """One API call's tokens so far. A later event for the same call replaces this one."""

    call: str
    model: str
    tokens: Tokens
    hour_writes: int = 0  # The part of the cache writes that is kept for an hour.


class Retry(NamedTuple):
    cause: str


class Thinking(NamedTuple):
    """A call to the model has begun."""


class ExtraUsage(NamedTuple):
    """The subscription is used up, and from now on tokens are paid for."""


AgentEvent = Text | ToolCall | ToolResult | Usage | Retry | Thinking | ExtraUsage


class Transcript(Protocol):
    """Reads one process's output. It keeps state, because later lines refer to earlier ones."""

    started: bool
    has_result: bool
    # Set when the agent would go on trying what cannot work.
    reason_to_stop: str

    def events(self, line: Json) -> Iterable[AgentEvent]: ...

    def outcome(self, end: Exit) -> Outcome: ...


class Backend(Protocol):
    name: str
    program: tuple[str, ...]
    usual_name: str
    is_usual_program: bool
    install_command: str
    bands: tuple[Band, ...]
    # Patterns for the files from which it learns how to work on a project.
    instruction_paths: tuple[str, ...]
    # Patterns for the files that say what it may do, or make it run something.
    settings_paths: tuple[str, ...]

    def command(self, request: Request, max_turns: int | None) -> Command: ...

    def interactive_command(self, session_id: str | None) -> list[str]:
        """For a person to talk to it, in that session if there is one."""
        ...

    def transcript(self, request: Request | None = None) -> Transcript:
        """With the `request`, it also notices an agent that did not start as it was asked to."""
        ...

    def version(self) -> str:
        """What the installed program says that it is. Raises if that is too old."""
        ...

    def needs(self) -> Needs:
        """What it must have inside a sandbox."""
        ...

    def placeholder_rules(self, folder: Path) -> list[str]:
        """For git to ignore what its sandbox puts among the project's files."""
        ...

    def tidy_up(self, folder: Path, *, was_cut_off: bool) -> None:
        """Remove what its sandbox has left where it worked."""
        ...

    def project_commands(self, project: Project) -> Iterator[tuple[str, str]]:
        """Where the project's own files make it run something, and what they name, as JSON."""
        ...

    def billing_notices(self) -> Iterator[str]: ...
