"""What the steps of one run share on this machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from taskgraph_git.agent.backend import Access, Outcome, Request
from taskgraph_git.agent.invoke import Agents
from taskgraph_git.guard.escort import Doings, Escort
from taskgraph_git.guard.protected import Protected
from taskgraph_git.land.checks import Checks
from taskgraph_git.land.target import LocalBranch
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.options import Options
from taskgraph_git.loop.records import Records
from taskgraph_git.loop.reports import Report
from taskgraph_git.loop.step import Result, Step
from taskgraph_git.loop.work import Work
from taskgraph_git.run.run import Run
from taskgraph_git.spend.stories import Stories
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.running import Changes
from taskgraph_git.workspace.base import Workspace
from taskgraph_git.workspace.in_place import InPlace
from taskgraph_git.workspace.pool import Pool
from taskgraph_git.workspace.worktree import Worktree


@dataclass(frozen=True)
class Context:
    run: Run
    agents: Agents
    options: Options
    records: Records
    # None where there is no commit to build on.
    target: LocalBranch | None
    # None in a run that needs no worktree.
    pool: Pool | None
    checks: Checks | None
    # Read once, so that every developer of the run gets the same start, which is cached.
    developer_instructions: str
    # None outside a repository.
    protected: Protected | None
    # The user's ignored files that hold secrets.
    private_files: Sequence[str]
    stories: Stories

    def graph(self) -> Graph:
        """The tasks as they stand, running ones included."""
        return self.run.project.view().graph(self.run.tag)

    def workspace_of(self, work: Work) -> Workspace:
        if work.branch is None:
            return InPlace(self.run, work.place, self.private_files, is_judged=work.gated)
        assert self.pool and self.target
        return Worktree(self.run, self.pool, work.name, work.branch, self.target.ref, work.place)


class Job:
    """One step while a worker carries it out. What it has learned survives an error."""

    def __init__(self, context: Context, step: Step) -> None:
        self.context, self.run = context, context.run
        self.step, self.work, self.assignment = step, step.work, step.assignment
        self.workspace = context.workspace_of(step.work)
        self.report = Report(context.run, context.records, step.work)
        self.result = Result()
        self.harm: list[str] = []  # What its agents did past the guards.
        self.doings = Doings()

    @property
    def worktree(self) -> Worktree:
        assert isinstance(self.workspace, Worktree)
        return self.workspace

    @property
    def target(self) -> LocalBranch:
        assert self.context.target
        return self.context.target

    def note(self, event: Event) -> None:
        """It may quote a hook or a reviewer, and goes into the journal and the next prompt."""
        mask = self.run.secrets.mask
        self.result.events.append(replace(event, reason=mask(event.reason), text=mask(event.text)))

    def invoke(self, request: Request) -> Outcome:
        if request.access is not Access.ALL or self.run.project.checkout is None:
            return self._invoke(request)
        work, place = self.work, self.workspace.place
        escort = Escort.begin(self.run, work.name, request.site.folder, self.report.folder.path)
        try:
            own, commits = escort.own_refs(work.branch), place.own_commits or ()
            site = escort.fence.put_up(request.site, own, commits, self._placeholders(request))
            return self._invoke(replace(request, site=site))
        finally:
            target = self.context.target
            self.harm += escort.end(work.branch, place.base, target.own_commits if target else ())
            self.doings = escort.doings

    def _placeholders(self, request: Request) -> list[str]:
        backend = self.context.agents.backend
        return backend.placeholder_rules(request.site.folder) if self.run.sandbox else []

    def _invoke(self, request: Request) -> Outcome:
        changes = Changes(self.run.project.state_dir, self.work.name, self.work.prior)
        outcome = self.context.agents.invoke(replace(request, stop_file=changes.stop_file))
        self.result.outcomes.append(outcome)
        if outcome.receipt:
            self.note(Event(Kind.PAID, values=dict([outcome.receipt])))
        return outcome
