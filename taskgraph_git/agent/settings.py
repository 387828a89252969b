"""The `loop` section of the config."""

import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.spend.bands import DEFAULT_BANDS, Band, Setup, model_as_meant
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project


@dataclass(frozen=True)
class Settings:
    agent_command: tuple[str, ...] = ("claude",)
    allowed_tools: tuple[str, ...] | None = None
    bands: tuple[Band, ...] = DEFAULT_BANDS
    roles: dict[str, Setup] = field(default_factory=dict)
    resume_max_context_tokens: int = 100_000
    timeout_ms: int = 3_600_000
    verify_command: str | None = None
    setup_command: str | None = None
    screenshot_command: str | None = None
    sandbox_paths: tuple[str, ...] = ()
    exact_spend: bool = False

    def role(self, name: str) -> Setup:
        return self.roles.get(name, Setup())


def load_settings(project: Project) -> Settings:
    sections = {k: v for k, v in project.config().items() if k.lower() in ("loop", "merge") and v}
    if not sections:
        return Settings()
    config = _checked(sections, project.shown(project.config_path))
    loop, usual = config.get("loop", {}), Settings()
    tools = loop.get("allowedTools")
    return Settings(
        agent_command=_agent_command(project, loop.get("agentCommand", "claude")),
        allowed_tools=None if tools is None else (tools,) if isinstance(tools, str) else (*tools,),
        bands=_bands(loop["bands"]) if "bands" in loop else usual.bands,
        roles={name: Setup(**setup) for name, setup in loop.get("roles", {}).items()},
        resume_max_context_tokens=loop.get(
            "resumeMaxContextTokens", usual.resume_max_context_tokens
        ),
        timeout_ms=loop.get("timeoutMs", usual.timeout_ms),
        verify_command=loop.get("verifyCommand", "").strip() or None,
        setup_command=loop.get("setupCommand", "").strip() or None,
        screenshot_command=loop.get("screenshotCommand", "").strip() or None,
        sandbox_paths=(*loop.get("sandboxPaths", ()),),
        exact_spend=config.get("merge", {}).get("spend") == "exact",
    )


def _checked(sections: Json, name: str) -> Json:
    from taskgraph_git.tasks import schemas

    schema = schemas.load_schema("config")
    config: Json = _as_meant(sections, schema, schema["$defs"], name)
    for path, reason in schemas.violations("config", config):
        band = f" (band {int(path[2]) + 1})" if path[1:2] == ["bands"] and path[2:] else ""
        raise TaskgraphError(
            f"{name}: {schemas.path_text(path)}{band} {reason}.", "Correct it, then run this again."
        )
    return config


def _as_meant(value: Any, schema: Json, definitions: Json, place: str) -> Any:
    """The value with letter case, quoted numbers and nulls put right, as far as that is clear."""
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    if isinstance(value, dict) and "properties" in schema:
        known = {key.lower(): key for key in schema["properties"]}
        meant = {}
        for typed, item in value.items():
            key = known.get(typed.lower())
            if key is None and schema.get("additionalProperties") is False:
                close = get_close_matches(typed, known.values(), 1)
                raise TaskgraphError(
                    f'{place} has no setting "{typed}".',
                    f"Did you mean {close[0]}?"
                    if close
                    else f"It has: {', '.join(known.values())}.",
                )
            if key and item is not None:
                inner = f"{place}{'.' if ': ' in place else ': '}{key}"
                meant[key] = _as_meant(item, schema["properties"][key], definitions, inner)
        return meant
    if isinstance(value, list) and "items" in schema:
        return [
            _as_meant(item, schema["items"], definitions, f"{place}[{index}]")
            for index, item in enumerate(value)
        ]
    if isinstance(value, str) and schema is definitions["model"]:
        return model_as_meant(value)
    if isinstance(value, str) and "enum" in schema:
        return value.strip().lower()
    is_quoted_number = isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value)
    return int(value) if is_quoted_number and schema.get("type") == "integer" else value


def _bands(stored: list[Json]) -> tuple[Band, ...]:
    bands = [Band(b["maxScore"], Setup(b.get("model"), b.get("effort"))) for b in stored]
    for score, times in Counter(band.max_score for band in bands).items():
        if times > 1:
            first, second, *_ = (n for n, band in enumerate(bands) if band.max_score == score)
            raise TaskgraphError(
                f"loop.bands[{second}] (band {second + 1}) has the same maxScore, {score}, "
                f"as loop.bands[{first}].",
                "Give each band its own maxScore.",
            )
    return (*bands,)


def _agent_command(project: Project, stored: str | list[str]) -> tuple[str, ...]:
    if isinstance(stored, str) and os.path.isfile(project.root / stored):
        stored = [stored]  # One path, even if it has spaces in it.
    try:
        words = stored if isinstance(stored, list) else shlex.split(stored)
    except ValueError as error:
        raise TaskgraphError(
            f"loop.agentCommand cannot be split into words: {error}.",
            "Write it as a list of words.",
        ) from None
    program, *arguments = words
    # Agents start in worktrees, where a relative path would name another file.
    return (str(project.root / program) if "/" in program else program, *arguments)
