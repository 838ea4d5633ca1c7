"""What a task does: one page for each kind of action."""
