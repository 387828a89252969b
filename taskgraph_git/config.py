"""The config: the one place that reads it. The merge driver imports this, so it starts light."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
lazy import os
lazy import shlex
lazy from difflib import get_close_matches

from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.merge.rules import Rules
from taskgraph_git.spend.bands import Band, Setup, model_as_meant
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json, JsonText, clone
from taskgraph_git.tasks.money import parse_amount
from taskgraph_git.tasks.project import Project
lazy from taskgraph_git.tasks import schemas

_CORRECT_IT = "Correct it, then run this again."


class Settings(NamedTuple):
    """None leaves the choice to the agent's backend, or means that there is none."""

    agent_command: tuple[str, ...] | None = None
    allowed_tools: tuple[str, ...] | None = None
    bands: tuple[Band, ...] | None = None
    roles: Mapping[str, Setup] = {}
    resume_max_context_tokens: int = 100_000
    timeout_ms: int = 3_600_000
    verify_command: str | None = None
    verify_jobs: int = 1
    setup_command: str | None = None
    screenshot_command: str | None = None
    sandbox_paths: tuple[str, ...] = ()
    worktree_root: str | None = None
    allowed_hosts: tuple[str, ...] = ()
    unconfined_commands: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    budget: int | None = None
    max_cost: int | None = None
    reviewers: int = 0
    land: str | None = None
    commit_message: str | None = None
    notify_command: str | None = None

    @property
    def planning_budget(self) -> int | None:
        """Planning has no iterations between which to check in, so either cap is a hard one."""
        return min(filter(None, (self.budget, self.max_cost)), default=None)

    def role(self, name: str) -> Setup:
        return self.roles.get(name, Setup())


def load_settings(project: Project) -> Settings:
    _refuse_misplaced_settings(project)
    sections = _read_sections(project, "loop", "merge")
    if not sections:
        return Settings()
    _validate(project, sections)
    loop, usual = sections.get("loop", {}), Settings()
    return Settings(
        agent_command=_agent_command(project, loop.get("agentCommand")),
        allowed_tools=_allowed_tools(loop.get("allowedTools")),
        bands=_bands(loop.get("bands")),
        roles={name: Setup(**setup) for name, setup in loop.get("roles", {}).items()},
        resume_max_context_tokens=loop.get(
            "resumeMaxContextTokens", usual.resume_max_context_tokens
        ),
        timeout_ms=loop.get("timeoutMs", usual.timeout_ms),
        verify_command=_text(loop, "verifyCommand"),
        verify_jobs=int(loop.get("verifyJobs", usual.verify_jobs)),
        setup_command=_text(loop, "setupCommand"),
        screenshot_command=_text(loop, "screenshotCommand"),
        sandbox_paths=tuple(loop.get("sandboxPaths", ())),
        worktree_root=_text(loop, "worktreeRoot"),
        allowed_hosts=tuple(loop.get("allowedHosts", ())),
        unconfined_commands=tuple(loop.get("unconfinedCommands", ())),
        pass_env=tuple(loop.get("passEnv", ())),
        protect=tuple(loop.get("protect", ())),
        budget=_amount(loop, "maxBudgetUsd"),
        max_cost=_amount(loop, "maxCost"),
        reviewers=int(loop.get("qa", 0)),
        land=loop.get("land"),
        commit_message=_commit_message(loop),
        notify_command=_text(loop, "notifyCommand"),
    )


def merge_rules(project: Project) -> Rules:
    """Reads the `merge` section alone: a slip under `loop` must not change a merge."""
    sections = _read_sections(project, "merge")
    section = sections.get("merge", {})
    if not _holds_only_choices(section, "merge"):
        _validate(project, sections)  # Only now, because jsonschema is slow to import.
    return Rules(
        exact_spend=section.get("spend") == "exact",
        furthest_status=section.get("status") == "furthest",
    )


def _holds_only_choices(section: Any, name: str) -> bool:
    return isinstance(section, dict) and all(
        value in _schema()["properties"][name]["properties"][key]["enum"]
        for key, value in section.items()
    )


