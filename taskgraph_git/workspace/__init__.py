"""Where agents work: the user's checkout, or a worktree that behaves like it."""
