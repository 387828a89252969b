"""One iteration: a developer's run, and what came of it."""

import re
from dataclasses import replace

from taskgraph_git.agent.answers import question_in
from taskgraph_git.agent.backend import Outcome, OutcomeKind, Request, Session
from taskgraph_git.agent.backends import backend_for
from taskgraph_git.agent.prompting import instructions, with_data
from taskgraph_git.config import Settings
from taskgraph_git.loop.context import Job
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.finishing import fault_in_finished_work, touched_protected
from taskgraph_git.loop.handover import handover_for
from taskgraph_git.loop.options import Options
from taskgraph_git.loop.reports import subtask_event, verdict_in
from taskgraph_git.loop.step import Resumable
from taskgraph_git.loop.work import Work
from taskgraph_git.run.commands import Site
from taskgraph_git.spend.bands import Setup, setup_for
from taskgraph_git.tasks import notes
from taskgraph_git.tasks.fields import OPEN
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.running import parts_of
from taskgraph_git.tasks.scores import Scores
from taskgraph_git.workspace.base import Harm, Mistake

_ANSWER_KEPT = 4000


def developer_setup(
    work: Work | None, score: float | None, options: Options, settings: Settings
) -> Setup:
    return (
        Setup((work.model if work else None) or options.model)
        .over(setup_for(score, backend_for(settings).bands))
        .over(settings.role("developer"))
    )


def develop(job: Job) -> Event:
    context, work, report = job.context, job.work, job.report
    before = context.graph()
    task = before.locate(work.ref) if work.has_task else None
    score = _score_of(job, task)
    setup = developer_setup(work, score, context.options, job.run.settings)
    outcome = _run(job, job.workspace.enter().with_env(report.variables), setup, score, task)

    mistake = _repair(job)  # First, because a commit of ours on top would forbid any rewriting.
    after = _take_in(job, before)
    task = (after.locate(work.ref) or task) if work.has_task else None
    statuses = report.statuses(task) if task else {}
    verdict = verdict_in(work, task, statuses, job.assignment.subtasks) if task else None
    progressed = (
        verdict is not None
        or _standing(work, before, {}) != _standing(work, after, statuses)
        or job.workspace.has_new_code()
    )
    _note_answer(job, outcome)
    job.note(subtask_event(work, statuses))
    job.note(_iteration_event(outcome, progressed))
    is_mistaken = outcome.said("loop-complete") is not None and _has_more(after, task, verdict)
    if progressed and not is_mistaken:
        job.result.resumable = _resumable(job, outcome, setup)
    if mistake:
        return mistake
    if verdict and verdict.kind is Kind.FINISHED and not job.harm:
        verdict = replace(verdict, needs_no_changes=report.folder.no_changes.exists())
        return fault_in_finished_work(job, verdict.needs_no_changes) or verdict
    # In the checkout its commits are on the branch already, finished or not.
    changes = None if work.branch else job.workspace.changes()
    if changes and (objection := touched_protected(job, changes)):
        return objection
    if verdict is None and _is_worth_a_reminder(job, outcome, progressed):
        return Event(Kind.FORGOT_REPORT, _denied(outcome), setup=setup)
    return verdict or _without_a_report(work, outcome, progressed)


def _repair(job: Job) -> Event | None:
    try:
        job.workspace.after_developer(job.doings)
    except Mistake as mistake:
        return Event(Kind.MISTAKE, str(mistake))
    except Harm as harm:
        job.harm.append(str(harm))
    return None


def _score_of(job: Job, task: Task | None) -> float | None:
    if task is None:
        return None
    return Scores(job.run.project, task.graph).of(parts_of(task).get(job.work.unit, task))


def _run(job: Job, site: Site, setup: Setup, score: float | None, task: Task | None) -> Outcome:
    options, assignment, work = job.context.options, job.assignment, job.work
    prompt = with_data(
        job.context.developer_instructions,
        check=options.verify,
        run_alone_to_leave_sandbox=job.run.sandbox and job.run.sandbox.unconfined_commands,
        task=assignment.task,
        part_of=assignment.part_of,
        depends_on=assignment.depends_on,
        **handover_for(job, task, site) if task else {},
        earlier_attempt=work.last_answer,
        last_try_failed_because=work.setback,
        feedback=work.feedback,
    )
    request = job.step.request(prompt, site, setup)
    request = replace(request, score=score, reuses_sessions=options.reuse_session)
    if resumed := _resumed(job, request):
        outcome = job.invoke(resumed)
        if outcome.kind is not OutcomeKind.NO_SESSION:
            return outcome
        job.result.outcomes.clear()
    return job.invoke(request)


