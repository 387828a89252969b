"""A task graph in git that Claude Code works through."""
