"""The complexity report: one for each tag, in the format that Task Master also reads."""

import time
from collections.abc import Mapping, Sequence

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.plan.planner import Planner
from taskgraph_git.tasks import disk, ids
from taskgraph_git.tasks.export import task_for_prompt
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json, JsonText
from taskgraph_git.tasks.scores import Scores, report_path

_TASKS_PER_QUESTION = 40
_THRESHOLD = 5
_FROM_THE_MODEL = ("complexityScore", "recommendedSubtasks", "expansionPrompt", "reasoning")


def analyze(planner: Planner, tasks: Sequence[Task]) -> list[Json]:
    """Score the tasks, and save that in the report. Returns their entries."""

    def score(batch: Sequence[Task]) -> dict[Task, Json]:
        def use(answer: Json) -> dict[Task, Json]:
            given = {
                ids.canonical(entry["taskId"]): entry for entry in answer["complexityAnalysis"]
            }
            if missing := [task.id for task in batch if task.id not in given]:
                raise TaskgraphError(f"These tasks have no score: {', '.join(missing)}.")
            return {task: {key: given[task.id][key] for key in _FROM_THE_MODEL} for task in batch}

        data = {"tasks": [task_for_prompt(task) for task in batch]}
        scores = planner.ask("analyze-complexity", "complexity", data, use)
        return _save(planner, scores)  # At once: it is paid for, whatever the other batches do.

    size = _TASKS_PER_QUESTION
    batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    return [entry for entries in planner.for_each(batches, score) for entry in entries.values()]


def rescore_in_report(planner: Planner, tasks: Sequence[Task]) -> None:
    """The report wins over a task's own score, so an old entry would hide a new score."""
    covered = Scores(planner.run.project, planner.graph).entries
    reason = "Scored again when the task was rewritten."
    scores = {
        task: covered[task.id] | {"complexityScore": task.raw["complexity"], "reasoning": reason}
        for task in tasks
        if task.id in covered
    }
    if scores:
        _save(planner, scores)


def _save(planner: Planner, scores: Mapping[Task, Json]) -> dict[Task, Json]:
    project = planner.run.project
    path = report_path(project, planner.run.tag)
    with project.lock():
        graph = project.read().graph(planner.run.tag)
        text = JsonText(disk.read_if_written(path) or b"{}\n", project.shown(path))
        old = text.value if isinstance(text.value, dict) else {}
        entries = Scores(project, planner.graph).entries
        kept = {graph.locate(planner.graph.get(key).ref): entry for key, entry in entries.items()}
        new = {now: score for task, score in scores.items() if (now := graph.locate(task.ref))}
        merged = {t: _entry(t, e) for t in graph.tasks if (e := new.get(t) or kept.get(t))}
        meta = {
            "thresholdScore": _THRESHOLD,
            "projectName": project.root.name,
            "usedResearch": False,
        }
        meta |= old["meta"] if isinstance(old.get("meta"), dict) else {}
        meta |= {
            "generatedAt": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime()),
            "tasksAnalyzed": len(new),
            "totalTasks": len(graph.tasks),
            "analysisCount": len(merged),
        }
        report = old | {"meta": meta, "complexityAnalysis": [*merged.values()]}
        disk.replace_file(path, text.render(report))
    return {task: merged[task] for task in new if task in merged}


def _entry(task: Task, scores: Json) -> Json:
    names = {"taskId": int(task.id) if task.id.isdecimal() else task.id, "taskTitle": task.title}
    return names | scores | names | ({"taskUid": task.uid} if task.uid else {})
