"""What became of each task, and which of them need a person."""
