"""Commands that ask the model to write or score tasks."""
