"""Confining a whole process on macOS, with Anthropic's sandbox runtime."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.rules import Rule, as_lists
from taskgraph_git.tasks import disk


def wrap(
    argv: Sequence[str], ordered: Sequence[Rule], hosts: Sequence[str], scratch: Path
) -> list[str]:
    """Its settings go into `scratch`, which the process must not be able to write."""
    network = {"allowedDomains": hosts, "deniedDomains": [], "allowLocalBinding": True}
    settings = json.dumps({"filesystem": as_lists(ordered), "network": network}).encode()
    path = scratch / f"srt-{hashlib.sha256(settings).hexdigest()[:16]}.json"
    if not path.exists():
        disk.replace_file(path, settings)
    return [shutil.which("srt") or "srt", "--settings", str(path), "--", *argv]


def require() -> None:
    if not shutil.which("srt"):
        raise TaskgraphError(
            "--sandbox needs srt, and nothing is run without it.",
            "Install it: `npm install -g @anthropic-ai/sandbox-runtime`. Or leave --sandbox out.",
        )
