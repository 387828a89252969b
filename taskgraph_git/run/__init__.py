"""One run of a command that spends money: its events, its processes and their sandbox."""