def set_setting(project: Project, path: list[str], value: Any) -> None:
    """Change one setting, and leave the rest of the config as it was written."""
    move_out_of_task_masters_config(project)
    with project.lock():
        holder = config = clone(_read(project, project.config_path))
        for name in path[:-1]:
            key = _as_spelled_in(holder, name)
            if not isinstance(holder.get(key), dict):
                holder[key] = {}
            holder = holder[key]
        holder[_as_spelled_in(holder, path[-1])] = value
        _write(project.config_path, config)


def move_out_of_task_masters_config(project: Project) -> list[Path]:
    """Task Master drops our sections when it writes its config. Returns the changed files."""
    shared = project.task_masters_config
    if shared is None or not _our_sections(_read(project, shared)):
        return []
    with project.lock():
        theirs = _read(project, shared)
        _write(project.config_path, _read_all(project))
        _write(shared, {key: theirs[key] for key in theirs if key not in _our_sections(theirs)})
    return [project.config_path, shared]


def _write(path: Path, config: Json) -> None:
    text = JsonText(disk.read_if_written(path) or b"{}\n", "The config")
    disk.replace_file(path, text.render(config))


def _our_sections(config: Json) -> Json:
    return {key: value for key, value in config.items() if key.lower() in ("loop", "merge")}


def _read_all(project: Project) -> Json:
    """What is still, or again, in Task Master's config is the newer."""
    config = clone(_read(project, project.config_path))
    shared = project.task_masters_config
    for typed, section in _our_sections(_read(project, shared) if shared else {}).items():
        name = _as_spelled_in(config, typed)
        own = config.get(name)
        if isinstance(own, dict) and isinstance(section, dict):
            own.update({_as_spelled_in(own, key): value for key, value in section.items()})
        elif section:
            config[name] = section
    return dict(config)


def _source(project: Project) -> str:
    """The file to name in an error."""
    shared = project.task_masters_config
    if shared and _our_sections(_read(project, shared)):
        return project.shown(shared)
    return project.shown(project.config_path)


def _as_spelled_in(holder: Json, name: str) -> str:
    return next((key for key in holder if key.lower() == name.lower()), name)


def _read(project: Project, path: Path) -> Json:
    name = project.shown(path)
    config = disk.read_json(path, name)
    if config is not None and not isinstance(config, dict):
        raise TaskgraphError(f"{name} must hold a JSON object.", 'Write it as {"loop": {...}}.')
    return config or {}


def _read_sections(project: Project, *names: str) -> Json:
    typed = {
        key: value for key, value in _read_all(project).items() if key.lower() in names and value
    }
    if not typed:
        return {}
    return _Spelling(_schema(), _source(project)).of_object(typed, _schema(), "")


def _refuse_misplaced_settings(project: Project) -> None:
    """A cap or a check that is silently ignored costs money."""
    known = {key.lower() for key in _schema()["properties"]["loop"]["properties"]}
    for key in _read(project, project.config_path):
        if key.lower() in known:
            raise TaskgraphError(
                f"{project.shown(project.config_path)}: {key} belongs under loop.",
                f'Write it as {{"loop": {{"{key}": ...}}}}.',
            )


@cache
def _schema() -> Json:
    schema: Json = json.loads((Path(__file__).parent / "schemas" / "config.json").read_bytes())
    return schema


def _validate(project: Project, sections: Json) -> None:
    for path, reason in schemas.violations("config", sections):
        place = schemas.path_text(path)
        if path[1:2] == ["bands"] and path[2:]:
            place += f" (band {int(path[2]) + 1})"
        raise TaskgraphError(f"{_source(project)}: {place} {reason}.", _CORRECT_IT)


