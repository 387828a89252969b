"""Scripted models for the mock API."""

from support.mock_api import bash

FINISH = 'git add -A && git commit -qm Work && taskgraph set-status "$TASKGRAPH_TASK_ID" done'


def developer(question):
    """Lists the files that it can see in a new one, and finishes."""
    return "Done." if question.turn else bash(f'ls > "saw-$TASKGRAPH_TASK_ID.txt" && {FINISH}')
