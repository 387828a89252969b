"""The scheduler of a parallel run: a free worker starts the best ready task at once."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.loop.attempt import Strikes
from taskgraph_git.loop.board import Claim
from taskgraph_git.loop.checks import Checks, complaint_about
from taskgraph_git.loop.crew import Crew
from taskgraph_git.loop.gate import Seat
from taskgraph_git.loop.job import Ending, Job, Site
from taskgraph_git.loop.landing import LandingQueue
from taskgraph_git.loop.mainline import Mainline
from taskgraph_git.loop.review import Reviewers
from taskgraph_git.loop.selection import Selection
from taskgraph_git.loop.work import Work
from taskgraph_git.loop.worktrees import Worktrees
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.scores import Scores

_POLL_SECONDS = 0.25
_SECONDS_BETWEEN_LOOKS = 2
_MOST_JOBS = 256
_MOST_RETRIES = 3


class ParallelLoop:
    def __init__(self, crew: Crew, mainline: Mainline) -> None:
        self._crew, self._mainline = crew, mainline
        self._run, self._gate, self._options = crew.run, crew.gate, crew.options
        self._jobs: dict[Future[None], Claim] = {}
        self._endings: dict[Claim, Ending] = {}
        self._strikes: dict[str, Strikes] = {}
        self._retries: Counter[str] = Counter()
        self._wake = threading.Event()
        self._gate.on_change = self._wake.set
        self._is_held_up = False
        self._has_checked_start = False
        self._looked_at_checkout = 0.0
        listing = ("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/taskgraph/")
        self._branches = set(mainline.git(*listing).split("\n"))

    def run(self) -> None:
        run, options = self._run, self._options
        with ExitStack() as stack:
            worktrees = Worktrees(run)
            stack.callback(worktrees.close)
            checks = queue = None
            if options.verify:
                checks = Checks(run, options.verify, worktrees, options.workers)
                stack.callback(checks.close)
            if options.merge:
                queue = LandingQueue(run, self._crew.board, self._mainline, checks)
                queue.trusts_tip = options.starts_empty
                stack.callback(queue.close)
            reviewers = Reviewers(self._crew.agents, options, self._gate, worktrees)
            self._site = Site(self._mainline, worktrees, reviewers, checks, queue)
            self._threads = stack.enter_context(ThreadPoolExecutor(_MOST_JOBS))
            try:
                self._schedule()
            except BaseException:
                self._gate.halt("", "")
                raise

    def _schedule(self) -> None:
        seen = None
        while True:
            woken = self._wake.is_set()
            self._wake.clear()
            self._collect()
            was_idle = not self._jobs
            if woken or was_idle or self._is_held_up or seen != self._file_state():
                seen = self._file_state()
                self._start_what_can_start()
            if self._retry_held(now=not self._jobs):
                continue
            if was_idle and not self._jobs and not self._is_held_up:
                return
            self._wake.wait(_POLL_SECONDS if self._jobs or self._is_held_up else 0)

    def _file_state(self) -> tuple[int, int] | None:
        path = self._run.project.tasks_path
        try:
            return path.stat().st_ino, path.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def _collect(self) -> None:
        for future in [future for future in self._jobs if future.done()]:
            del self._jobs[future]
            try:
                future.result()
            except TaskgraphError as error:
                self._gate.halt(error.message, error.hint)

    def _start_what_can_start(self) -> None:
        self._is_held_up = False
        if self._gate.is_closed or self._crew.is_asked_to_stop():
            return
        try:
            graph = self._crew.board.graph()
        except TaskgraphError:
            if not self._jobs:
                raise
            return  # An editor is halfway through saving it.
        self._crew.report_progress(graph)
        works = self._crew.board.store.by_task(graph)
        wanted = self._choose(graph, works)
        if not wanted and self._jobs:
            return
        if not (self._is_on_branch() and wanted):
            return
        self._check_start()
        seats: dict[str, Seat] = {}
        for task in wanted:
            seat, work = Seat(), works.get(task.id)
            needs_no_developer = work and work.is_resumable(task) and work.stage != "develop"
            if needs_no_developer or self._gate.enter(seat, "developer", wait=False):
                seats[task.id] = seat
            else:
                self._is_held_up = self._gate.is_paused
        if seats:
            self._claim_and_start(seats, {t.ref: t.status for t in wanted if t.id in seats})

    def _claim_and_start(self, seats: dict[str, Seat], chosen: dict[TaskRef, str]) -> None:
        try:
            for claim in self._crew.board.claim(chosen, branches=self._branches):
                # Opened again, a task starts afresh, except that its iterations still count.
                name, most = claim.work.name, self._options.max_iterations
                used = self._strikes[name].iterations if name in self._strikes else 0
                strikes = self._strikes[name] = Strikes(most, used)
                job = Job(self._crew, self._site, claim, seats.pop(claim.unit.id), strikes)
                future = self._threads.submit(job.run, self._settler(claim))
                self._jobs[future] = claim
                future.add_done_callback(lambda _: self._wake.set())
        finally:
            self._is_held_up |= bool(seats)  # Another loop was quicker. Choose again.
            for seat in seats.values():
                self._gate.leave(seat)

    def _settler(self, claim: Claim) -> Callable[[Ending], None]:
        def settled(ending: Ending) -> None:
            self._endings[claim] = ending
            self._wake.set()

        return settled

    def _choose(self, graph: Graph, works: dict[str, Work]) -> list[Task]:
        def ids_of(claims: Iterable[Claim]) -> set[str]:
            return {task.id for claim in claims if (task := graph.locate(claim.work.ref))}

        for claim, ending in self._endings.copy().items():
            task = ending.outcome in ("blocked", "done") and graph.locate(claim.work.ref)
            if task and task.status == "pending" and self._is_on_branch():
                del self._endings[claim]  # The user has opened it again.
        skip = ids_of([*self._jobs.values(), *self._endings.copy()])
        ref = self._mainline.ref
        skip |= {key for key, work in works.items() if work.is_for_another(ref, graph.get(key))}
        if not self._options.merge:
            in_review = {task.id for task in graph.tasks if task.status == "review"}
            skip |= {
                task_id for task_id in in_review & works.keys() if works[task_id].stage != "review"
            }
        if self._options.task_id:
            task = graph.get(self._options.task_id).top
            is_taken = task.id in skip or (task.id in works and works[task.id].claimed)
            return [] if is_taken or task.finished or clashing_fields(task) else [task]
        selection = Selection(graph, works, Scores(self._run.project, graph))
        waiting = [task for task in selection.open if task.id not in skip]
        self._gate.open_tasks = len(waiting) or 1
        self._site.worktrees.still_needed = max(len(waiting) - self._gate.free_workers, 0)
        # Finished work needs no worker to land.
        landable = [
            task
            for task in waiting
            if task.id in works and works[task.id].stage == "land" and not selection.needs[task.id]
            if works[task.id].is_resumable(task) and not clashing_fields(task)
        ][: max(_MOST_JOBS // 2 - len(self._jobs), 0)]
        landing = ids_of(self._site.queue.about_to_land()) if self._site.queue else set()
        skip |= {task.id for task in landable}
        room = min(self._gate.free_workers, _MOST_JOBS - len(self._jobs) - len(landable))
        is_idle = not (self._jobs or landable)
        return landable + selection.best(room, skip, landing, is_idle=is_idle)

    def _is_on_branch(self) -> bool:
        if self._mainline.position().checked_out:
            return True
        name = self._mainline.name
        reason = f"The checkout is no longer on {name}, so no new task was started."
        self._gate.refusal = self._gate.refusal or ("stopped", reason, f"git switch {name}")
        return False

    def _check_start(self) -> None:
        checks = self._site.checks
        if checks is None or self._has_checked_start or self._options.starts_empty:
            return
        self._has_checked_start = True
        self._run.notice(f"Checking {self._mainline.name} first: {checks.command}")
        tip = self._mainline.position().tip
        result = checks.run_now(self._mainline.spine(tip).key, tip)
        if not (result.ok or self._run.interrupted.is_set()):
            raise TaskgraphError(
                f"Before any work, {complaint_about(checks.command, result, 2000)}",
                f"No agent was started. Make it pass in a fresh checkout of {self._mainline.name} "
                "(loop.setupCommand can install what it needs), or change --verify.",
            )

    def _retry_held(self, *, now: bool) -> bool:
        """Let work try again to land, once the user's changes to its files are gone."""
        held = {claim: ending for claim, ending in self._endings.copy().items() if ending.paths}
        is_due = now or time.monotonic() - self._looked_at_checkout > _SECONDS_BETWEEN_LOOKS
        is_busy = held and operation_in(self._run.project.git_dir).name
        if not (held and is_due) or is_busy or self._gate.is_closed:
            return False
        self._looked_at_checkout = time.monotonic()
        changed = status_of(self._mainline.git).changed
        freed = [
            claim
            for claim, ending in held.items()
            if ending.paths.isdisjoint(changed) and self._retries[claim.work.name] < _MOST_RETRIES
        ]
        for claim in freed:
            self._retries[claim.work.name] += 1
            del self._endings[claim]
            self._wake.set()
        return bool(freed)
