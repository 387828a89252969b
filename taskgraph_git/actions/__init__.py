"""What a person can do with one task, during a run or after it."""
