"""QA: independent reviewers score finished work, each in a copy that is thrown away."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import mean

from taskgraph_git.agent.backend import Access, Outcome, OutcomeKind
from taskgraph_git.agent.prompting import instructions, with_data
from taskgraph_git.loop.context import Job
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.run.commands import Site
from taskgraph_git.spend.budget import FLOOR
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.workspace.tree import Tree
lazy from taskgraph_git.tasks.schemas import load_schema, violations

_DIFF_KEPT = 200_000
_MOST_SCREENSHOTS = 20
_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".gif")
_ROUNDS_WITHOUT_A_SCORE = 2
_NO_SCORE = "it gave no score from 0 to 100 in the structured output"
_MOST_FINDINGS = 20
_FINDING_KEPT = 1000
_CUT_OFF = (OutcomeKind.INTERRUPTED, OutcomeKind.BUDGET)


def score(job: Job) -> Event:
    """One round of as many of the missing reviewers as the budget allows."""
    options, work, permit = job.context.options, job.work, job.step.permit
    assert permit
    job.report.reset()
    at_once = max(options.reviewers - len(work.reviews), 1)
    budget = None
    if permit.budget:
        at_once = min(at_once, max(permit.budget // FLOOR, 1))
        budget = permit.budget // at_once
    with ThreadPoolExecutor(at_once) as threads:
        asked = [threads.submit(_ask, job, budget, index) for index in range(at_once)]
    outcomes = [future.result() for future in asked]
    job.report.merge_edits()

    reviews, scoreless = work.reviews, []
    for outcome in outcomes:
        if _has_score(outcome):
            reviews += (outcome.structured,)
        else:
            scoreless.append(outcome)
    if len(reviews) >= options.reviewers:
        return _judge(job, reviews)
    # A reviewer that gives no score is asked again: the developer could not fix that.
    is_excused = all(not o.was_an_attempt or o.kind in _CUT_OFF for o in scoreless)
    if is_excused or work.strikes.scoreless_rounds + 1 < _ROUNDS_WITHOUT_A_SCORE:
        return Event(Kind.PARTLY_SCORED, reviews=reviews, progressed=is_excused)
    job.run.emit("reviewed", task=work.ref, score=None, threshold=options.qa_threshold)
    return Event(Kind.NOT_SCORED, "a reviewer gave no score, twice")


def brief(job: Job) -> Event:
    """Condense the findings. If that fails, the developer gets them as they are."""
    work, run = job.work, job.run
    prompt = with_data(instructions("feedback"), task=job.assignment.task, reviews=work.feedback)
    request = job.step.request(prompt, Site(run.project.root), run.settings.role("feedback"))
    outcome = job.invoke(replace(request, access=Access.NONE))
    if outcome.succeeded and (text := outcome.answer.strip()):
        return Event(Kind.BRIEFED, text=f"The {work.strikes.last_failure}.\n{text}")
    return Event(Kind.BRIEFED)


def _judge(job: Job, reviews: tuple[Json, ...]) -> Event:
    average = mean(review["score"] for review in reviews)
    threshold = job.context.options.qa_threshold
    findings = [job.run.secrets.mask(text)[:_FINDING_KEPT] for text in _findings_in(reviews)]
    job.run.emit(
        "reviewed", task=job.work.ref, score=average, threshold=threshold, findings=findings
    )
    if average >= threshold:
        return Event(Kind.SCORED_HIGH)
    reason = f"reviewers scored it {average:.4g}, below {threshold}"
    return Event(Kind.SCORED_LOW, reason, with_data(f"The {reason}.\n", findings=reviews))


def _findings_in(reviews: tuple[Json, ...]) -> list[str]:
    texts = []
    for review in reviews:
        findings = review.get("findings") or []
        for finding in findings if isinstance(findings, list) else [findings]:
            parts = finding.values() if isinstance(finding, dict) else [finding]
            texts.append(": ".join(map(str, parts)))
    return list(dict.fromkeys(texts))[:_MOST_FINDINGS]


def _has_score(outcome: Outcome) -> bool:
    """By the schema that the reviewer was given. Its findings may take any form."""
    if not (isinstance(outcome.structured, dict) and "score" in outcome.structured):
        return False
    faults = violations("review", outcome.structured)
    return not any(path[:1] == ["score"] for path, _ in faults)


def _ask(job: Job, budget: int | None, index: int) -> Outcome:
    options, pool, head = job.context.options, job.context.pool, job.work.place.head
    assert pool
    mode = options.qa_mode
    # Reviewers of one task may each start the app, and so need numbers of their own.
    worker = job.step.worker + index * ((options.workers or 1) + job.run.settings.verify_jobs)
    with pool.scratch(head) as tree:
        if mode == "code":
            pool.setup.bring_ignored_files(tree)
        else:
            pool.setup.run(tree, head, worker)
        prompt = with_data(
            instructions("qa") if mode == "code" else instructions("qa", f"qa-{mode}"),
            task=job.assignment.task,
            diff=_diff(job, tree),
            screenshots=_screenshots(job, tree, worker) if mode == "visual" else None,
            last_try_failed_because=job.work.strikes.scoreless_rounds and _NO_SCORE,
        )
        request = job.step.request(prompt, tree.site, job.run.settings.role("qa"))
        return job.invoke(
            replace(
                request,
                site=request.site.for_worker(worker).with_env(job.report.variables),
                access=Access.ALL if mode == "interactive" else Access.READ,
                budget=budget,
                schema=load_schema("review"),
            )
        )


def _diff(job: Job, tree: Tree) -> str:
    place = job.work.place
    code = f":(top,literal,exclude){job.run.project.tasks_path_in_git}"
    plain = ("--no-color", "--no-ext-diff", "--stat", "--patch")
    diff = tree.git.output("diff", *plain, place.base, place.head, "--", code)
    text = diff.decode(errors="replace")
    if len(text) > _DIFF_KEPT:
        return f"{text[:_DIFF_KEPT]}\n[The rest is cut off. Read the files.]"
    return text or "Nothing was changed."


def _screenshots(job: Job, tree: Tree, worker: int) -> list[str] | str:
    command, pool = job.run.settings.screenshot_command, job.context.pool
    assert command and pool
    site = tree.site.for_worker(worker)
    folder = site.folder / ".taskgraph-screenshots"
    folder.mkdir(exist_ok=True)
    result = pool.setup.shell(tree, command, site.with_env({"TASKGRAPH_SCREENSHOTS": str(folder)}))
    images = sorted(str(path) for path in folder.rglob("*") if path.suffix.lower() in _IMAGES)
    if result.ok and images:
        return images[:_MOST_SCREENSHOTS]
    job.run.notice(f"loop.screenshotCommand gave no screenshots. {result.output[-500:]}")
    return f"None: `{command}` failed or wrote no image. Its output:\n{result.output}"
