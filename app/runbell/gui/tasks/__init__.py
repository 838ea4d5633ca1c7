"""The list of tasks, and the views that narrow it."""
