"""Three-way merge of tasks files, as pure functions."""
