"""Claude Code processes: starting, reading, paying for and stopping them."""
