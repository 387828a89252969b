# Claude Code runs this before each command, after the user's own shell files.
eval "$TASKGRAPH_SHELL_START"
