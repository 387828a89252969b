"""A hook that holds Claude Code's file tools to the sandbox's rules, which bind only commands.

Without it, a rule such as "Read" in anybody's settings would open every path. It runs for each
use of such a tool, so it is a script that imports nothing of ours.
"""

import json
import os
import sys

_READING = ("Read", "Glob", "Grep")
_ITS_OWN = {".claude", ".git", ".mcp.json"}


def refusal(tool: str, path: str, rules: list[list[str]]) -> str | None:
    """`rules` are pairs of a right and a path, of which the last that fits wins."""
    around = [(right, folder) for right, folder in rules if _is_within(path, folder)]
    right = around[-1][0] if around else "read"
    if tool not in _READING:
        return None if right == "write" else f"The sandbox does not let you change {path}."
    holds_hidden = any(other == "hide" and _is_within(folder, path) for other, folder in rules)
    if right == "hide" or (holds_hidden and right != "write"):
        return f"The sandbox does not let you read {path}."
    return None


def _steers_it(path: str, rules: list[list[str]]) -> bool:
    """Claude Code would obey a change to such a file at once."""
    top = next(folder for _, folder in reversed(rules) if _is_within(path, folder))
    parts = {os.path.basename(top), *os.path.relpath(path, top).split(os.sep)}
    return not _ITS_OWN.isdisjoint(part.lower() for part in parts)


def _is_within(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder


def main() -> None:
    rules, may_allow = json.loads(sys.argv[1])
    use = json.loads(sys.stdin.buffer.read())
    tool, given = use["tool_name"], use["tool_input"]
    named = given.get("file_path") or given.get("notebook_path") or given.get("path") or "."
    if tool == "Glob" and given.get("pattern", "").startswith(("/", "~")):
        named = given["pattern"].partition("*")[0]
    path = os.path.realpath(os.path.join(use["cwd"], os.path.expanduser(named)))
    # Long output of a tool is saved beside the session's transcript, for it to read.
    rules.append(["read", os.path.realpath(use["transcript_path"].removesuffix(".jsonl"))])
    reason, event = refusal(tool, path, rules), use["hook_event_name"]
    answer: dict[str, object]
    if event == "PreToolUse" and reason:
        answer = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    elif reason or not may_allow:
        return
    elif event == "PreToolUse" and tool in _READING:
        answer = {"permissionDecision": "allow"}
    elif event == "PermissionRequest" and not _steers_it(path, rules):
        # It asks before it writes the likes of .npmrc.
        answer = {"decision": {"behavior": "allow"}}
    else:
        return
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **answer}}))


if __name__ == "__main__":
    main()