def _resumed(job: Job, request: Request) -> Request | None:
    work, previous = job.work, job.step.resumable
    if work.session and work.strikes.reminder == request.setup:
        prompt = with_data(instructions("reminder"), task=job.assignment.task)
        return replace(request, resume=Session(*work.session), prompt=prompt)
    if previous and previous.setup == request.setup:
        prompt = f"{instructions('resumed')}\n{request.prompt}"
        return replace(request, resume=previous.session, prompt=prompt)
    return None


def _note_answer(job: Job, outcome: Outcome) -> None:
    work = job.work
    if work.has_task and outcome.succeeded:
        # A subtask's answer, or that of a bare report, leaves the earlier ones true.
        adds = bool(work.unit or (work.strikes.reminder and not job.workspace.has_new_code()))
        answer = re.sub(r"</?loop-\w+>", "", outcome.answer).strip()
        job.run.emit("answered", task=work.ref, text=answer[:_ANSWER_KEPT], adds=adds)


def _take_in(job: Job, before: Graph) -> Graph:
    """Returns the tasks with the agent's edits."""
    records, is_in_place = job.context.records, job.work.branch is None
    if is_in_place:
        stored = job.run.project.read().graph(job.run.tag)
        has_erased = records.note_erased_receipts(before, stored)
        job.report.tidy_live_file(before, stored, job.workspace.place)
        if job.work.has_task:
            job.report.take_from_live_file()
        elif has_erased:
            records.release([])
    job.report.merge_edits(None if is_in_place else job.workspace)
    return job.context.graph()


def _standing(work: Work, graph: Graph, reported: dict[str, str]) -> dict[str, str]:
    """The statuses that this agent alone can have changed, apart from its claim."""
    task = graph.locate(work.ref) if work.has_task else None
    standing = {} if work.branch else {other.id: other.status for other in graph.walk()}
    for key, part in parts_of(task).items() if task else ():
        standing[part.id] = reported.get(key, part.status)
        if key in ("", work.unit):
            del standing[part.id]
    return standing


def _iteration_event(outcome: Outcome, progressed: bool) -> Event:
    account = ""
    if outcome.was_an_attempt:
        account = outcome.answer if outcome.succeeded else f"Stopped: {outcome.error}"
    error = outcome.error if outcome.failed else ""
    event = Event(Kind.ITERATED, error, account, outcome=outcome.kind, progressed=progressed)
    return replace(event, session=outcome.session if outcome.was_an_attempt else None)


def _is_worth_a_reminder(job: Job, outcome: Outcome, progressed: bool) -> bool:
    """It has done work and said nothing of it, and its session knows what that was."""
    work = job.work
    if work.strikes.was_reminded or not (work.has_task and _can_be_resumed(job, outcome)):
        return False
    if outcome.said("loop-blocked") is not None:
        return False
    return progressed or (job.workspace.has_loose_changes() and not question_in(outcome.answer))


def _without_a_report(work: Work, outcome: Outcome, progressed: bool) -> Event:
    if not work.has_task and (reason := outcome.said("loop-complete")) is not None:
        return Event(Kind.FINISHED, reason, status="done")
    if (reason := outcome.said("loop-blocked")) is not None:
        if question := question_in(reason):
            return Event(Kind.ASKED, notes.ASKS + question)
        return Event(Kind.GAVE_UP, f"the agent is blocked: {reason[:500] or 'it gave no reason'}")
    if outcome.kind is OutcomeKind.ERROR:
        return Event(Kind.AGENT_FAILED, outcome.error)
    # After work, a question is mostly an offer to do more.
    is_stuck = work.has_task and outcome.succeeded and not progressed
    if is_stuck and (question := question_in(outcome.answer)):
        return Event(Kind.ASKED, f"{notes.ASKS}{question} {_denied(outcome)}".strip())
    return Event(Kind.NO_REPORT, _denied(outcome))


def _denied(outcome: Outcome) -> str:
    denied = ", ".join(outcome.denied[:3])
    return denied and f"(denied: {denied})"


def _has_more(graph: Graph, task: Task | None, verdict: Event | None) -> bool:
    if task is None:
        return False
    others = (other for other in graph.tasks if other is not task)
    is_finished = verdict is not None and verdict.kind is Kind.FINISHED
    return not is_finished or any(other.status in OPEN for other in others)


def _resumable(job: Job, outcome: Outcome, setup: Setup) -> Resumable | None:
    is_wanted = job.context.options.mode.reuses_sessions
    if is_wanted and outcome.session and _can_be_resumed(job, outcome):
        return Resumable(outcome.session, setup)
    return None


def _can_be_resumed(job: Job, outcome: Outcome) -> bool:
    has_room = outcome.context_tokens < job.run.settings.resume_max_context_tokens
    is_kept = outcome.session is not None and not job.run.is_wholly_confined
    return has_room and is_kept and outcome.succeeded
