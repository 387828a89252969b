"""How a run ended: for people, for scripts, and as an exit code."""

from taskgraph_git.review.hints import as_command
from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.spend.view import COMPLETED, AgentView, RunView, TaskView
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import dollars, usd
from taskgraph_git.tasks.notes import ASKS
from taskgraph_git.ui.run_words import cost_notes, summary_line
from taskgraph_git.ui.text import count, one_line, paint, table, wrapped, wrapped_cause

_TROUBLE = ("held", "blocked", "failed")
_MOST_ROWS = 60


def exit_code(view: RunView) -> int:
    if view.status == "interrupted":
        return 130
    troubled = any(task.outcome in _TROUBLE for task in view.tasks.values())
    return int(troubled or view.status in ("error", "blocked"))


def summary(view: RunView) -> str:
    blocks = [task_table(view)] if view.workers and view.tasks else []
    left = [task for task in view.tasks.values() if task.outcome not in COMPLETED]
    causes = [cause for task in left if (cause := _why_left(task, view))]
    notes = cost_notes(view)
    if view.flaky_checks:
        times = count(view.flaky_checks, "time")
        notes.append(f"The check is flaky: {times} it failed and then passed on the same code.")
    if view.reason and view.status != "error":
        notes.append(view.reason)
    blocks += ["\n".join([*causes, *map(wrapped, notes)])] if causes or notes else []
    step = next_step(view)
    blocks.append(paint(summary_line(view), "bold") + (f"\nNext: {one_line(step)}" if step else ""))
    return "\n" + "\n\n".join(blocks)


def task_table(view: RunView) -> str:
    tasks = sorted(view.tasks.values(), key=lambda task: task.outcome in COMPLETED)[:_MOST_ROWS]
    rows = [
        [t.ref.id, t.ref.title, t.outcome or t.phase, str(t.commits), task_cost(t), str(t.turns)]
        for t in sorted(tasks, key=lambda task: task.started)
    ]
    more = len(view.tasks) - len(tasks)
    text = table(["Task", "Title", "Outcome", "Commits", "Cost", "Turns"], rows, "<*<>>>")
    return text + (f"\nand {more:,} more, in `taskgraph report --json`" if more else "")


def task_cost(task: TaskView) -> str:
    return dollars(task.micros) + ("" if all(a.cost_known for a in task.agents) else "+")


def _why_left(task: TaskView, view: RunView) -> str:
    if not (task.branch or task.outcome in ("blocked", "held") or (view.workers and task.reason)):
        return ""
    state = {"held": "cannot land", "blocked": "is blocked"}.get(
        task.outcome or "", "is unfinished"
    )
    if task.needs_attention:
        state = "waits for you"
    kept = f"\n  Its work is on {task.branch}." if task.branch else ""
    cause = f": {task.reason}" if task.reason else "."
    return wrapped_cause(f"Task {one_line(task.ref.id)} {state}{cause}") + kept


def next_step(view: RunView) -> str:
    same_command = as_command(view.typed)

    def own(name: str, *tasks: TaskView) -> str:
        is_named = any(word.partition("=")[0] == "--tag" for word in view.typed)
        return as_command(
            [name, *(task.ref.id for task in tasks), *(["--tag", view.tag] if is_named else [])]
        )

    outcomes = {task.outcome: task for task in reversed(view.tasks.values())}
    held, blocked = outcomes.get("held"), outcomes.get("blocked")
    if sum(task.outcome in ("held", "blocked") for task in view.tasks.values()) > 1:
        return f"{own('review')}, then {same_command}"
    if held and held.needs_attention:
        return f"{own('review', held)}, then {own('approve', held)} or {own('retry', held)} -m HINT"
    if held:
        return f"clear what is in the way, then {same_command}"
    if blocked and blocked.reason.startswith(ASKS):
        return f"{own('retry', blocked)} -m ANSWER, then {same_command}"
    if blocked and blocked.will_retry:
        return f"{own('review', blocked)}, and to try again: {same_command}"
    if blocked:
        return f"{own('review', blocked)}, then {own('retry', blocked)} -m HINT and {same_command}"
    if view.status == "error":
        return ""
    if view.hint or view.status == "nothing-ready":
        return view.hint
    if view.status == "complete":
        return own("review") if view.workers and view.agents else ""
    return same_command if view.workers or view.status == "interrupted" else ""


def run_json(view: RunView) -> Json:
    return {
        "run": view.id,
        "command": view.command,
        "tag": view.tag,
        "status": view.status or "running",
        "reason": view.reason,
        "hint": view.hint,
        "tasksCompleted": view.completed,
        "iterations": len(view.iterations),
        "flakyChecks": view.flaky_checks,
        "durationMs": round((view.latest - view.started) * 1000),
        "total": {
            **money_json(view.micros, view.tokens),
            "turns": view.turns,
            "unattributedUsd": usd(view.unattributed),
            "unknownCosts": view.unknown_costs,
            "atLeast": view.is_lower_bound,
        },
        "tasks": [
            {
                "id": task.ref.id,
                "title": task.ref.title,
                "outcome": task.outcome,
                "phase": task.phase or None,
                "reason": task.reason,
                "branch": task.branch,
                "commits": task.commits,
                "usd": usd(task.micros),
                "turns": task.turns,
                "qaScores": task.scores,
            }
            for task in view.tasks.values()
        ],
    }


def money_json(micros: int, tokens: Tokens) -> Json:
    return {"usd": usd(micros), "tokens": tokens.as_json()}


def agent_json(agent: AgentView) -> Json:
    return {
        "role": agent.role,
        "task": agent.task and agent.task.id,
        "iteration": agent.iteration,
        "model": agent.model,
        "effort": agent.setup.effort,
        "outcome": agent.outcome,
        "error": agent.error,
        **money_json(agent.micros, agent.tokens),
        "costKnown": agent.cost_known,
        "turns": agent.turns,
        "durationMs": agent.duration_ms,
        "calls": [
            {"model": c.model, **money_json(c.micros, c.tokens)} for c in agent.priced_calls()
        ],
    }
