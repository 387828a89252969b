"""The only code that knows Claude Code."""
