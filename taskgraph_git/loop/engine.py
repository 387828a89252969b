"""A run of the loop from start to end: its parts are put together here."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from taskgraph_git.agent.invoke import Agents
from taskgraph_git.agent.prompting import developer_instructions
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.ignoring import ignore_for_now, ignore_rules
from taskgraph_git.git.unlanded import done_but_unlanded
from taskgraph_git.guard.protected import Protected
from taskgraph_git.guard.user_edits import UserEdits
from taskgraph_git.land.checks import Checks
from taskgraph_git.land.target import LocalBranch
from taskgraph_git.loop import preflight
from taskgraph_git.loop.announcements import announce_approvals, announce_progress
from taskgraph_git.loop.claims import FileClaims, task_branches
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.limits import Limits
from taskgraph_git.loop.max_cost import Ask
from taskgraph_git.loop.options import Options
from taskgraph_git.loop.records import Records
from taskgraph_git.loop.recovery import recover
from taskgraph_git.loop.rehearsal import Rehearsal
from taskgraph_git.loop.remainder import why_nothing_is_left
from taskgraph_git.loop.runner import Threads
from taskgraph_git.loop.scheduler import Scheduler
from taskgraph_git.loop.selection import iteration_limit
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Work
from taskgraph_git.run.run import Ending, Run
from taskgraph_git.spend.stories import Stories
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.claims import try_lock
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.project import Project
from taskgraph_git.workspace.included import files_with_secrets
from taskgraph_git.workspace.pool import Pool

PROGRESS_FILE = "progress.txt"


def run_loop(agents: Agents, options: Options, branch: str | None, ask: Ask | None) -> None:
    """Work until nothing more can be done. `run.ending` then says why."""
    run, journals = agents.run, Journals(agents.run.project)
    with open_context(agents, options, branch) as context:
        graph = context.graph()
        works = journals.by_task(graph)
        limit = iteration_limit(graph, works, options)
        limits = Limits(run, options, limit, ask)
        _announce_start(context, limit, graph)
        _schedule(context, limits)
    if limits.is_halted and run.has_unrecorded_spend:
        context.records.release([])  # A task may have failed before it could record its own.
    run.has_unrecorded_spend = False
    graph = context.graph()
    works = journals.by_task(graph)
    announce_progress(run, graph)
    announce_approvals(run, graph, works)
    run.ending = limits.ending or why_nothing_is_left(
        graph, works, options, branch, run.view.typed, done_but_unlanded(run.project, graph)
    )


def _announce_start(context: Context, limit: int | None, graph: Graph) -> None:
    run, options = context.run, context.options
    typed_check = options.verify if options.verify != run.settings.verify_command else None
    run.emit(
        "loop_started",
        workers=options.workers,
        iterations=limit,
        maxCost=options.max_cost,
        typedCheck=typed_check and run.secrets.mask(typed_check),
    )
    if not options.only_lands:
        preflight.say_if_uncapped(run)
        for text in preflight.notices(run, options, graph):
            run.notice(text)


def try_confinement(agents: Agents, options: Options, branch: str | None) -> None:
    """Raises if that breaks the check, so that not even a plan is paid for."""
    if options.verify and (agents.run.sandbox or agents.run.secrets.withheld):
        with open_context(agents, options, branch) as context:
            Rehearsal(context).try_confinement()


@contextmanager
def open_context(agents: Agents, options: Options, branch: str | None) -> Iterator[Context]:
    run, mode = agents.run, options.mode
    with ExitStack() as stack:
        if mode.in_place:
            stack.enter_context(_alone_in_checkout(run))
        _ignore_our_local_files(run)
        target = None
        if branch:
            # A sequential run follows its agents to whichever branch they are on.
            target = LocalBranch(run, "HEAD" if mode.in_place else branch)
        private_files = _learn_secrets(run)
        records = Records(run, target, merges=options.merge)
        recover(run, records, target, commits_edits=not options.only_lands)
        if mode.in_place and run.project.checkout and run.project.git_common_dir:
            edits = UserEdits(run, run.git(run.project.checkout))
            edits.keep_what_differs()
            stack.callback(edits.forget)
            stack.callback(ignore_for_now, run.project.git_common_dir, ())
        pool = checks = None
        if run.project.checkout and mode.is_gated and not options.picks_own_work:
            pool = stack.enter_context(closing(Pool(run, options.verify)))
        if options.verify and not options.picks_own_work:
            checks = Checks(run, options.verify, pool, options.workers or 1)
        instructions = developer_instructions(options.prompt, has_task=not options.picks_own_work)
        protected = Protected(run, options.verify) if run.project.checkout else None
        yield Context(
            run,
            agents,
            options,
            records,
            target,
            pool,
            checks,
            instructions,
            protected,
            private_files,
            Stories(run.project, run.view),
        )


def _learn_secrets(run: Run) -> list[str]:
    """Returns the files that they are from."""
    checkout = run.project.checkout
    if checkout is None:
        return []
    git = run.git(checkout)
    names = files_with_secrets(run, git)
    # Unfinished work in the checkout is on the branch, and has not been accepted.
    begun = [work.place for work in Journals(run.project).all() if work.branch is None]
    oldest = min(begun, key=lambda place: place.opened_at).base if begun else ""
    start = (oldest and git.commit_id(oldest)) or git.commit_id("HEAD")
    run.secrets.learn(start, {name: checkout / name for name in names})
    return names


def _schedule(context: Context, limits: Limits) -> None:
    run, branches = context.run, None
    if context.target and context.options.workers:
        branches = task_branches(context.target.git)
    claims = FileClaims(run.project, run.tag, branches)
    with closing(Threads(context)) as runner:
        scheduler = Scheduler(context, claims, limits, runner, Rehearsal(context).once)
        try:
            if context.options.picks_own_work:
                _end_own_work(scheduler.work_alone(), limits)
            else:
                scheduler.work_through_tasks()
        except BaseException:
            if scheduler.has_active_work:
                run.interrupted.set()  # Nothing could record what its agents go on to do.
            raise
    if limits.errors:
        limits.halt(limits.errors[-1][1])
    is_lenient = context.options.mode.in_place and not context.options.only_lands
    if context.checks and context.checks.has_only_failed and is_lenient:
        limits.halt(
            f"The check `{context.checks.command}` has never passed, so no task was held to it.",
            "Make it pass, then look over the tasks that this run has finished.",
        )


def _end_own_work(work: Work, limits: Limits) -> None:
    if work.landed:
        limits.refuse(Ending("complete", work.reason))
    elif work.hold:
        limits.refuse(Ending("blocked", f"It stopped because {work.reason}."))


def checkout_lock(project: Project) -> Path:
    """A sequential run holds it."""
    return (project.git_dir or project.state_dir) / "taskgraph-loop.lock"


@contextmanager
def _alone_in_checkout(run: Run) -> Iterator[None]:
    project = run.project
    lock = try_lock(checkout_lock(project))
    if lock is None:
        raise TaskgraphError(
            "Another loop is working in this checkout, and their agents would mix up their files.",
            "Wait for it, run `taskgraph stop`, or add --parallel.",
        )
    with lock:
        yield


def _ignore_our_local_files(run: Run) -> None:
    """`init` lists them in a file, which may not be on this branch."""
    project = run.project
    if project.checkout and project.git_common_dir:
        folder = project.folder.relative_to(project.checkout)
        rules = ignore_rules((folder / name).as_posix() for name in (PROGRESS_FILE, "state.json"))
        with project.lock():
            disk.add_lines(project.git_common_dir / "info" / "exclude", rules)