class _Spelling:
    """Puts letter case, quoted numbers and nulls right, as far as the meaning is clear."""

    def __init__(self, schema: Json, file_name: str) -> None:
        self._definitions, self._file_name = schema["$defs"], file_name

    def of(self, value: Any, schema: Json, place: str) -> Any:
        if "$ref" in schema:
            schema = self._definitions[schema["$ref"].rpartition("/")[2]]
        if isinstance(value, dict) and "properties" in schema:
            return self.of_object(value, schema, place)
        is_list_of_texts = schema.get("type") == "array" and schema["items"]["type"] == "string"
        if isinstance(value, str) and is_list_of_texts:
            return [self.of(value, schema["items"], place)]
        if isinstance(value, list) and "items" in schema:
            return [self.of(item, schema["items"], f"{place}[{n}]") for n, item in enumerate(value)]
        if isinstance(value, str):
            return self._of_text(value, schema)
        return value

    def of_object(self, value: Json, schema: Json, place: str) -> Json:
        known = {key.lower(): key for key in schema["properties"]}
        meant: Json = {}
        for typed, item in value.items():
            key = known.get(typed.lower())
            if key is None and schema.get("additionalProperties") is False:
                raise self._no_such_setting(place, typed, list(known.values()))
            if key is None or item is None:
                continue
            inner = f"{place}.{key}".lstrip(".")
            if key in meant:
                raise TaskgraphError(
                    f"{self._file_name} has {inner} twice, in different letter case.",
                    "Keep one of them.",
                )
            meant[key] = self.of(item, schema["properties"][key], inner)
        return meant

    def _of_text(self, value: str, schema: Json) -> str | int:
        if schema is self._definitions["model"]:
            return model_as_meant(value)
        if "enum" in schema:
            return value.strip().lower()
        if schema.get("type") == "integer" and re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
            return int(value)
        return value

    def _no_such_setting(self, place: str, typed: str, known: list[str]) -> TaskgraphError:
        message = f'{self._file_name}: {place} has no setting "{typed}".'
        if close := get_close_matches(typed, known, 1):
            return TaskgraphError(message, f"Did you mean {close[0]}?")
        return TaskgraphError(message, f"It has: {', '.join(known)}.")


def _text(loop: Json, key: str) -> str | None:
    return str(loop.get(key, "")).strip() or None


def _commit_message(loop: Json) -> str | None:
    template = _text(loop, "commitMessage")
    if template is None:
        return None

    def as_meant(found: re.Match[str]) -> str:
        name = found[1].strip().lower()
        if name not in ("id", "title", "subject"):
            raise TaskgraphError(
                f"loop.commitMessage has {found[0]}, which stands for nothing.",
                "Use {id}, {title} or {subject}.",
            )
        return f"{{{name}}}"

    return re.sub(r"\{+([\w ]+)\}+", as_meant, template)


def _amount(loop: Json, key: str) -> int | None:
    if key not in loop:
        return None
    try:
        return parse_amount(str(loop[key]), f"loop.{key}")
    except UsageError as error:
        raise TaskgraphError(error.message, "Write it like 10 or 2.50.") from None


def _allowed_tools(stored: str | list[str] | None) -> tuple[str, ...] | None:
    if stored is None:
        return None
    if isinstance(stored, str):
        return (stored,)
    return tuple(stored)


def _bands(stored: list[Json] | None) -> tuple[Band, ...] | None:
    if stored is None:
        return None
    scores = [band["maxScore"] for band in stored]
    for number, score in enumerate(scores):
        if (first := scores.index(score)) != number:
            raise TaskgraphError(
                f"loop.bands[{number}] (band {number + 1}) has the same maxScore, {score}, "
                f"as loop.bands[{first}].",
                "Give each band its own maxScore.",
            )
    return tuple(Band(b["maxScore"], Setup(b.get("model"), b.get("effort"))) for b in stored)


def _agent_command(project: Project, stored: str | list[str] | None) -> tuple[str, ...] | None:
    if stored is None:
        return None
    program, *arguments = _words_of(project, stored)
    if "/" in program:
        # Agents start in worktrees, where a relative path would name another file.
        program = str(project.root / program)
    return (program, *arguments)


def _words_of(project: Project, command: str | list[str]) -> list[str]:
    if isinstance(command, list):
        return command
    if os.path.isfile(project.root / command):
        return [command]  # One path, even if it has spaces in it.
    try:
        return shlex.split(command)
    except ValueError as error:
        raise TaskgraphError(
            f"loop.agentCommand cannot be split into words: {error}.",
            "Write it as a list of words.",
        ) from None
